"""Writes any model as a spec that lists its states."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from mdpdsl.diagnostics import Diagnostic
from mdpdsl.files import StrPath, written_whole
from mdpdsl.formats.edge_list import Edges
from mdpdsl.formats.exporting import Export, spelled_numbers
from mdpdsl.lang.syntax import KEYWORDS, RESERVED, quoted
from mdpdsl.model.mdp import MDP
from mdpdsl.model.rows import Mask, Reals, where
from mdpdsl.weaving import Texts, woven

_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|0|[1-9][0-9]{0,17}")
_TAKEN = {*KEYWORDS, *RESERVED, "true", "false", "step", "of"}
_NAMES_IN_A_LINE = 8


def _name(text: str) -> str:
    return text if _BARE.fullmatch(text) and text.casefold() not in _TAKEN else quoted(text)


def write(mdp: MDP, path: StrPath) -> list[Diagnostic]:
    export = Export(mdp, "a spec", cannot_hold=r"[\n\r]|\A\s*\Z")
    names = np.array(list(map(_name, export.names)), object)
    states, actions = Texts.of(names.tolist()), Texts.of([f"  action {_name(action)}\n" for action in mdp.actions])
    finals = "" if mdp.final_worth is None or mdp.horizon is None else _worths(mdp.final_worth).only(~mdp.terminal)
    # Terminal states come last unless a `state` line holds their place.
    alive = where(~mdp.terminal)
    heads = woven("\nstate ", states, finals, "\n").in_runs(np.append(0, alive + 1))
    with written_whole(path) as file:
        file.write("".join(f"{line}\n" for line in _preamble(mdp, names)).encode())
        for batch in export.batches():
            file.write(bytes(_lines(batch, states, actions, heads[np.searchsorted(alive, batch.state)])))
        ends = woven("\nterminal ", states[mdp.terminal], _worths(mdp.worth[mdp.terminal]))
        file.write(bytes(ends) + b"\n" * bool(mdp.terminal.any()))
    return export.notes


def _worths(values: Reals) -> Texts:
    return woven(" : ", spelled_numbers(values)).only(values != 0)


def _lines(edges: Edges, states: Texts, actions: Texts, heads: Texts) -> Texts:
    """A line for each edge, after any lines that begin its state and its action."""
    opens_state = np.diff(edges.state, prepend=-1) != 0
    opens_action = opens_state | (np.diff(edges.action, prepend=-1) != 0)
    return woven(
        *(heads.only(opens_state), actions[edges.action].only(opens_action), "    "),
        *(spelled_numbers(edges.probability), _worths(edges.reward), " -> ", states[edges.target], "\n"),
    )


def _preamble(mdp: MDP, names: Reals) -> Iterator[str]:
    objective, starts = mdp.objective, where(mdp.start > 0)
    if mdp.title:
        yield f"title {quoted(' '.join(mdp.title.splitlines()))}"
    if mdp.goal is not None and objective.measure == "probability":
        objective = objective._replace(quantity=_condition(mdp.goal, names))
    yield objective.aim
    if objective.discount != 1:
        yield f"discount {mdp.discount!r}"
    if objective.horizon is not None:
        yield f"horizon {objective.horizon}"
    if mdp.opponent is not None:
        yield f"opponent when {_condition(mdp.opponent, names)}"
    if np.all(mdp.start[starts] == 1 / len(starts)):
        yield f"start {_joined(names[starts], ',')}"
    else:
        yield "start" + str(woven("\n  ", spelled_numbers(mdp.start[starts]), " -> ", Texts.of(names[starts].tolist())))


def _condition(states: Mask, names: Reals) -> str:
    return _joined(names[states], " or") if states.any() else f"{names[0]} and not {names[0]}"


def _joined(words: Iterable[str], joint: str) -> str:
    """A line that ends in a comma or `or` goes on."""
    breaks = ("\n  " if i % _NAMES_IN_A_LINE == 0 else " " for i in range(1, 2**31))
    return "".join(f"{joint}{next(breaks)}{word}" if i else word for i, word in enumerate(words))
