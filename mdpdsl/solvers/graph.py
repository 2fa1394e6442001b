"""What can be said of a problem from its edges alone. `allowed` is a mask of the choices that count."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdpdsl.model.rows import Indices, Mask, Rows, offsets, queue_of, run_members, where
from mdpdsl.native.kernels import kernel

_DONE = 2**31 - 1


class _Backward(NamedTuple):
    """The choices that lead to state t are `choice[first[t]]` up to `choice[first[t + 1]]`."""

    first: Indices
    choice: Indices
    owner: Indices


class Attraction(NamedTuple):
    states: Indices  # those that can reach the goal, nearest first
    choice: Indices  # for each of them outside the goal, one that may get nearer; else -1
    reaches: Mask


class Components(NamedTuple):
    """Strongly connected components, numbered so that edges only ever lead to a lower or equal number."""

    number: Indices
    finished: Indices  # the states by component, and within one in depth-first post-order
    first: Indices  # where each component begins among those


class EndComponents(NamedTuple):
    """The largest sets of states that a policy can stay in, and go round, for ever."""

    number: Indices  # -1 for a state in none
    inside: Mask  # the choices that stay within their component

    @property
    def total(self) -> int:
        return int(self.number.max(initial=-1)) + 1


class Graph:
    def __init__(self, rows: Rows) -> None:
        self.rows, self.n = rows, rows.n_states

    @cached_property
    def owner(self) -> Indices:
        return self.rows.owners()

    @cached_property
    def _backward(self) -> _Backward:
        first = np.zeros(self.n + 2, np.int32)
        choice = np.empty(self.rows.n_edges, np.int32)
        _reverse(self.rows, self.n, first, choice)
        return _Backward(first, choice, self.owner)

    def forget(self) -> None:
        """Let go of the large arrays that were worked out. They come back if they are needed."""
        for name in ("owner", "_backward", "_moves", "all_components"):
            vars(self).pop(name, None)

    def everything(self) -> Mask:
        return np.ones(self.rows.n_choices, bool)

    def states_with(self, choices: Mask) -> Mask:
        return np.asarray(
            np.diff(self.rows.first_choice if choices.all() else offsets(choices)[self.rows.first_choice]) > 0
        )

    def first_of(self, choices: Mask) -> Indices:
        """For each state the first of these choices that it has, or -1."""
        first, listed = np.full(self.n, -1, np.int32), where(choices)[::-1]
        first[self.owner[listed]] = listed
        return first

    def leaving(self, groups: Indices) -> Mask:
        """The choices with an edge into another group than their state's."""
        leaves = np.zeros(self.rows.n_choices, bool)
        _mark_leaving(self.rows, self.n, groups, leaves)
        return leaves

    @cached_property
    def _moves(self) -> Mask:
        return self.leaving(np.arange(self.n, dtype=np.int32))

    def attract(self, goal: Mask, allowed: Mask) -> Attraction:
        """Who can reach the goal with a probability above 0."""
        queue, choice, reaches = queue_of(goal), np.full(self.n, -1, np.int32), goal.copy()
        size = int(np.count_nonzero(goal))
        if size:
            size = _attract(self._backward, allowed, reaches, choice, queue, size)
        return Attraction(queue[:size], choice, reaches)

    def repaired(self, policy: Indices, ends: Mask) -> Indices:
        """The policy, with the states that it never brings to an end sent towards those that it does."""
        chosen = np.zeros(self.rows.n_choices, bool)
        chosen[policy[policy >= 0]] = True
        towards = self.attract(self.attract(ends, chosen).reaches, self.everything()).choice
        return np.where(towards >= 0, towards, policy)

    def entering(self, states: Mask) -> Indices:
        """The choices with an edge into these states."""
        backward, enters = self._backward, np.zeros(self.rows.n_choices, bool)
        enters[backward.choice[run_members(backward.first, where(states))[0]]] = True
        return where(enters)

    def by_distance(self, done: Mask, allowed: Mask, sources: Indices, delays: Indices) -> Indices:
        """The states that can reach a source, nearest first. A source counts as its delay away, and those rise."""
        queue, distance = np.empty(self.n, np.int32), np.where(done, 0, -1).astype(np.int32)
        return queue[: _spread_back(self._backward, allowed, sources, delays, len(sources), distance, queue)]

    def avoiding(self, doomed: Mask, allowed: Mask, safe: Mask) -> tuple[Mask, Mask]:
        """The states, and the choices, that can keep clear of the doomed states for ever.

        A state with no choice left is doomed too, unless it is `safe`.
        """
        allowed, doomed, left = allowed.copy(), doomed.copy(), np.empty(self.n, np.int32)
        # A look ahead from the few choices that count often leaves none, and saves building the way back.
        for _ in range(2):
            _spare(self.rows, self.n, allowed, doomed, safe, left)
        if doomed.any() and allowed.any():
            _prune(self._backward, allowed, left, queue_of(doomed), int(np.count_nonzero(doomed)))
        return ~doomed & (left > 0), allowed

    def surely(self, goal: Mask) -> tuple[Attraction, Mask]:
        """Who can reach the goal with probability 1, and the choices that keep that possible."""
        allowed, able = self.everything(), np.ones(self.n, bool)
        while not (attraction := self.attract(goal, allowed)).reaches[able].all():
            # A state that can only wait is doomed at once, and not a round later.
            able, moving = self.avoiding(~attraction.reaches, allowed & self._moves, safe=goal)
            allowed = moving | (~self._moves & able[self.owner])
        return attraction, allowed

    def components(self, allowed: Mask) -> Components:
        return self.all_components if allowed.all() else self._components(allowed)

    @cached_property
    def all_components(self) -> Components:
        return self._components(self.everything())

    def likely_components(self, least: float) -> Components:
        """Of the edges that have at least this probability."""
        return self._components(self.everything(), least)

    def _components(self, allowed: Mask, least: float = 0.0) -> Components:
        found = Components(np.zeros(self.n, np.int32), np.empty(self.n, np.int32), np.zeros(self.n + 1, np.int32))
        total = _tarjan(self.rows, self.n, allowed, least, found, np.empty(4 * self.n + 4, np.int32))
        return Components(
            np.subtract(_DONE, found.number, out=found.number), found.finished, found.first[: total + 1].copy()
        )

    def end_components(self, allowed: Mask) -> EndComponents:
        nobody = np.zeros(self.n, bool)
        number, inside = np.arange(self.n, dtype=np.int32), allowed & self._moves
        while inside.any():
            number = self.components(inside).number
            leaves = inside & self.leaving(number)
            if not leaves.any():
                break
            _, inside = self.avoiding(nobody, inside & ~leaves, safe=nobody)
            number = np.arange(self.n, dtype=np.int32)
        inside |= allowed & ~self.leaving(number)
        members = self.states_with(inside)
        compact = np.full(self.n, -1, np.int32)
        compact[members] = np.unique(number[members], return_inverse=True)[1]
        return EndComponents(compact, inside)


