"""Sweeps that settle one window of states after another, in sweep order.

A window is a small strongly connected component, or a band of a large one. Where a model drifts towards its
ends, a band converges in a few sweeps once those before it have, whereas sweeps over everything must wait for
each backward step on the whole way.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpdsl.model.rows import Indices, Reals, Rows, inverse
from mdpdsl.native.kernels import kernel
from mdpdsl.native.threads import each_part, parts
from mdpdsl.solvers.bellman import EVERY_STATE, Estimate, update
from mdpdsl.solvers.problem import Problem

SMALL_BLOCK = 4096
FINER = 1e-3  # than the change asked for, since the errors of many windows in a row add up
_LAYERS_PER_BAND = 12
_NARROW = 24  # states in a layer, up to which elimination is the faster way
_MOST_REPEATS, _MOST_BAND_REPEATS = 200, 64
_GREEDY_EVERY = 4


class Windows(NamedTuple):
    """Window i settles the states `first[i]` up to `first[i + 1]`, and to that end sweeps up to `reach[i]`."""

    first: Indices
    reach: Indices
    repeats: Indices

    def settle_most(self) -> bool:
        sizes = np.diff(self.first)
        return bool(2 * sizes[(self.repeats > 1) | (sizes == 1)].sum() > self.first[-1])

    def overlap(self) -> bool:
        return bool(np.any(self.reach > self.first[1:]))


class Marched(NamedTuple):
    """Where a first march, made for a change of at most `enough`, has left things."""

    estimate: Estimate
    windows: Windows
    enough: float
    change: float
    visited: int


class Tally(NamedTuple):
    """What a march carries from one window to the next. Each has one element."""

    change: Reals  # the largest in any window's last sweep
    visited: NDArray[np.int64]  # edges
    seen: Indices  # states
    unsettled: NDArray[np.int64]  # states

    @classmethod
    def new(cls) -> "Tally":
        return cls(np.zeros(1), np.zeros(1, np.int64), np.zeros(1, np.int32), np.zeros(1, np.int64))


def windows_of(rows: Rows, blocks: Indices, order: Indices | None = None) -> Windows:
    """`order` is for rows that are not in sweep order yet."""
    sizes, cuts, banded = np.diff(blocks), [blocks], []
    larges = np.flatnonzero(sizes > SMALL_BLOCK)
    furthest = np.empty(rows.n_states if len(larges) else 0, np.int32)
    if len(larges):
        place = np.arange(rows.n_states, dtype=np.int32) if order is None else inverse(order)
        each_part(partial(_furthest, rows, place, furthest), parts(rows.n_states, rows.n_edges))
    for large in larges:
        layers = np.empty(sizes[large] + 1, np.int32)
        n_layers = _layers(furthest, blocks[large], blocks[large + 1], layers)
        if 4 * _LAYERS_PER_BAND <= n_layers < sizes[large] / _NARROW:
            cuts.append(layers[_LAYERS_PER_BAND:n_layers:_LAYERS_PER_BAND])
            banded.append(large)
    first = np.sort(np.concatenate(cuts)) if banded else blocks
    block = np.searchsorted(blocks, first[:-1], side="right") - 1
    is_band = np.isin(block, banded)
    reach = np.where(is_band, np.minimum(np.append(first[2:], first[-1]), blocks[block + 1]), first[1:])
    repeats = np.where(is_band, _MOST_BAND_REPEATS, np.where(sizes[block] <= SMALL_BLOCK, _MOST_REPEATS, 1))
    return Windows(first, reach.astype(np.int32), np.where(sizes[block] > 1, repeats, 1).astype(np.int32))


def one_window(n: int) -> Windows:
    return Windows(*(np.array(column, np.int32) for column in ([0, n], [n], [1])))


def march(problem: Problem, estimate: Estimate, windows: Windows, enough: float, fresh: bool) -> tuple[float, int]:
    """The largest change in any window's last sweep, and the edges visited.

    When `fresh`, states that are not reached yet are guessed to be worth the same as the one in hand.
    """
    tally = Tally.new()
    march_on(problem, estimate, windows, range(len(windows.reach)), enough, fresh, tally)
    return float(tally.change[0]), int(tally.visited[0])


def march_on(
    problem: Problem, estimate: Estimate, windows: Windows, some: range, enough: float, fresh: bool, tally: Tally
) -> None:
    """`march` through some of the windows. The problem need hold no choices outside them."""
    sizes = np.diff(windows.first[some.start : some.stop + 1])
    repeats = np.average(windows.repeats[some.start : some.stop], weights=sizes)
    work = int(4 * problem.rows.n_edges * repeats)
    _march.costing(work)(problem, estimate, windows, some.start, some.stop, problem.n, enough, fresh, tally)


@kernel()
def _furthest(rows: Rows, place: Indices, furthest: Indices, low: int, high: int) -> None:
    for s in range(low, high):
        most = 0
        for e in range(rows.first_edge[rows.first_choice[s]], rows.first_edge[rows.first_choice[s + 1]]):
            most = max(most, place[rows.target[e]])
        furthest[place[s]] = most


@kernel()
def _layers(furthest: Indices, low: int, high: int, layers: Indices) -> int:
    """Cut the states into runs, each of which leads no further than the next."""
    count, end, reach = 1, low + 1, low
    layers[0] = low
    for s in range(low, high):
        if s == end:
            layers[count], end = s, max(reach, s) + 1
            count += 1
        reach = max(reach, furthest[s])
    return count


@kernel()
def _march(
    problem: Problem,
    estimate: Estimate,
    windows: Windows,
    begin: int,
    end: int,
    n: int,
    enough: float,
    fresh: bool,
    tally: Tally,
) -> None:
    rows, values = problem.rows, estimate.values
    _, visited, seen, unsettled = tally
    for window in range(begin, end):
        low, settled, high = windows.first[window], windows.first[window + 1], windows.reach[window]
        edges = rows.first_edge[rows.first_choice[high]] - rows.first_edge[rows.first_choice[low]]
        change, greedy_at, earlier = 0.0, 0, math.inf
        if fresh:
            for s in range(max(seen[0], low), high):
                update(problem, estimate, values, 0, EVERY_STATE, s, s, True)
            seen[0], change = high, 1.0
            visited[0] += edges
        # Once too many windows fail to settle, the model is not of the kind that gains from this.
        repeats = windows.repeats[window] if unsettled[0] <= low // 8 + n // 200 else 1
        for repeat in range(repeats - fresh):
            change, is_greedy = 0.0, repeat == greedy_at or repeat == repeats - fresh - 1
            for s in range(low, high):
                moved = update(problem, estimate, values, 0, EVERY_STATE, s, high if fresh else EVERY_STATE, is_greedy)
                change = max(change, float(min(moved, 1e300))) if s < settled else change
            visited[0] += edges if is_greedy else edges // _GREEDY_EVERY
            if change <= enough and is_greedy:
                break
            if high > settled and repeat % 12 == 4:
                if change > earlier / 8:
                    break
                earlier = change
            if change <= enough or is_greedy:
                greedy_at = repeat + (1 if change <= enough else _GREEDY_EVERY)
        if high - low > 1:
            tally.change[0] = max(tally.change[0], change)
            unsettled[0] += (settled - low) * (change > enough and repeats > 1)
