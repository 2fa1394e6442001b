"""A policy's linear system, and sweeps over it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from mdpdsl.model.rows import Indices, Reals, Rows, slices
from mdpdsl.native.kernels import kernel
from mdpdsl.native.threads import each_part, parts
from mdpdsl.solvers.problem import Problem


class Chain(NamedTuple):
    """v[s] = constant[s] + the sum of weight * v[target], with loops solved for.

    The weights of a state and its `exit` add up to 1. Both are 0 for a state that never leaves itself.
    """

    first: Indices
    target: Indices
    weight: Reals
    constant: Reals
    exit: Reals


def chain_of(problem: Problem, policy: Indices, ranges: list[tuple[int, int]] | None = None) -> Chain:
    """With `ranges`, a target outside its state's range is numbered n higher."""
    n, first = problem.n, np.zeros(problem.n + 1, np.int32)
    each_part(lambda low, high: _count(problem.rows, policy, first, low, high), parts(n, 2 * n))
    np.cumsum(first, out=first)
    dtype = problem.reward.dtype
    chain = Chain(
        first,
        np.empty(first[-1], np.int32),
        np.empty(first[-1], dtype),
        np.empty(n, dtype),
        np.empty(n, dtype),
    )
    each_part(
        lambda low, high: _extract(problem, policy, chain, low, high, n if ranges else 0),
        ranges or parts(n, int(first[-1])),
    )
    return chain


@kernel()
def _count(rows: Rows, policy: Indices, first: Indices, low: int, high: int) -> None:
    for s in range(low, high):
        if policy[s] >= 0:
            for e in range(rows.first_edge[policy[s]], rows.first_edge[policy[s] + 1]):
                first[s + 1] += rows.target[e] != s


@kernel()
def _extract(problem: Problem, policy: Indices, chain: Chain, low: int, high: int, shift: int) -> None:
    rows = problem.rows
    for s in range(low, high):
        c = policy[s]
        if c < 0:
            chain.constant[s], chain.exit[s] = problem.worth[s], problem.leak + problem.discount
            continue
        leaving = problem.leak * 0
        for e in range(rows.first_edge[c], rows.first_edge[c + 1]):
            if rows.target[e] != s:
                leaving += rows.probability[e]
        moving = problem.leak + problem.discount * leaving
        stretch = 1 / moving if moving > 0 else moving
        chain.constant[s], chain.exit[s] = problem.reward[c] * stretch, problem.leak * stretch
        at = chain.first[s]
        for e in range(rows.first_edge[c], rows.first_edge[c + 1]):
            t = rows.target[e]
            if t != s:
                chain.target[at] = t if low <= t < high else t + shift
                chain.weight[at] = rows.probability[e] * problem.discount * stretch
                at += 1


class Sweeper:
    """Gauss-Seidel sweeps over a policy's system, on threads."""

    @classmethod
    def of(cls, problem: Problem, policy: Indices) -> "Sweeper":
        ranges = parts(problem.n, problem.policy_edges)
        # Sweeps never read the exits, so their memory is let go.
        return cls(chain_of(problem, policy, ranges)._replace(exit=np.empty(0)), ranges)

    def __init__(self, chain: Chain, ranges: list[tuple[int, int]]) -> None:
        self._chain, self._ranges = chain, ranges
        self._n = n = len(chain.constant)
        self._both = np.empty(2 * n)  # the values as they change, then as they were before the sweep
        self.work, self.sampled = len(chain.target) + n, min(max(n // 50, 1500), n, 20_000)
        # Sweeps go the way in which more of the probability leads to states that are already done.
        sample = np.arange(0, n, n // 500 + 1 | 1, dtype=np.int32)
        lean = _lean(chain, sample, len(sample), n)
        # A part that mostly leads to itself is swept several times while it is in the cache.
        targets = chain.target[:: len(chain.target) // 2000 + 1 | 1]
        self._at_once = 3 if 10 * np.count_nonzero(targets >= n) < len(targets) else 1
        self._ways = (1,) if lean > 0.1 else (-1,) if lean < -0.1 else (1, -1)
        self._sweeps = {
            (*part, way): _sweep.bound(chain, self._both, *part, way) for part in ranges for way in self._ways
        }

    def swept(self, values: Reals, times: int) -> Reals:
        both, n = self._both, self._n
        if values.base is not both:
            both[:n] = values
        ways = [self._ways[turn % len(self._ways)] for turn in range(times)]

        def sweep(turn: int, low: int, high: int) -> None:
            for way in ways[turn : turn + self._at_once]:
                self._sweeps[low, high, way]()

        for turn in range(0, times, self._at_once):
            if len(self._ranges) > 1:
                both[n:] = both[:n]
            each_part(partial(sweep, turn), self._ranges)
        return both[:n]

    def converge(self, values: Reals, floor: Reals, enough: float, rounds: int, length: int) -> tuple[Reals, int]:
        """Rounds of `length` sweeps with Anderson's extrapolation between them, and how many sweeps that made."""
        sample, latest, steps = slice(None, None, self._n // self.sampled + 1 | 1), np.empty(self._n), []
        # How each round's result differs from the one before. A few digits do, since they only steer.
        moves, scale = np.empty((rounds - 1, self._n), np.float32), 1.0
        for done in range(1, rounds + 1):
            begun = values[sample].copy()
            values = self.swept(values, length)
            if done == 1:
                unit = 1 / np.maximum(np.maximum(np.abs(values[sample]), np.abs(begun)), floor[sample])
            steps.append((values[sample] - begun) * unit)
            if done == rounds or not enough * length < np.abs(steps[-1]).max() < 1e100:
                break
            if done == 1:
                latest[:], scale = values, float(np.abs(values).max()) * 1e-25 + 1e-300
                continue
            shares = np.cumsum(_shortest_mean(np.array(steps))[:-1]).astype(np.float32)
            for part in slices(self._n):
                moves[done - 2, part], latest[part] = (values[part] - latest[part]) / scale, values[part]
                values[part] -= (shares @ moves[: done - 1, part]) * np.float64(scale)
        return values, done * length


def _shortest_mean(steps: Reals) -> Reals:
    """The weights, adding up to 1, under which the mean of the steps is shortest."""
    weights = np.linalg.lstsq((steps[-1] - steps[:-1]).T, steps[-1], rcond=1e-12)[0]
    return np.append(weights, 1 - weights.sum())


@kernel()
def _lean(chain: Chain, sample: Indices, size: int, n: int) -> float:
    lean = 0.0
    for i in range(size):
        for e in range(chain.first[sample[i]], chain.first[sample[i] + 1]):
            lean += chain.weight[e] if chain.target[e] % n < sample[i] else -chain.weight[e]
    return lean / size


@kernel()
def _sweep(chain: Chain, values: Reals, low: int, high: int, way: int) -> None:
    for i in range(high - low):
        s = low + i if way > 0 else high - 1 - i
        total = chain.constant[s]
        for e in range(chain.first[s], chain.first[s + 1]):
            total += chain.weight[e] * values[chain.target[e]]
        values[s] = total