@kernel(passes=2)
def _reverse(rows: Rows, n: int, first: Indices, choice: Indices) -> None:
    n_choices = rows.first_choice[n]
    for e in range(rows.first_edge[n_choices]):
        first[rows.target[e] + 2] += 1
    for t in range(n):
        first[t + 2] += first[t + 1]
    for c in range(n_choices):
        for e in range(rows.first_edge[c], rows.first_edge[c + 1]):
            t = rows.target[e]
            choice[first[t + 1]] = c
            first[t + 1] += 1


@kernel()
def _mark_leaving(rows: Rows, n: int, groups: Indices, leaves: Mask) -> None:
    for s in range(n):
        for c in range(rows.first_choice[s], rows.first_choice[s + 1]):
            for e in range(rows.first_edge[c], rows.first_edge[c + 1]):
                if groups[rows.target[e]] != groups[s]:
                    leaves[c] = True
                    break


@kernel()
def _attract(backward: _Backward, allowed: Mask, reaches: Mask, choice: Indices, queue: Indices, size: int) -> int:
    head = 0
    while head < size:
        t = queue[head]
        head += 1
        for i in range(backward.first[t], backward.first[t + 1]):
            c = backward.choice[i]
            s = backward.owner[c]
            if not reaches[s] and allowed[c]:
                reaches[s] = True
                choice[s] = c
                queue[size] = s
                size += 1
    return size


