"""`from_arrays`: tensors in our layout, pymdptoolbox's or QuantEcon's. Sparse input is never made dense."""

from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np

from mdpdsl.compiler import compile_program
from mdpdsl.compiler.limits import Limits
from mdpdsl.diagnostics import CallError, SpecError
from mdpdsl.formats.array_layouts import Pairs, pairs_of, reals
from mdpdsl.formats.edge_list import SLACK, EdgeList, Edges, shares
from mdpdsl.formats.retarget import retargeted
from mdpdsl.lang.overrides import Overrides
from mdpdsl.lang.probabilities import ROUNDING
from mdpdsl.model.mdp import MDP
from mdpdsl.model.objective import Objective
from mdpdsl.model.rows import Indices, Mask, Reals, Rows, blank, offsets, run_members, where
from mdpdsl.model.states import NamedStates, NumberedStates, States
from mdpdsl.native.kernels import kernel
from mdpdsl.native.threads import each_part, parts


def from_arrays(
    P: Any,
    R: Any,
    discount: float | None = None,
    *,
    layout: str = "mdpdsl",
    available: Any = None,
    pairs: tuple[Any, Any] | None = None,
    start: Any = 0,
    states: Sequence[str] | None = None,
    actions: Sequence[str] | None = None,
    horizon: int | None = None,
    objective: str | None = None,
) -> MDP:
    """A model with its own copy of the numbers. `docs/formats.md` has the shapes of each layout.

    An action is not available where `available[s, a]` is false, its reward is the worst infinity, or its row is empty.
    """
    given = pairs_of(P, R, layout, available, pairs)
    state_names, action_names = (
        _names(states, given.n_states, "states"),
        tuple(_names(actions, given.n_actions, "actions")),
    )
    worst = np.inf if (objective or "").lstrip().casefold().startswith("min") else -np.inf
    is_empty = given.first[1:] == given.first[:-1]
    kept = ~is_empty & given.offered & (True if given.reward is None else given.reward != worst)
    chosen = slice(None) if kept.all() else where(kept)
    first_choice = offsets(np.bincount(given.state[chosen], minlength=given.n_states))
    if given.reward is not None and not kept.all():
        _check_ends(given, np.diff(first_choice) == 0, state_names, worst)
    weights = start_of(start, given.n_states)
    mdp = _if_sound(given, chosen, first_choice, state_names, action_names, weights)
    if mdp is None:
        edges = _edges(given, where(kept))
        if given.reward is not None:
            _check_ends(given, np.bincount(edges.state, minlength=given.n_states) == 0, state_names, worst)
        program = EdgeList(state_names, action_names, edges).program(Objective(), Limits(), weights)
        mdp = compile_program(program, Limits())
    return retargeted(mdp, Overrides({}, discount, horizon, objective))


def start_of(start: Any, n: int) -> Reals:
    """From a state's number, or a probability for each."""
    weights = reals(start, "`start`")
    if weights.ndim == 0 and np.any(np.arange(n) == weights):
        return np.asarray(np.arange(n) == weights, float)
    if weights.shape != (n,):
        raise CallError.of(f"`start` must be one of the {n:,} states' numbers, or a probability for each")
    return shares(weights, None)


def _names(given: Sequence[str] | None, n: int, what: str) -> States:
    if given is None:
        return NumberedStates(n)
    names = [normalize("NFC", str(name)) for name in given]
    if len(names) != n or len(set(names)) != n or not all(map(str.strip, names)):
        raise CallError.of(f"`{what}` must hold {n:,} different names")
    return NamedStates(names)


def _check_ends(given: Pairs, is_end: Mask, states: States, worst: float) -> None:
    """A state with no action is terminal. That must not swallow a reward, or stand for a state with no way out."""
    assert given.reward is not None
    is_lost = is_end[given.state] & given.offered & (given.reward != 0)
    for row in where(is_lost)[:1]:
        why = (
            "no action is available"
            if given.reward[row] == worst
            else "there is a reward, but the probabilities add up to 0,"
        )
        hint = "a terminal state has reward 0, and empty rows or loops to itself"
        raise SpecError.of(f"{why} in state `{states[int(given.state[row])]}`", help=hint)


def _if_sound(
    given: Pairs, chosen: Indices | slice, first_choice: Indices, states: States, actions: tuple[str, ...], start: Reals
) -> MDP | None:
    """The model, in one pass over the edges; or None if they need merging, have their own rewards or are at fault."""
    if given.reward is None or not np.isfinite(reward := np.array(given.reward[chosen])).all():
        return None
    sources = np.ascontiguousarray(given.first[:-1][chosen])
    first = given.first.copy() if isinstance(chosen, slice) else offsets(given.first[1:][chosen] - sources)
    rows = Rows(first_choice, first, np.empty(first[-1], np.int32), np.empty(first[-1]))

    def copy(low: int, high: int) -> int:
        seen = np.zeros(given.n_states, np.int32)
        return _copy_sound(sources, given.target, given.probability, rows, seen, given.n_states, low, high)

    if not all(each_part(copy, parts(rows.n_choices, rows.n_edges + 4 * rows.n_choices))):
        return None
    return MDP(states, actions, rows, np.array(given.action[chosen]), reward, blank(given.n_states), start)


@kernel()
def _copy_sound(
    sources: Indices, target: Indices, probability: Reals, rows: Rows, seen: Indices, n: int, low: int, high: int
) -> int:
    for c in range(low, high):
        begin, end, total, before, rises = rows.first_edge[c], rows.first_edge[c + 1], 0.0, -1, True
        for e in range(begin, end):
            t, p = target[sources[c] + e - begin], probability[sources[c] + e - begin]
            if not (0 <= t < n and p > 0):
                return 0
            rows.target[e], rows.probability[e] = t, p
            total, before, rises = total + p, t, rises and t > before
        if not abs(total - 1) <= SLACK:
            return 0
        if abs(total - 1) > ROUNDING:
            for e in range(begin, end):
                rows.probability[e] /= total
        if not rises:
            for e in range(begin, end):
                if seen[rows.target[e]] == c + 1:
                    return 0
                seen[rows.target[e]] = c + 1
    return 1


def _edges(given: Pairs, rows: Indices) -> Edges:
    members, first = run_members(given.first, rows)
    row, target = np.repeat(rows, np.diff(first)), given.target[members]
    if np.any((target < 0) | (target >= given.n_states)):
        raise SpecError.of("`P` has an index that lies outside its shape")
    # A stored 0 is no edge, so a row of nothing else is empty.
    is_edge = given.probability[members] != 0
    row, target, members = row[is_edge], target[is_edge], members[is_edge]
    reward = given.edge_reward(row, target) if given.reward is None else given.reward[row]
    return Edges(given.state[row], given.action[row], target, given.probability[members], reward)
