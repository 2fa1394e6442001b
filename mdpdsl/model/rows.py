"""Transitions as two levels of compressed rows: states have choices, and choices have edges."""

import mmap
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mdpdsl.native.kernels import kernel
from mdpdsl.native.threads import each_part, parts

Indices: TypeAlias = NDArray[np.int32]
Reals: TypeAlias = NDArray[Any]  # float64, or fractions for exact results
Mask: TypeAlias = NDArray[np.bool_]


class Rows(NamedTuple):
    """State s has the choices `first_choice[s]` up to `first_choice[s + 1]`, and likewise for edges."""

    first_choice: Indices
    first_edge: Indices
    target: Indices
    probability: Reals

    @property
    def n_states(self) -> int:
        return len(self.first_choice) - 1

    @property
    def n_choices(self) -> int:
        return len(self.first_edge) - 1

    @property
    def n_edges(self) -> int:
        return len(self.target)

    def owners(self) -> Indices:
        """The state of each choice."""
        return run_numbers(self.first_choice)

    def means(self, values: Reals) -> Reals:
        """For each choice, the mean of `values` over its targets."""
        return run_sums(self.probability * values[self.target], self.first_edge)

    def rebuilt(self, first_choice: Indices, choices: Indices, renamed: Indices) -> "Rows":
        """Rows that hold the given choices in the given order, with each target t as `renamed[t]`."""
        first_edge = np.zeros(len(choices) + 1, np.int32)
        for part in slices(len(choices)):
            first_edge[1:][part] = self.first_edge[choices[part] + 1] - self.first_edge[choices[part]]
        np.cumsum(first_edge, out=first_edge)
        size = int(first_edge[-1])
        new = Rows(first_choice, first_edge, np.empty(size, np.int32), np.empty(size, self.probability.dtype))
        each_part(lambda low, high: _copy_edges(self, new, choices, renamed, low, high), parts(len(choices), size))
        return new


def blank(length: int, dtype: DTypeLike = float) -> NDArray[Any]:
    """Zeros that take no memory until they are written. NumPy's may come from the heap, where they do."""
    size = length * np.dtype(dtype).itemsize
    if size < 2**20 or np.dtype(dtype) == object:
        return np.zeros(length, dtype)
    try:
        return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype)
    except OSError:
        raise MemoryError from None


def offsets(lengths: NDArray[Any]) -> Indices:
    """Where each of a sequence of runs begins, and where the last one ends."""
    first = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=first[1:], dtype=np.int32)
    return first


def run_numbers(first: Indices) -> Indices:
    """For each element, the run that it is in."""
    return np.repeat(np.arange(len(first) - 1, dtype=np.int32), np.diff(first))


def run_members(first: Indices, runs: NDArray[Any]) -> tuple[Indices, Indices]:
    """The elements of the given runs, one run after another, and the offsets of the runs among them."""
    lengths = first[runs + 1] - first[runs]
    new_first = offsets(lengths)
    members = np.repeat(first[runs] - new_first[:-1], lengths)
    members += np.arange(len(members), dtype=np.int32)
    return members, new_first


def runs_in_order(values: Reals, first: Indices, order: Indices, new_first: Indices) -> Reals:
    """The runs of `values` in the given order, in which they begin at `new_first`."""
    new = np.empty_like(values)
    each_part(
        lambda low, high: _copy_runs(values, first, order, new, new_first, low, high), parts(len(order), len(new))
    )
    return new


def renumber(indices: Indices, numbers: Indices) -> None:
    """In place."""
    each_part(lambda low, high: _renumber(indices, numbers, low, high), parts(len(indices), len(indices)))


def run_reduce(function: np.ufunc, values: NDArray[Any], first: Indices, empty: Any) -> NDArray[Any]:
    filled = first[:-1] < first[1:]
    result = np.full(len(filled), empty, values.dtype)
    result[filled] = function.reduceat(values, first[:-1][filled])
    return result


def run_sums(values: Reals, first: Indices) -> Reals:
    return run_reduce(np.add, values, first, 0)


def slices(n: int, size: int = 30_000) -> list[slice]:
    """Work on a long array stays in the processor's cache, and needs little memory, if it goes by these."""
    return [slice(start, start + size) for start in range(0, n, size)]


def where(mask: Mask) -> Indices:
    return np.flatnonzero(mask).astype(np.int32)


def queue_of(mask: Mask) -> Indices:
    """`where`, with room after it for all the rest."""
    queue, listed = np.empty(len(mask), np.int32), np.flatnonzero(mask)
    queue[: len(listed)] = listed
    return queue


def inverse(order: NDArray[Any]) -> Indices:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


@kernel()
def _copy_runs(old: Reals, first: Indices, order: Indices, new: Reals, new_first: Indices, low: int, high: int) -> None:
    for run in range(low, high):
        shift = first[order[run]] - new_first[run]
        for i in range(new_first[run], new_first[run + 1]):
            new[i] = old[i + shift]


@kernel()
def _renumber(indices: Indices, numbers: Indices, low: int, high: int) -> None:
    for i in range(low, high):
        indices[i] = numbers[indices[i]]


@kernel()
def _copy_edges(old: Rows, new: Rows, choices: Indices, renamed: Indices, low: int, high: int) -> None:
    for c in range(low, high):
        shift = old.first_edge[choices[c]] - new.first_edge[c]
        for e in range(new.first_edge[c], new.first_edge[c + 1]):
            new.target[e] = renamed[old.target[e + shift]]
            new.probability[e] = old.probability[e + shift]
