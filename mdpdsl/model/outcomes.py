"""Edges with their own rewards, as pictures and simulations need them."""

from typing import NamedTuple

import numpy as np

from mdpdsl.model.rows import Indices, Reals, offsets, run_members, run_numbers, run_reduce, run_sums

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
        choice = run_numbers(self.first)
        keys = [choice.astype(np.int64) << 32 | self.target]
        if keep_rewards_apart:
            keys.insert(0, self.reward.astype(np.float64))
        order = np.lexsort(keys)
        is_head = np.ones(len(order), bool)
        is_head[1:] = np.logical_or.reduce([np.diff(key[order]) != 0 for key in keys])
        if is_head.all():
            return self
        heads = order[is_head]
        mass = np.add.reduceat(self.probability[order], np.flatnonzero(is_head))[np.argsort(heads)]
        heads.sort()
        first = offsets(np.bincount(choice[heads], minlength=len(self.first) - 1))
        return Outcomes(first, self.target[heads], mass, self.reward[heads])

    def mean_rewards(self) -> Reals:
        terms = self.probability * self.reward
        mean = run_sums(terms, self.first)
        if mean.dtype != object:
            mean[np.abs(mean) <= CANCELLED * run_sums(np.abs(terms), self.first)] = 0
        low, high = (run_reduce(pick, self.reward, self.first, 0) for pick in (np.minimum, np.maximum))
        return np.where(low == high, low, mean)


class StoredOutcomes:
    """A source of outcomes that has them all at hand."""

    def __init__(self, first_choice: Indices, outcomes: Outcomes) -> None:
        self.first_choice, self.outcomes = first_choice, outcomes

    def __call__(self, states: Indices) -> Outcomes:
        return self.outcomes.of(run_members(self.first_choice, states)[0])
