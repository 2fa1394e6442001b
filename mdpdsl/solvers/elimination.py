"""Solving a policy's system by state elimination, which slow mixing does not hinder.

A pivot is the sum of all that leaves a state, never 1 minus what stays (Grassmann, Taksar and Heyman), so
tiny escape probabilities keep their digits.
"""

from typing import NamedTuple

import numpy as np

from mdpdsl.model.rows import Indices, Reals, Rows, inverse
from mdpdsl.native.kernels import kernel
from mdpdsl.solvers.chain import Chain
from mdpdsl.solvers.graph import Graph
from mdpdsl.solvers.problem import EPSILON

TOO_COSTLY, NEVER_ENDS = -1, -2
LEAST_PIVOT = 1e-200  # above this, what underflow takes from a weight cannot matter
_MOST_FILL = 30_000_000


class _Scratch(NamedTuple):
    weight: Reals  # of the row in hand, by position; the values take its place in the end
    seen: Indices  # the row, from 1, that last had a weight there
    earlier: Indices  # a heap of the positions that the row must still be rid of
    later: Indices


def eliminate(chain: Chain, budget: int, most: int) -> tuple[Reals, int]:
    """The values and the steps taken, or TOO_COSTLY or NEVER_ENDS in place of the steps.

    It first tries within `budget` steps, which a small system can afford in plain Python, and then up to `most`.
    """
    n, dtype = len(chain.constant), chain.weight.dtype
    least_pivot = 0.0 if dtype == np.dtype(object) else LEAST_PIVOT
    # In depth-first post-order a state comes after those it leads to, but for the few that close its cycles.
    order = Graph(Rows(np.arange(n + 1, dtype=np.int32), *chain[:3])).all_components.finished
    position, values = inverse(order), np.empty(n, dtype)
    while True:
        budget = min(budget, most)
        fill = min(budget, n * n // 2 + 1, _MOST_FILL + 2 * len(chain.target))
        rows = np.zeros(n + 1, np.int32), np.empty(fill, np.int32), np.empty(fill, dtype)
        reduced = Chain(*rows, np.empty(n, dtype), np.empty(n, dtype))
        scratch = _Scratch(values, np.zeros(n, np.int32), *np.empty((2, n), np.int32))
        steps = _eliminate.costing(budget)(
            chain, n, order, position, reduced, fill, budget, scratch, values, least_pivot
        )
        if steps != TOO_COSTLY or budget == most:
            return values, steps
        budget *= 8


def relative_error(chain: Chain, steps: int) -> float:
    """A bound on the error of each value, relative to itself, where the constants have one sign.

    A value is a ratio of sums of products that take at most one weight from each row, and nothing is subtracted.
    So its relative error is at most twice the sum of all the relative errors that were made in rows.
    """
    return 20 * EPSILON * (steps + len(chain.target) + len(chain.exit))


def _add(scratch: _Scratch, row: int, j: int, weight: float, n_earlier: int, n_later: int) -> tuple[int, int]:
    if scratch.seen[j] == row + 1:
        scratch.weight[j] += weight
    elif j != row:
        scratch.seen[j], scratch.weight[j] = row + 1, weight
        if j > row:
            scratch.later[n_later] = j
            return n_earlier, n_later + 1
        hole = n_earlier
        while hole > 0 and scratch.earlier[(hole - 1) >> 1] > j:
            scratch.earlier[hole] = scratch.earlier[(hole - 1) >> 1]
            hole = (hole - 1) >> 1
        scratch.earlier[hole] = j
        return n_earlier + 1, n_later
    return n_earlier, n_later


def _pop(heap: Indices, size: int) -> int:
    """Take the least entry from a heap that is left with `size` entries."""
    least, moved, hole = heap[0], heap[size], 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        if child + 1 < size and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= moved:
            break
        heap[hole] = heap[child]
        hole = child
    heap[hole] = moved
    return least  # type: ignore[no-any-return]


@kernel()
def _eliminate(
    chain: Chain,
    n: int,
    order: Indices,
    position: Indices,
    reduced: Chain,
    fill: int,
    budget: int,
    scratch: _Scratch,
    values: Reals,
    least_pivot: float,
) -> int:
    steps = 0
    for row in range(n):
        s, n_earlier, n_later = order[row], 0, 0
        constant, leaving = chain.constant[s], chain.exit[s]
        for e in range(chain.first[s], chain.first[s + 1]):
            n_earlier, n_later = _add(scratch, row, position[chain.target[e]], chain.weight[e], n_earlier, n_later)
        while n_earlier > 0:
            n_earlier -= 1
            j = _pop(scratch.earlier, n_earlier)
            weight = scratch.weight[j]
            constant += weight * reduced.constant[j]
            leaving += weight * reduced.exit[j]
            for e in range(reduced.first[j], reduced.first[j + 1]):
                n_earlier, n_later = _add(
                    scratch, row, reduced.target[e], weight * reduced.weight[e], n_earlier, n_later
                )
            steps += reduced.first[j + 1] - reduced.first[j] + 1
        start, pivot = reduced.first[row], leaving
        steps += n_later
        if steps > budget or start + n_later > fill:
            return TOO_COSTLY
        for i in range(n_later):
            pivot += scratch.weight[scratch.later[i]]
        if not pivot > least_pivot:
            return NEVER_ENDS
        for i in range(n_later):
            reduced.target[start + i] = scratch.later[i]
            reduced.weight[start + i] = scratch.weight[scratch.later[i]] / pivot
        reduced.first[row + 1] = start + n_later
        reduced.constant[row], reduced.exit[row] = constant / pivot, leaving / pivot
    for row in range(n - 1, -1, -1):
        for e in range(reduced.first[row], reduced.first[row + 1]):
            reduced.constant[row] += reduced.weight[e] * reduced.constant[reduced.target[e]]
        values[order[row]] = reduced.constant[row]
    return steps
