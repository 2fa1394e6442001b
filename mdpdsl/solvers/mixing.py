"""A discounted model that forgets its start within a few steps, as a random one does.

All that is slow to settle there is the mean of the values. So sweeps work on the values less their mean, which is then
known in closed form. A round of modified policy iteration gains digits whatever the discount, and needs no look at the
graph.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mdpdsl import progress
from mdpdsl.model.rows import Indices, Reals, run_members
from mdpdsl.native.kernels import kernel
from mdpdsl.native.threads import each_part, parts
from mdpdsl.solvers.certificate import UNDERFLOW
from mdpdsl.solvers.problem import EPSILON, NO_CHOICE, Answer, Demand, Problem

_MOST_ROUNDS, _MOST_SWEEPS = 25, 150
_STEPS_TO_FAN_OUT, _FANNED_OUT = 10, 2000
_SLOWEST = 0.9  # the share of the change that one sweep may leave
_MOST_EXCESS = 1e-7  # far more than that by which the probabilities of a choice may pass 1
_PHASES, _EDGES_FOR_PHASES = 4, 800_000


class _Chain(NamedTuple):
    """A copy of the policy's rows, which sweeps read three times as fast. Each state has room for its longest."""

    first: Indices
    last: Indices
    target: Indices
    probability: Reals
    reward: Reals


class _Backup(NamedTuple):
    old: Reals
    new: Reals
    policy: Indices
    rival: Reals  # none of a state's other choices is worth more than this plus the drift
    figures: Reals  # the level of the old values, the highest of them, and the drift


def mixing_solver(problem: Problem) -> "Mixing | None":
    fans_out = problem.leak > 0 and _fans_out(problem)
    return Mixing(problem, fans_out) if fans_out or problem.discount < _SLOWEST else None


def _fans_out(problem: Problem) -> bool:
    """Whether a few steps from one state reach more states than they could in a lattice."""
    rows, reached = problem.rows, np.argmax(~problem.ends, keepdims=True)
    for _ in range(_STEPS_TO_FAN_OUT):
        edges, _ = run_members(rows.first_edge, run_members(rows.first_choice, reached)[0])
        targets = np.sort(rows.target[edges[: 20 * _FANNED_OUT]])
        reached = targets[np.diff(targets, prepend=-1) > 0]
        if len(reached) >= min(problem.n / 4, _FANNED_OUT):
            return True
    return False