@kernel()
def _spread_back(
    backward: _Backward, allowed: Mask, sources: Indices, delays: Indices, n: int, distance: Indices, queue: Indices
) -> int:
    head = size = joined = 0
    while head < size or joined < n:
        if joined < n and (head == size or delays[joined] <= distance[queue[head]] + 1):
            if distance[sources[joined]] < 0:
                distance[sources[joined]], queue[size] = delays[joined], sources[joined]
                size += 1
            joined += 1
            continue
        t = queue[head]
        head += 1
        for i in range(backward.first[t], backward.first[t + 1]):
            s = backward.owner[backward.choice[i]]
            if distance[s] < 0 and allowed[backward.choice[i]]:
                distance[s], queue[size] = distance[t] + 1, s
                size += 1
    return size


@kernel()
def _spare(rows: Rows, n: int, allowed: Mask, doomed: Mask, safe: Mask, left: Indices) -> None:
    """One pass that drops the choices into doomed states, and counts those that are left."""
    for s in range(n):
        left[s] = safe[s]
        for c in range(rows.first_choice[s], rows.first_choice[s + 1]):
            for e in range(rows.first_edge[c], rows.first_edge[c + 1] if allowed[c] else 0):
                allowed[c] = allowed[c] and not doomed[s] and not doomed[rows.target[e]]
            left[s] += allowed[c]
        doomed[s] = doomed[s] or left[s] == 0


@kernel()
def _prune(backward: _Backward, allowed: Mask, left: Indices, stack: Indices, size: int) -> None:
    while size > 0:
        size -= 1
        t = stack[size]
        for i in range(backward.first[t], backward.first[t + 1]):
            c = backward.choice[i]
            if allowed[c]:
                allowed[c] = False
                s = backward.owner[c]
                left[s] -= 1
                if left[s] == 0:
                    stack[size] = s
                    size += 1


@kernel(passes=2)
def _tarjan(rows: Rows, n: int, allowed: Mask, least: float, found: Components, stack: Indices) -> int:
    """One number for each state does, after Pearce: when it was first seen, and then _DONE less its component.

    States that are finished but in no component yet wait at the far end of `found.finished`.
    """
    number = found.number
    n_seen = n_placed = n_components = top = 0
    waiting = n
    for root in range(n):
        if number[root]:
            continue
        n_seen += 1
        number[root], s, c, lowest = n_seen, root, rows.first_choice[root], n_seen
        e = rows.first_edge[c]
        while True:
            if c < rows.first_choice[s + 1]:
                if e == rows.first_edge[c + 1] or not allowed[c]:
                    c += 1
                    e = rows.first_edge[c]
                    continue
                t = rows.target[e]
                e += 1
                if least > 0 and rows.probability[e - 1] < least:
                    continue
                if number[t]:
                    lowest = min(lowest, number[t])
                    continue
                stack[top], stack[top + 1], stack[top + 2], stack[top + 3] = s, c, e, lowest
                top, n_seen = top + 4, n_seen + 1
                number[t], s, c, lowest = n_seen, t, rows.first_choice[t], n_seen
                e = rows.first_edge[c]
                continue
            waiting -= 1
            found.finished[waiting] = s
            if lowest == number[s]:
                end = waiting
                while end < n and number[found.finished[end]] >= lowest:
                    number[found.finished[end]] = _DONE - n_components
                    end += 1
                for i in range((end - waiting) // 2):
                    early, late = found.finished[end - 1 - i], found.finished[waiting + i]
                    found.finished[waiting + i], found.finished[end - 1 - i] = early, late
                for i in range(end - waiting):
                    found.finished[n_placed + i] = found.finished[waiting + i]
                n_placed, n_components, waiting = n_placed + end - waiting, n_components + 1, end
                found.first[n_components] = n_placed
            if top == 0:
                break
            top -= 4
            s, c, e, lowest = stack[top], stack[top + 1], stack[top + 2], min(lowest, stack[top + 3])
    return n_components
