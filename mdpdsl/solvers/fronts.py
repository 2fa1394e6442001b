"""The elimination of `elimination`, for a large model that mixes slowly: a dense matrix for each cut of a dissection.

The front of a cut has a row and a column for each of its states and of its border. One more row holds the start, and
two more columns the constants and the chance of leaving.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpdsl.model.rows import Indices, Reals, blank, run_members, run_numbers, run_reduce
from mdpdsl.native.kernels import kernel
from mdpdsl.native.threads import each_part
from mdpdsl.solvers.chain import Chain
from mdpdsl.solvers.dissection import Tree, dissected
from mdpdsl.solvers.elimination import LEAST_PIVOT

WORK_PER_STATE = 800  # of a dissection, in the time of edges swept
_PANEL = 24  # pivots, whose rows stay in the processor's cache while all other rows take from them
_RUN = 16  # terms that are added up apart, so that a long sum rounds less
_MOST_NUMBERS = 600_000_000
_BRANCHES, _WORTH_THREADS = 8, 5_000_000


class _Places(NamedTuple):
    """Where each cut keeps its numbers."""

    factors: NDArray[np.int64]
    remainder: NDArray[np.int64]  # what it hands to the cut around it


class _Edges(NamedTuple):
    """A list for each cut, of the edges that it is the first to touch."""

    cut: Indices  # of each place
    head: Indices
    following: Indices
    source: Indices


class _Job(NamedTuple):
    chain: Chain
    tree: Tree
    edges: _Edges
    places: _Places
    start: Reals
    factors: Reals
    remainders: Reals
    is_forward: bool  # whether to keep each pivot's column, for entries, and not its row, for values


def likely_work(chain: Chain) -> float:
    """Of `Fronts.of` and a solve. How far a typical state leads stands for the widest cut, up to a point."""
    n = len(chain.exit)
    states = np.arange(0, n, n // 200 + 1 | 1)
    edges, first = run_members(chain.first, states)
    spans = run_reduce(np.maximum, np.abs(chain.target[edges] - np.repeat(states, np.diff(first))), first, 0)
    return WORK_PER_STATE * n + min(2.5 * float(np.sort(spans)[len(spans) // 2]) ** 3, 3000.0 * n + 3e8)


class Fronts:
    @classmethod
    def of(cls, chain: Chain) -> "Fronts | None":
        """None if they would be too large."""
        tree = dissected(chain.first, chain.target)
        fronts = None if tree is None else cls(chain, tree)
        return fronts if fronts and fronts._n_numbers <= _MOST_NUMBERS else None

    def __init__(self, chain: Chain, tree: Tree) -> None:
        self._chain, self._tree, n_cuts = chain, tree, len(tree.first)
        own, border = (tree.last - tree.first).astype(np.int64), -np.diff(tree.borders)
        self._widths = width = own + border
        factors = np.append(0, np.cumsum(own * width - own * (own - 1) // 2))
        work = (own * (border * width + own * own / 3) / 10 + width * width + 7 * own * width + 100).cumsum()
        self.work = float(work[-1])  # in the time of edges swept
        # For `relative_error`, a step is 20 roundings. Each row takes those of each pivot's sum, and a few more.
        self.steps = int((own * width * (8 + _RUN + width / _RUN) / 20 + width).sum())
        self._branches, self._trunk = _split(tree, np.append(0, work))
        is_kept = np.zeros(n_cuts, bool)
        is_kept[[low for low, _ in self._branches + self._trunk]] = True
        self._places = _Places(factors, np.empty(n_cuts, np.int64))
        self._room = _stack(tree, (border + 1) * (border + 2), is_kept, n_cuts, self._places.remainder)
        self._n_numbers = int(factors[-1]) + self._room + int(width.max()) ** 2
        by_place = np.argsort(tree.first + tree.last, kind="stable").astype(np.int32)
        self._cut = np.repeat(by_place, own[by_place])

    def values(self) -> Reals | None:
        """None if some state never leaves, or as good as never, or the memory is too small."""
        return self._solved(None)

    def entries(self, start: Reals) -> Reals | None:
        """How often each state is entered, or started in."""
        chain, entries = self._chain, self._solved(start)
        if entries is None:
            return None
        inflow = np.bincount(chain.target, chain.weight * entries[run_numbers(chain.first)], len(start))
        return np.where(self._tree.place < 0, start + inflow, entries)

    def _solved(self, start: Reals | None) -> Reals | None:
        chain, tree, places = self._chain, self._tree, self._places
        n, n_cuts = len(chain.exit), len(tree.first)
        edges = _Edges(self._cut, np.full(n_cuts, -1, np.int32), *np.empty((2, len(chain.target)), np.int32))
        _list_edges(chain, tree, n, edges)
        try:
            factors, remainders, is_forward = np.empty(places.factors[-1]), np.empty(self._room), start is not None
            job = _Job(
                chain, tree, edges, places, blank(n) if start is None else start, factors, remainders, is_forward
            )
            if not chain.exit[tree.place < 0].all() or not all(
                each_part(partial(self._eliminate, job), self._branches)
            ):
                return None
            if not all(self._eliminate(job, *cuts) for cuts in self._trunk):
                return None
        except MemoryError:
            return None
        by_place, values = np.empty(len(tree.order)), chain.constant.copy()
        _substitute.costing(len(factors))(tree, n_cuts, places, factors, np.empty(self._widths.max() + 1), by_place)
        values[tree.order] = by_place
        return values

    def _eliminate(self, job: _Job, low: int, high: int) -> int:
        front, row = np.empty((self._widths[low:high].max() + 2) ** 2), np.empty(len(job.tree.order), np.int32)
        steps = int(3 * self.work * (high - low) / len(self._widths))
        return _eliminate_cuts.costing(steps)(job, front, row, low, high)


def _split(tree: Tree, work_before: Reals) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """Ranges of cuts: whole branches that can go side by side, heaviest first; and the rest, inner ones first."""

    def weight(cuts: tuple[int, int]) -> float:
        return float(work_before[cuts[1]] - work_before[cuts[0]])

    branches, trunk = [(0, len(tree.first))], list[tuple[int, int]]()
    while len(branches) < _BRANCHES and weight(branches[0]) > _WORTH_THREADS:
        (low, high), inner = branches[0], list[int]()
        while len(inner) <= _BRANCHES and (cut := tree.sibling[inner[-1]] if inner else tree.child[low]) >= 0:
            inner.append(int(cut))
        if not 0 < len(inner) <= _BRANCHES:
            break
        trunk.insert(0, (low, low + 1))
        branches = sorted([*branches[1:], *zip(inner, [high, *inner], strict=False)], key=weight, reverse=True)
    return branches, trunk


@kernel()
def _stack(tree: Tree, sizes: NDArray[np.int64], is_kept: NDArray[np.bool_], n_cuts: int, at: NDArray[np.int64]) -> int:
    """A remainder takes the place of those within it, but no range of cuts shares room. All the room needed."""
    top = floor = room = 0
    for cut in range(n_cuts - 1, -1, -1):
        if tree.child[cut] >= 0:
            top = max(at[tree.child[cut]], floor)
        at[cut], top = top, top + sizes[cut]
        room = max(room, top)
        if is_kept[cut]:
            top = floor = room
    return room


@kernel()
def _list_edges(chain: Chain, tree: Tree, n: int, edges: _Edges) -> None:
    for s in range(n):
        for e in range(chain.first[s], chain.first[s + 1]):
            there = tree.place[chain.target[e]]
            cut = edges.cut[tree.place[s] if there < 0 else min(tree.place[s], there)]
            edges.following[e], edges.source[e], edges.head[cut] = edges.head[cut], tree.place[s], e


@kernel(passes=0)
def _eliminate_cuts(job: _Job, front: Reals, row: Indices, low: int, high: int) -> int:
    """0 if a pivot is too small."""
    tree, places, is_forward = job.tree, job.places, job.is_forward
    for cut in range(high - 1, low - 1, -1):
        own = tree.last[cut] - tree.first[cut]
        m = own + tree.borders[cut] - tree.borders[cut + 1]
        _assemble(job, front, row, cut, m)
        if not _reduce(front, own, m):
            return 0
        at, step = places.factors[cut], m + 2 if is_forward else 1
        for k in range(own):
            pivot, scale = k * (m + 3), 1 / front[k * (m + 3)] if is_forward else 1.0
            for j in range(m - k):
                job.factors[at + j] = front[pivot + (j + 1) * step] * scale
            at += m - k
        at = places.remainder[cut]
        for i in range(own, m + 1):
            for j in range(m + 2 - own):
                job.remainders[at + j] = front[i * (m + 2) + own + j]
            at += m + 2 - own
    return 1


def _assemble(job: _Job, front: Reals, row: Indices, cut: int, m: int) -> None:
    chain, tree, edges, places = job.chain, job.tree, job.edges, job.places
    first, own, width = tree.first[cut], tree.last[cut] - tree.first[cut], m + 2
    for i in range((m + 1) * width):
        front[i] = 0.0
    for i in range(own):
        s, row[first + i] = tree.order[first + i], i
        front[i * width + m], front[i * width + m + 1] = chain.constant[s], chain.exit[s]
        front[m * width + i] = job.start[s]
    for i in range(own, m):
        row[tree.border[tree.borders[cut + 1] + i - own]] = i
    e = edges.head[cut]
    while e >= 0:
        at, t = row[edges.source[e]] * width, chain.target[e]
        if tree.place[t] < 0:
            front[at + m] += chain.weight[e] * chain.constant[t]
            front[at + m + 1] += chain.weight[e]
        else:
            front[at + row[tree.place[t]]] += chain.weight[e]
        e = edges.following[e]
    inner = tree.child[cut]
    while inner >= 0:
        begin, size = tree.borders[inner + 1], tree.borders[inner] - tree.borders[inner + 1]
        for i in range(size + 1):
            at, given = (
                (row[tree.border[begin + i]] if i < size else m) * width,
                places.remainder[inner] + i * (size + 2),
            )
            for j in range(size):
                front[at + row[tree.border[begin + j]]] += job.remainders[given + j]
            front[at + m] += job.remainders[given + size]
            front[at + m + 1] += job.remainders[given + size + 1]
        inner = tree.sibling[inner]


def _reduce(front: Reals, own: int, m: int) -> bool:
    """A pivot's row ends up divided by it, and it stands on the diagonal. Until then that holds loops, unread."""
    width = m + 2
    for panel in range(0, own, _PANEL):
        end = min(panel + _PANEL, own)
        for i in range(panel, m + 1):
            at, k = i * width, panel
            while k + 4 <= min(i, end):
                _take_four(front, at, k, width)
                k += 4
            while k < min(i, end):
                share = front[at + k]
                for j in range(k + 1, width if share > 0 else 0):
                    front[at + j] += share * front[k * width + j]
                k += 1
            if i < end:
                pivot = front[at + m + 1]
                for run in range(i + 1, m, _RUN):
                    subtotal = 0.0
                    for j in range(run, min(run + _RUN, m)):
                        subtotal += front[at + j]
                    pivot += subtotal
                if not pivot > LEAST_PIVOT:
                    return False
                front[at + i] = pivot
                for j in range(i + 1, width):
                    front[at + j] /= pivot
    return True