class Mixing:
    """It solves h = r + discount * (P h - level), which makes h + discount * level / leak the values, for any level.

    The level is the mean of h, or 0 in a model that has ends or does not fan out.
    """

    def __init__(self, problem: Problem, fans_out: bool) -> None:
        n, rows, has_ends = problem.n, problem.rows, problem.ends.any()
        self._problem, self._alive = problem, ~problem.ends if has_ends else slice(None)
        self._pull = 1 / n if fans_out and not has_ends else 0.0
        self._ranges = parts(n, max(rows.n_choices, min(rows.n_edges // 2 + 4 * rows.n_choices, 400_000)))
        first, policy = np.zeros(n + 1, np.int32), np.full(n, NO_CHOICE, np.int32)
        self._largest_reward = max(each_part(partial(_survey, problem, first), self._ranges))
        self._terms = 2 * int(first.max()) + 16
        np.cumsum(first, out=first)
        chain = _Chain(first, first[:-1].copy(), np.empty(first[-1], np.int32), np.empty(first[-1]), np.empty(n))
        self._backup = backup = _Backup(np.zeros(n), problem.worth.copy(), policy, np.full(n, math.inf), np.zeros(3))
        self._improvers = {part: _improve.bound(problem, chain, backup, *part) for part in self._ranges}
        self._sweeps = _Sweeps(chain, problem.discount, self._pull, backup.new)
        self._scratch, self._size = np.empty(n), 0.0
        self._move_on()

    def __call__(self, demand: Demand) -> Answer | None:
        """None if the model mixes too slowly, or its values lie too far apart for one bound to serve them all."""
        problem, (old, new, policy, _, figures), scratch = self._problem, self._backup, self._scratch
        before = math.inf
        for round in range(_MOST_ROUNDS):
            switches = sum(each_part(lambda *part: self._improvers[part](), self._ranges))
            change, lift = _largest(np.subtract(new, old, out=scratch)), problem.discount * figures[0] / problem.leak
            rounding = self._terms * EPSILON * (4 * self._size + change) + UNDERFLOW
            error = ((change + rounding) / problem.leak + 4 * EPSILON * (abs(lift) + self._size)) * (1 + 8 * EPSILON)
            least = np.abs(np.add(old, lift, out=scratch), out=scratch)[self._alive].min()
            allowed = demand.tolerance * max(least, demand.floor)
            progress.report(f"round {round + 1}, change {change:.0e}")
            if error <= allowed:
                return Answer(old + lift, problem.zeros(problem.n), np.where(policy >= 0, error, 0), policy.copy())
            if not switches and not 4 * rounding < change < before / 2:
                return None
            # While states still switch, a rough value of the policy is as good as a fine one.
            share = 0.3 * (switches / problem.n) ** 0.3
            if not self._sweeps.settle(max(allowed * problem.leak / 1.5, rounding), share):
                return None
            self._move_on()
            before = change if not switches else math.inf
        return None

    def _move_on(self) -> None:
        (old, new, *_, figures), size_before = self._backup, self._size
        rise, self._size = np.subtract(new, old, out=self._scratch).max(), _largest(new)
        magnitude = self._size + size_before + abs(figures[2]) + self._largest_reward
        blur = 2 * self._terms * EPSILON * magnitude + _MOST_EXCESS * (self._size + size_before)
        figures[:] = self._pull * new.sum(), new.max() + blur, figures[2] + self._problem.discount * rise + blur
        old[:] = new


def _largest(values: Reals) -> float:
    return float(max(values.max(), -values.min()))


class _Sweeps:
    """Gauss-Seidel over a policy, in place. Threads see each other's values only between the phases of a sweep."""

    def __init__(self, chain: _Chain, discount: float, pull: float, values: Reals) -> None:
        n, size = len(values), len(chain.target)
        self._pull, self._values, self._level = pull, values, np.zeros(1)
        self._written, self._phases = values, [[(0, n)]]
        if size >= _EDGES_FOR_PHASES:
            self._written, pull, own = np.empty(n), 0.0, parts(n, max(size // 8, _EDGES_FOR_PHASES // 2))
            self._phases = [
                [((phase * n + low) // _PHASES, (phase * n + high) // _PHASES) for low, high in own]
                for phase in range(_PHASES)
            ]
        self._sums = {part: np.zeros(1) for phase in self._phases for part in phase}
        self._calls = {
            part: _follow.bound(chain, discount, values, self._written, self._level, pull, total, *part)
            for part, total in self._sums.items()
        }

    def _sweep(self) -> float:
        change = 0.0
        for phase in self._phases:
            change = max(change, *each_part(lambda *part: self._calls[part](), phase))
            self._level[0] += self._pull * sum(self._sums[part][0] for part in phase)
            if self._written is not self._values:
                done = slice(phase[0][0], phase[-1][1])
                self._values[done] = self._written[done]
        return change

    def settle(self, enough: float, share: float) -> bool:
        """Until a sweep's change is down to `enough` or to a share of the first. False if that takes too long."""
        self._level[0] = self._pull * self._values.sum()
        changes = [self._sweep()]
        while not changes[-1] <= max(enough, share * changes[0]):
            if len(changes) > _MOST_SWEEPS or (len(changes) > 6 and not changes[-1] < changes[-6] * _SLOWEST**5):
                return False
            changes.append(self._sweep())
        return True


@kernel()
def _survey(problem: Problem, room: Indices, low: int, high: int) -> float:
    """Each state's longest row, and the largest reward in size."""
    rows, largest = problem.rows, 0.0
    for s in range(low, high):
        longest = 0
        for c in range(rows.first_choice[s], rows.first_choice[s + 1]):
            longest = max(longest, rows.first_edge[c + 1] - rows.first_edge[c])
            largest = max(largest, abs(problem.reward[c]))
        room[s + 1] = longest
    return largest


def _mean(edges: Any, values: Reals, s: int, first: int, last: int) -> float:
    """State s takes whatever probability its other edges leave."""
    own, total = values[s], 0.0
    for e in range(first, last):
        total += edges.probability[e] * (values[edges.target[e]] - own)
    return own + total  # type: ignore[no-any-return]


def _adopt(problem: Problem, chain: _Chain, s: int, c: int) -> None:
    rows = problem.rows
    shift = rows.first_edge[c] - chain.first[s]
    chain.last[s], chain.reward[s] = rows.first_edge[c + 1] - shift, problem.reward[c]
    for e in range(chain.first[s], chain.last[s]):
        chain.target[e], chain.probability[e] = rows.target[e + shift], rows.probability[e + shift]


@kernel()
def _follow(
    chain: _Chain, discount: float, old: Reals, new: Reals, level: Reals, pull: float, total: Reals, low: int, high: int
) -> float:
    """The largest change, and in `total` their sum. The level follows that by `pull`, a little behind."""
    largest, moved, lag = 0.0, 0.0, (high - low) // 256 + 1
    for begin in range(low, high, lag):
        present = level[0] + moved * pull
        for s in range(begin, min(begin + lag, high)):
            value = before = old[s]
            if chain.first[s] < chain.last[s]:
                value = chain.reward[s] + discount * (_mean(chain, old, s, chain.first[s], chain.last[s]) - present)
            new[s], moved, largest = value, moved + (value - before), max(largest, abs(value - before))
    total[0] = moved
    return largest


@kernel()
def _improve(problem: Problem, chain: _Chain, backup: _Backup, low: int, high: int) -> int:
    """How many states switch. A choice that would be poor even if it led to the highest value is passed over."""
    rows, reward, discount, switches = problem.rows, problem.reward, problem.discount, 0
    level, top, drift = discount * backup.figures[0], discount * backup.figures[1], backup.figures[2]
    for s in range(low, high):
        first, last, incumbent = rows.first_choice[s], rows.first_choice[s + 1], backup.policy[s]
        if first == last:
            continue
        if incumbent < 0:
            incumbent, highest = first, reward[first]
            for c in range(first, last):
                incumbent, highest = c if reward[c] > highest else incumbent, max(highest, reward[c])
            _adopt(problem, chain, s, incumbent)
        best, value = incumbent, chain.reward[s] + discount * _mean(chain, backup.old, s, chain.first[s], chain.last[s])
        if backup.rival[s] + drift >= value:
            rival = -math.inf
            for c in range(first, last):
                worth = -math.inf if c == incumbent else reward[c] + top
                if worth >= value:
                    worth = reward[c] + discount * _mean(
                        rows, backup.old, s, rows.first_edge[c], rows.first_edge[c + 1]
                    )
                    if worth > value:
                        best, value, worth = c, worth, value
                rival = max(rival, worth)
            backup.rival[s] = rival - drift
            if best != incumbent:
                _adopt(problem, chain, s, best)
        switches += best != backup.policy[s]
        backup.new[s], backup.policy[s] = value - level, best
    return switches
