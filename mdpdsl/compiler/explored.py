"""The tensors of a model of variables: its first states, then all that they reach, in order."""

import math
import threading

import numpy as np
from numpy.typing import NDArray

from mdpdsl import progress
from mdpdsl.compiler.explorer import Explorer
from mdpdsl.compiler.limits import Limits
from mdpdsl.diagnostics import Diagnostic, SpecError
from mdpdsl.lang.constant_choices import action_label
from mdpdsl.lang.ir import Rules
from mdpdsl.lang.program import room_for_trees
from mdpdsl.machine.code import Buffer
from mdpdsl.machine.operators import exact_reals, is_exact
from mdpdsl.model.mdp import MDP
from mdpdsl.model.outcomes import Outcomes
from mdpdsl.model.rows import Indices, Reals, Rows, blank, inverse, offsets, renumber, runs_in_order, where
from mdpdsl.model.states import Packing, Slot
from mdpdsl.text import count

_NO_FIRST_VALUE = "a variable with no first value takes every value; "


def explored_mdp(rules: Rules, limits: Limits, found: list[Diagnostic]) -> MDP | None:
    """None if there are errors, which are then among those found."""
    try:
        first_keys = _first_keys(rules, limits)
        explorer = Explorer(rules, first_keys, limits)
        with progress.task("exploring"):
            found += explorer.run()
    except SpecError as error:
        found += error.diagnostics
    if any(problem.severity == "error" for problem in found):
        return None
    start = _start(rules, explorer, len(first_keys), found)
    found += [] if rules.fallback else _idle(rules, explorer)
    if any(problem.severity == "error" for problem in found):
        return None
    return _sorted_mdp(rules, explorer, start, limits)


def _first_keys(rules: Rules, limits: Limits) -> NDArray[np.int64]:
    packing = Packing([variable.domain for variable in rules.variables])
    base = np.zeros(packing.width, np.int64)
    free, placed = list[Slot](), list[Slot]()
    for variable, slots in zip(rules.variables, packing.slots, strict=True):
        if variable.first is not None:
            for slot, position in zip(slots, variable.first, strict=True):
                base[slot.word] += position * slot.stride
        else:
            (placed if rules.places and variable.domain.name in rules.places.names else free).extend(slots)
    factors = [([slot], slot.n_values) for slot in free]
    factors += [(placed, len(rules.places.positions))] if rules.places else []
    total = math.prod(n for _, n in factors)
    limits.room("states", total, total, _NO_FIRST_VALUE)
    keys = base[None, :]
    for slots, n in sorted(factors, key=lambda factor: (factor[0][0].word, -factor[0][0].stride)):
        positions = rules.places.positions if slots is placed and rules.places else np.arange(n)[:, None]
        steps = np.zeros((n, packing.width), np.int64)
        for i, slot in enumerate(slots):
            steps[:, slot.word] += positions[:, i] * slot.stride
        keys = (keys[:, None, :] + steps).reshape(-1, packing.width)
    return keys


def _start(rules: Rules, explorer: Explorer, n_first: int, found: list[Diagnostic]) -> Reals:
    tensors = explorer.tensors
    start = np.zeros(n_first, tensors.worth.array.dtype)
    alive = ~tensors.ended.array[:n_first]
    for rule, matches in zip(
        rules.starts, explorer.start_matches.array.reshape(n_first, len(rules.starts)).T, strict=True
    ):
        chosen = where(matches & alive if np.any(matches & alive) else matches)
        if len(chosen):
            start[chosen] += rule.probability / len(chosen)
        elif rule.probability:
            hint = "`start` picks among the first states, which first values and a map's `S` have narrowed already"
            found.append(Diagnostic("there is no such state to start in", rule.condition.span, hint))
    return start


def _idle(rules: Rules, explorer: Explorer) -> list[Diagnostic]:
    """States that offer no action, and actions that no state offers."""
    tensors, n = explorer.tensors, len(explorer.tensors.states)
    found = [
        Diagnostic(f"the action `{action.name}` is never available", action.span, None, "warning")
        for action, offered in zip(rules.actions, explorer.offered.array, strict=False)
        if not offered and not tensors.ended.array[:n].all()
    ]
    stuck = where((np.diff(tensors.first_choice.array[: n + 1]) == 0) & ~tensors.ended.array[:n])
    if len(stuck):
        others = f", nor in {count(len(stuck) - 1, 'other')}" if len(stuck) > 1 else ""
        message = f"no action is available in state `{explorer.states(tensors.states.keys())[stuck[0]]}`{others}"
        place = (rules.actions or rules.variables)[0].span
        found.append(Diagnostic(message, place, "make it terminal with `terminal when`, or offer an action there"))
    return found


