"""Numbers, tables and maps as text."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mdpdsl.model.mdp import MDP
from mdpdsl.model.rows import Reals
from mdpdsl.model.states import VariableStates
from mdpdsl.text import number, printable, width

_ARROWS = {"up": "^", "down": "v", "left": "<", "right": ">"}
_WIDEST_MAP, _TALLEST_MAP = 60, 60
_LINE = 120


def shown(value: Any, digits: int = 7) -> str:
    """A float to so many digits, or a fraction whole."""
    return number(value, digits) if isinstance(value, float) else str(value)


def table(rows: Sequence[Sequence[str]], align: str) -> str:
    """`align` has `<` or `>` for each column, and its last stands for the rest."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    to_left = [side == "<" for side in align.ljust(len(widths), align[-1])]
    return "\n".join(
        "  ".join(
            cell + " " * (room - width(cell)) if left else " " * (room - width(cell)) + cell
            for cell, room, left in zip(row, widths, to_left, strict=False)
        ).rstrip()
        for row in cells
    )


def has_map(mdp: MDP) -> bool:
    """Whether the states are just the cells of a map, and it is small enough to print."""
    if not mdp.layout or not isinstance(mdp.states, VariableStates) or not mdp.states.as_places:
        return False
    return mdp.layout.width <= _WIDEST_MAP and mdp.layout.height <= _TALLEST_MAP


def maps(mdp: MDP, values: Reals, actions: Sequence[Sequence[str]]) -> str:
    """The values laid out as the map and, beside or below them, each state's actions."""
    assert mdp.layout
    finite = [abs(float(value)) for value in values.tolist() if math.isfinite(value)]
    largest = max(finite, default=0) or 1
    decimals = (
        0 if all(value.is_integer() for value in finite) else min(max(4 - math.floor(math.log10(largest) + 1), 2), 4)
    )
    states = {name: i for i, name in enumerate(mdp.states)}
    numbers, arrows = [], []
    for y in range(mdp.layout.height, 0, -1):
        cells = [(states.get(f"({x},{y})"), mdp.layout.symbol(x, y)) for x in range(1, mdp.layout.width + 1)]
        numbers.append(
            [
                symbol
                if s is None or (mdp.terminal[s] and not values[s])
                else _fixed(values.item(s), decimals, largest)
                for s, symbol in cells
            ]
        )
        arrows.append([symbol if s is None or mdp.terminal[s] else _arrows(actions[s]) for s, symbol in cells])
    left, right = table(numbers, ">").split("\n"), table(arrows, ">").split("\n")
    room = max(map(width, left))
    if not any(actions):
        return "\n".join(left)
    if room + 8 + max(map(width, right)) <= _LINE:
        return "\n".join(f"{a}{' ' * (room - width(a) + 8)}{b}" for a, b in zip(left, right, strict=True))
    return "\n".join([*left, "", *right])


def _fixed(value: Any, decimals: int, largest: float) -> str:
    if not isinstance(value, float) or not 1e-2 <= largest < 1e9:
        return shown(value, 4)
    return f"{np.round(value, decimals) + 0.0:.{decimals}f}"


def _arrows(actions: Sequence[str]) -> str:
    return ("" if all(action in _ARROWS for action in actions) else "/").join(_ARROWS.get(a, a) for a in actions) or "."
