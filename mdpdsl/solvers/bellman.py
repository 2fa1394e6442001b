"""Bellman backups: in place for speed, and as residuals with their rounding for proof."""

from typing import Any, NamedTuple

import numpy as np

from mdpdsl.model.rows import Indices, Mask, Reals
from mdpdsl.native.kernels import kernel
from mdpdsl.native.threads import each_part, parts
from mdpdsl.solvers.problem import Problem

SMALL_BLOCK = 4096
_MOST_REPEATS = 200


class Estimate(NamedTuple):
    """Values and a policy that sweeps improve in place."""

    values: Reals
    policy: Indices
    floor: Reals  # a change counts relative to the value or to this, whichever is larger
    minimizer: Mask


def improve(problem: Problem, estimate: Estimate) -> float:
    """One greedy sweep, and the largest relative change that is more than rounding.

    Each thread sees its own part as it changes and the rest as it was, so the result is the same on every run.
    """
    before = estimate.values.copy()

    def sweep(low: int, high: int) -> float:
        return _improve(problem, estimate, before, low, high)

    return float(max(each_part(sweep, parts(problem.n, problem.rows.n_edges))))


def improve_blocks(
    problem: Problem, estimate: Estimate, blocks: Indices, enough: float, fresh: bool
) -> tuple[float, int]:
    """Sweep each block in turn until it changes by no more than `enough`, or a large one once.

    The result is the largest change of any block's last sweep, and the edges visited. When `fresh`, a first
    sweep guesses that the states which it has not reached yet are worth the same as the one in hand.
    """
    visited = np.zeros(1, np.int64)
    work = problem.rows.n_edges * (3 if len(blocks) > problem.n else 20)
    change = _improve_blocks.costing(work)(problem, estimate, blocks, len(blocks) - 1, enough, fresh, visited)
    return float(change), int(visited[0])


def _update(problem: Problem, estimate: Estimate, before: Reals, low: int, high: int, s: int, unseen: int) -> Any:
    """Back up state s, with loops to itself, and to states from `unseen` on, solved for."""
    rows, values = problem.rows, estimate.values
    sign = -1 if estimate.minimizer[s] else 1
    incumbent = estimate.policy[s]
    best, best_value, best_rounding = -1, values[s], problem.epsilon
    for c in range(rows.first_choice[s], rows.first_choice[s + 1]):
        total = size = leaving = problem.leak * 0
        for e in range(rows.first_edge[c], rows.first_edge[c + 1]):
            t = rows.target[e]
            if t != s and t < unseen:
                term = rows.probability[e] * (values[t] if low <= t < high else before[t])
                total += term
                size += abs(term)
                leaving += rows.probability[e]
        moving = problem.leak + problem.discount * leaving
        if moving > 0:
            stretch = 1 / moving
            value = (problem.reward[c] + problem.discount * total) * stretch
            terms = rows.first_edge[c + 1] - rows.first_edge[c] + 4
            rounding = (abs(problem.reward[c]) + problem.discount * size) * stretch * (terms * problem.epsilon)
            # A choice takes over only by more than rounding, so that ties never flip back and forth.
            gain, margin = sign * (value - best_value), rounding + best_rounding
            if best < 0 or gain > margin or (c == incumbent and gain >= -margin):
                best, best_value, best_rounding = c, value, rounding
    change = abs(best_value - values[s]) - best_rounding
    if best >= 0:
        values[s], estimate.policy[s] = best_value, best
    return change / max(abs(best_value), estimate.floor[s]) if change > 0 else problem.leak * 0


@kernel(passes=2)
def _improve(problem: Problem, estimate: Estimate, before: Reals, low: int, high: int) -> float:
    largest = problem.leak * 0
    for s in range(low, high):
        largest = max(largest, _update(problem, estimate, before, low, high, s, 2**31))
    return largest  # type: ignore[no-any-return]


@kernel()
def _improve_blocks(
    problem: Problem,
    estimate: Estimate,
    blocks: Indices,
    n_blocks: int,
    enough: float,
    fresh: bool,
    visited: Indices,
) -> float:
    rows, largest = problem.rows, 0.0
    for block in range(n_blocks):
        low, high = blocks[block], blocks[block + 1]
        change = 0.0
        for repeat in range(_MOST_REPEATS if 1 < high - low <= SMALL_BLOCK else 1):
            guessing = fresh and repeat == 0
            change = 1.0 if guessing else 0.0
            for s in range(low, high):
                moved = _update(problem, estimate, estimate.values, 0, 2**31, s, s if guessing else 2**31)
                change = max(change, float(min(moved, 1e300)))
            visited[0] += rows.first_edge[rows.first_choice[high]] - rows.first_edge[rows.first_choice[low]]
            if change <= enough:
                break
        if high - low > 1:
            largest = max(largest, change)
    return largest


def residual(problem: Problem, values: Reals, s: int, c: int, reward: Any) -> tuple[Any, Any]:
    """What choice c gains over the value of its state s, and a bound on the rounding in that figure.

    It is taken over differences of values, so its rounding follows those and not the values themselves.
    """
    rows = problem.rows
    total = size = problem.leak * 0
    for e in range(rows.first_edge[c], rows.first_edge[c + 1]):
        term = rows.probability[e] * (values[rows.target[e]] - values[s])
        total += term
        size += abs(term)
    lost = problem.leak * values[s]
    terms = rows.first_edge[c + 1] - rows.first_edge[c] + 8
    rounding = (abs(reward) + problem.discount * size + abs(lost)) * (terms * problem.epsilon)
    return reward + problem.discount * total - lost, rounding


def shifted(problem: Problem, values: Reals) -> Problem:
    """The problem of what is left to gain over `values`: its rewards are the residuals, doubted by their rounding."""
    reward, doubt = (np.empty_like(problem.reward) for _ in range(2))
    each_part(
        lambda low, high: _residuals(problem, values, reward, doubt, low, high),
        parts(problem.n, problem.rows.n_edges),
    )
    return problem._replace(reward=reward, doubt=doubt, worth=np.where(problem.ends, problem.worth - values, 0))


@kernel()
def _residuals(problem: Problem, values: Reals, gains: Reals, doubts: Reals, low: int, high: int) -> None:
    for s in range(low, high):
        for c in range(problem.rows.first_choice[s], problem.rows.first_choice[s + 1]):
            gains[c], rounding = residual(problem, values, s, c, problem.reward[c])
            doubts[c] = rounding + problem.doubt[c]