def _action_names(explorer: Explorer) -> tuple[tuple[str, ...], Indices]:
    """The actions by declaration and then by parameters, and the place among them of each that was found."""
    signatures = list(explorer.signatures)
    found = [
        (number, explorer.arguments_of(signatures[number][1], words))
        for number, *words in explorer.tensors.actions.keys().tolist()
    ]
    labels = [action_label(signatures[number][0], arguments) for number, arguments in found]
    ranks = [
        (number, [i if isinstance(a, str) else a for a in arguments]) for i, (number, arguments) in enumerate(found)
    ]
    ordered = dict.fromkeys(labels[i] for i in sorted(range(len(found)), key=ranks.__getitem__))
    places = {label: place for place, label in enumerate(ordered)}
    return tuple(ordered), np.array([places[label] for label in labels], np.int32)


def _key_order(keys: NDArray[np.int64]) -> Indices:
    if keys.shape[1] > 1:
        return np.lexsort(keys.T[::-1]).astype(np.int32)
    bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        return np.argsort(keys[:, 0]).astype(np.int32)
    # To sort numbers is several times as fast as to sort their indices.
    tagged = keys[:, 0] << bits
    tagged |= np.arange(len(keys), dtype=np.int32)
    tagged.sort()
    tagged &= (1 << bits) - 1
    return np.asarray(tagged, np.int32)


def _sorted_mdp(rules: Rules, explorer: Explorer, start: Reals, limits: Limits) -> MDP:
    """Each column is let go as soon as it is copied, so that the model is never in memory twice."""
    tensors, (actions, places) = explorer.tensors, _action_names(explorer)
    keys = tensors.finish()
    order = _key_order(keys)
    states, is_sorted = explorer.states(keys[order]), bool(np.all(order[1:] > order[:-1]))
    del keys

    def moved(column: Reals, first: Indices, new_first: Indices) -> Reals:
        if not column.any() and column.dtype != object:
            return blank(len(column), column.dtype)
        return column if is_sorted else runs_in_order(column, first, order, new_first)

    def by_state(buffer: Buffer) -> Reals:
        column = buffer.take(len(order))
        return column[order] if column.any() or column.dtype == object else blank(len(order), column.dtype)

    choices = tensors.first_choice.take(len(order) + 1)
    n_choices, first_choice = int(choices[-1]), offsets(np.diff(choices)[order])
    edges = tensors.first_edge.array[choices]
    n_edges, new_edges = int(edges[-1]), offsets(np.diff(edges)[order])
    first_edge = offsets(moved(np.diff(tensors.first_edge.take(n_choices + 1)), choices, first_choice))
    choice_action = moved(places[tensors.choice_action.take(n_choices)], choices, first_choice)
    reward = moved(tensors.reward.take(n_choices), choices, first_choice)
    probability = moved(tensors.probability.take(n_edges), edges, new_edges)
    target = moved(tensors.target.take(n_edges), edges, new_edges)
    if not is_sorted:
        renumber(target, inverse(order))
    weights = blank(len(order), start.dtype)
    weights[inverse(order)[: len(start)]] = start
    goal = states.packing.is_end(states.keys) if rules.goal_is_end else by_state(tensors.goal)
    return MDP(
        states=states,
        actions=actions,
        rows=Rows(first_choice, first_edge, target, probability),
        choice_action=choice_action,
        reward=reward,
        worth=by_state(tensors.worth),
        start=weights,
        goal=goal if rules.goal else None,
        opponent=by_state(tensors.opponent) if rules.opponent else None,
        final_worth=by_state(tensors.final_worth) if rules.final_worth else None,
        layout=rules.layout,
        outcome_source=_Replay(rules, states.keys, limits) if tensors.rewards_vary.array[0] else None,
        most_outcomes=explorer.n_outcomes,
    )


class _Replay:
    """A source of outcomes that expands the states again."""

    _one_at_a_time = threading.Lock()  # explorers of one spec share its heap

    def __init__(self, rules: Rules, keys: NDArray[np.int64], limits: Limits) -> None:
        self._rules, self._keys, self._limits, self._is_exact = rules, keys, limits, is_exact()

    def __call__(self, states: Indices) -> Outcomes:
        with self._one_at_a_time, room_for_trees(), exact_reals(self._is_exact):
            explorer = Explorer(self._rules, self._keys, self._limits, only=states)
            explorer.run()
        tensors = explorer.tensors
        tensors.finish()
        first = tensors.first_edge.take(tensors.first_choice.array[len(states)] + 1)
        return Outcomes(
            first, *(part.take(first[-1]) for part in (tensors.target, tensors.probability, tensors.edge_reward))
        )
