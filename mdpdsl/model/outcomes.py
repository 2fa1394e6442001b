"""Edges with their own rewards, as pictures and simulations need them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpdsl.model.rows import Indices, Reals, offsets, run_members, run_reduce, run_sums
from mdpdsl.native.kernels import kernel

CANCELLED = 2.0**-50  # a mean this small beside its terms is rounding, and counts as 0


class Outcomes(NamedTuple):
    """The i-th choice has the outcomes `first[i]` up to `first[i + 1]`."""

    first: Indices
    target: Indices
    probability: Reals
    reward: Reals

    def of(self, choices: Indices) -> "Outcomes":
        members, first = run_members(self.first, choices)
        return Outcomes(first, self.target[members], self.probability[members], self.reward[members])

    def merged(self, keep_rewards_apart: bool) -> "Outcomes":
        """One outcome for each target of a choice, or for each target and reward, in order of first mention."""
        keys = self.reward.astype(np.float64) + 0.0 if keep_rewards_apart else np.zeros(len(self.target))
        new = Outcomes(np.zeros_like(self.first), *(np.empty_like(column) for column in self[1:]))
        table = np.full(1 << int(2 * np.diff(self.first).max(initial=1)).bit_length(), -1, np.int32)
        _merge(self, keys.view(np.int64), len(self.first) - 1, new, table)
        return Outcomes(new.first, *(column[: new.first[-1]].copy() for column in new[1:]))

    def mean_rewards(self) -> Reals:
        terms = self.probability * self.reward
        mean = run_sums(terms, self.first)
        if mean.dtype != object:
            mean[np.abs(mean) <= CANCELLED * run_sums(np.abs(terms), self.first)] = 0
        low, high = (run_reduce(pick, self.reward, self.first, 0) for pick in (np.minimum, np.maximum))
        return np.where(low == high, low, mean)


@kernel(passes=2)
def _merge(old: Outcomes, keys: NDArray[np.int64], n: int, new: Outcomes, table: Indices) -> None:
    """The table finds an outcome of the choice in hand by its target and key. The keys are moved along with them."""
    size = 0
    for c in range(n):
        mask = 1
        while mask < 2 * (old.first[c + 1] - old.first[c]):
            mask = 2 * mask + 1
        for i in range(old.first[c], old.first[c + 1]):
            key, target = keys[i], old.target[i]
            slot = (((key >> 32) * 40503 + (key >> 44) * 1000003 + (key & 0xFFFFFF) + target * 2654435761) >> 7) & mask
            while table[slot] >= new.first[c] and (new.target[table[slot]] != target or keys[table[slot]] != key):
                slot = (slot + 1) & mask
            if table[slot] >= new.first[c]:
                new.probability[table[slot]] += old.probability[i]
            else:
                table[slot], keys[size], new.target[size] = size, key, target
                new.probability[size], new.reward[size] = old.probability[i], old.reward[i]
                size += 1
        new.first[c + 1] = size


def joined(parts: list[Outcomes]) -> Outcomes:
    first = offsets(np.concatenate([np.diff(part.first) for part in parts]))
    return Outcomes(first, *(np.concatenate([part[i] for part in parts]) for i in (1, 2, 3)))


class StoredOutcomes:
    """A source of outcomes that has them all at hand."""

    def __init__(self, first_choice: Indices, outcomes: Outcomes) -> None:
        self.first_choice, self.outcomes = first_choice, outcomes

    def __call__(self, states: Indices) -> Outcomes:
        return self.outcomes.of(run_members(self.first_choice, states)[0])
