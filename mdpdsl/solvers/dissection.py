"""Nested dissection: an order of elimination that fills little, for a model that is like a plane or a thin solid.

A level of a breadth-first search cuts the states in two. Each side is cut in turn, and goes before the cut.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpdsl.model.rows import Indices, where
from mdpdsl.native.kernels import kernel

_LEAF = 12  # states, which are not cut further
_WIDEST = 6000  # a wider cut would fill gigabytes
_MOST_SEARCHES, _MOST_BORDERS = 100, 40  # for each state; what is left after so many searches stays uncut


class Tree(NamedTuple):
    """The cuts, each before those within it. Cut i holds the places from `first[i]` up to `last[i]`.

    Its border is the places outside that it or any cut within it touches: `border[borders[i + 1] : borders[i]]`.
    """

    order: Indices  # the state at each place. Those with no edges have none.
    place: Indices
    first: Indices
    last: Indices
    child: Indices  # the first of its cuts, or -1
    sibling: Indices
    borders: NDArray[np.int64]
    border: Indices


class _Neighbours(NamedTuple):
    first: NDArray[np.int64]
    state: Indices


def dissected(first: Indices, target: Indices) -> Tree | None:
    """Of the graph in which state s leads to `target[first[s] : first[s + 1]]`. None if it has no narrow cuts."""
    n, has_edges = len(first) - 1, np.diff(first) > 0
    near = _Neighbours(np.zeros(n + 2, np.int64), np.empty(2 * len(target), np.int32))
    _join(first, target, n, near, np.full(n, -1, np.int32))
    degree = np.diff(near.first[:-1])
    # A state that very many touch would make every level wide, so those are the first cut.
    is_hub = degree > 10 * (degree.mean() + 1)
    order, place = np.append(where(has_edges & ~is_hub), where(is_hub)), np.full(n, -1, np.int32)
    size, n_hubs = len(order), int(np.count_nonzero(is_hub))
    place[order] = np.arange(size, dtype=np.int32)
    low, high, child, sibling = np.full((4, size + 1), -1, np.int32)
    border = np.empty(_MOST_BORDERS * size + 10**5, np.int32)
    tree = Tree(order, place, low, high, child, sibling, np.zeros(size + 2, np.int64), border)
    tree.first[0], tree.last[0] = size - n_hubs, size
    n_cuts = _cut.costing(30 * len(target))(near, tree, np.empty(3 * size + 3, np.int32), np.empty(size + 2, np.int32))
    if n_hubs > _WIDEST or not n_cuts:
        return None
    if not _find_borders.costing(10 * len(target))(near, tree, n_cuts, np.full(size, -1, np.int32), len(border)):
        return None
    low, high, child, sibling = (column[:n_cuts].copy() for column in (low, high, child, sibling))
    return Tree(order, place, low, high, child, sibling, tree.borders[: n_cuts + 1].copy(), border[: tree.borders[0]])


@kernel(passes=2)
def _join(first: Indices, target: Indices, n: int, near: _Neighbours, seen: Indices) -> None:
    """Each edge between states that have edges, in both directions and once only."""
    for is_filling in range(2):
        for s in range(n):
            for e in range(first[s], first[s + 1]):
                t = target[e]
                if t != s and seen[t] != s - is_filling * (n + 1) and first[t] < first[t + 1]:
                    seen[t] = s - is_filling * (n + 1)
                    if is_filling:
                        near.state[near.first[s + 1]], near.state[near.first[t + 1]] = t, s
                    near.first[s + 2 - is_filling] += 1
                    near.first[t + 2 - is_filling] += 1
        for s in range(0 if is_filling else n):
            near.first[s + 2] += near.first[s + 1]
    size = begin = 0
    for s in range(n):
        end = near.first[s + 1]
        for e in range(begin, end):
            if seen[near.state[e]] != s:
                seen[near.state[e]], near.state[size] = s, near.state[e]
                size += 1
        begin, near.first[s + 1] = end, size


def _swap(tree: Tree, i: int, j: int) -> None:
    s, t = tree.order[i], tree.order[j]
    tree.order[i], tree.order[j], tree.place[s], tree.place[t] = t, s, j, i


def _search(near: _Neighbours, tree: Tree, low: int, high: int, levels: Indices) -> int:
    """Breadth first from the place `low`, which brings what it finds to the front. The number of levels."""
    n_levels, size = 0, low + 1
    levels[0] = low
    while levels[n_levels] < size:
        n_levels += 1
        levels[n_levels] = size
        for i in range(levels[n_levels - 1], size):
            for e in range(near.first[tree.order[i]], near.first[tree.order[i] + 1]):
                if size <= tree.place[near.state[e]] < high:
                    _swap(tree, size, tree.place[near.state[e]])
                    size += 1
    return n_levels


def _narrow_level(levels: Indices, n_levels: int) -> int:
    """The narrowest for the size of its two sides, among those near the middle."""
    low, high, best, least = levels[0], levels[n_levels], 1, 2.0
    for level in range(1, n_levels - 1):
        before, after = levels[level] - low, high - levels[level + 1]
        if 4 * min(before, after) >= high - low:
            width = (levels[level + 1] - levels[level]) / (1.0 * before * after)
            best, least = level if width < least else best, min(width, least)
        elif least == 2.0 and 2 * before <= high - low:
            best = level
    return best


@kernel(passes=0)
def _cut(near: _Neighbours, tree: Tree, stack: Indices, levels: Indices) -> int:
    """The number of cuts, or 0 if one is too wide."""
    n_cuts, top, budget = 1, 3, _MOST_SEARCHES * tree.last[0]
    stack[0], stack[1], stack[2] = 0, tree.first[0], 0
    while top:
        top -= 3
        low, high, outer = stack[top], stack[top + 1], stack[top + 2]
        if low == high:
            continue
        begin = middle = low
        if high - low > _LEAF:
            n_levels = _search(near, tree, low, high, levels)
            if levels[n_levels] < high:  # the rest is not joined to this
                stack[top], high = levels[n_levels], levels[n_levels]
                top += 3
            _swap(tree, low, high - 1)
            n_levels, budget = _search(near, tree, low, high, levels), budget - (high - low)
            if n_levels > 2 and high - low > _LEAF and budget > 0:
                level = _narrow_level(levels, n_levels)
                middle, end = levels[level], levels[level + 1]
                for i in range(middle, end):
                    touches = False
                    for e in range(near.first[tree.order[i]], near.first[tree.order[i] + 1]):
                        touches = touches or end <= tree.place[near.state[e]] < high
                    if not touches:
                        _swap(tree, middle, i)
                        middle += 1
                for i in range(end - middle):
                    _swap(tree, end - 1 - i, high - 1 - i)
                begin = high - (end - middle)
        if high - begin > _WIDEST:
            return 0
        tree.first[n_cuts], tree.last[n_cuts] = begin, high
        tree.sibling[n_cuts], tree.child[outer] = tree.child[outer], n_cuts
        if begin > low:
            stack[top], stack[top + 1], stack[top + 2] = low, middle, n_cuts
            stack[top + 3], stack[top + 4], stack[top + 5] = middle, begin, n_cuts
            top += 6
        n_cuts += 1
    return n_cuts


@kernel(passes=0)
def _find_borders(near: _Neighbours, tree: Tree, n_cuts: int, seen: Indices, room: int) -> int:
    """0 if they are too long."""
    size = 0
    for cut in range(n_cuts - 1, -1, -1):
        high, inner = tree.last[cut], tree.child[cut]
        if size + tree.last[0] - high > room:
            return 0
        for i in range(tree.first[cut], high):
            for e in range(near.first[tree.order[i]], near.first[tree.order[i] + 1]):
                size = _add(tree, seen, cut, tree.place[near.state[e]], size)
        while inner >= 0:
            for i in range(tree.borders[inner + 1], tree.borders[inner]):
                size = _add(tree, seen, cut, tree.border[i], size)
            inner = tree.sibling[inner]
        tree.borders[cut] = size
    return 1


def _add(tree: Tree, seen: Indices, cut: int, place: int, size: int) -> int:
    if place < tree.last[cut] or seen[place] == cut:
        return size
    seen[place], tree.border[size] = cut, place
    return size + 1