def _take_four(front: Reals, at: int, k: int, width: int) -> None:
    """Rid a row of four pivots in one pass over it."""
    u, v, w, x = k * width, (k + 1) * width, (k + 2) * width, (k + 3) * width
    a = front[at + k]
    b = front[at + k + 1] + a * front[u + k + 1]
    c = front[at + k + 2] + a * front[u + k + 2] + b * front[v + k + 2]
    d = front[at + k + 3] + a * front[u + k + 3] + b * front[v + k + 3] + c * front[w + k + 3]
    front[at + k + 1], front[at + k + 2], front[at + k + 3] = b, c, d
    for j in range(k + 4, width if a + b + c + d > 0 else 0):
        front[at + j] += (a * front[u + j] + b * front[v + j]) + (c * front[w + j] + d * front[x + j])


@kernel(passes=0)
def _substitute(tree: Tree, n_cuts: int, places: _Places, factors: Reals, known: Reals, by_place: Reals) -> None:
    for cut in range(n_cuts):
        own = tree.last[cut] - tree.first[cut]
        m, at = own + tree.borders[cut] - tree.borders[cut + 1], places.factors[cut + 1]
        for i in range(own, m):
            known[i] = by_place[tree.border[tree.borders[cut + 1] + i - own]]
        known[m] = 1.0
        for k in range(own - 1, -1, -1):
            at, total = at - (m - k), 0.0
            for j in range(m - k):
                total += factors[at + j] * known[k + 1 + j]
            known[k] = by_place[tree.first[cut] + k] = total
