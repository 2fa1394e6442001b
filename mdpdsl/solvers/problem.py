"""The plain form that every objective is reduced to, and what a solver returns for it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mdpdsl.model.rows import Indices, Mask, Reals, Rows, blank, offsets, slices, where

EPSILON = 2.0**-52
NEGLIGIBLE = 1e-300  # a value below this counts as 0
NO_CHOICE = -1


class OutOfReach(Exception):
    """A problem is too large for numbers other than floats."""


class Problem(NamedTuple):
    """Maximise the expected total of rewards. A state with no choice is worth its `worth`.

    The numbers are floats, decimals or fractions, all of one type. A choice's own state takes whatever
    probability its other edges leave, so `1 - p` is never formed.
    """

    rows: Rows
    reward: Reals
    doubt: Reals  # how far each reward may be from the truth
    worth: Reals
    discount: Any
    leak: Any  # 1 - discount, without the rounding of that subtraction
    epsilon: Any  # twice the relative error of one operation

    @property
    def n(self) -> int:
        return self.rows.n_states

    @property
    def ends(self) -> Mask:
        return np.asarray(self.rows.first_choice[1:] == self.rows.first_choice[:-1])

    @property
    def policy_edges(self) -> int:
        """About how many edges a policy has."""
        return self.rows.n_edges * self.n // max(self.rows.n_choices, 1)

    @property
    def is_float(self) -> bool:
        return isinstance(self.epsilon, float)

    def number(self, value: float) -> Any:
        return type(self.epsilon)(value)

    def zeros(self, length: int) -> Reals:
        return blank(length) if self.is_float else np.full(length, self.number(0), object)

    def in_floats(self) -> "Problem":
        rows = self.rows._replace(probability=np.asarray(self.rows.probability, float))
        reward, doubt, worth = (np.asarray(column, float) for column in (self.reward, self.doubt, self.worth))
        return Problem(rows, reward, doubt, worth, float(self.discount), float(self.leak), EPSILON)

    def negated(self) -> "Problem":
        return self._replace(reward=_negated(self.reward), worth=_negated(self.worth))

    def paying(self, reward: Reals, worth: Reals | None = None) -> "Problem":
        """The same transitions with other rewards."""
        return self._replace(
            reward=reward, doubt=self.zeros(len(reward)), worth=self.zeros(self.n) if worth is None else worth
        )

    def rebuilt(self, counts: Indices | Mask, choices: Indices, renamed: Indices, worth: Reals) -> "Problem":
        """New states with so many of the given choices each. An old target t becomes `renamed[t]`."""
        reward, doubt = (
            part[choices] if part.any() else self.zeros(len(choices)) for part in (self.reward, self.doubt)
        )
        rows = self.rows.rebuilt(offsets(counts), choices, renamed)
        return self._replace(rows=rows, reward=reward, doubt=doubt, worth=worth)

    def keeping(self, kept: Mask) -> tuple["Problem", Indices]:
        """The same states with only some of the choices, and which those were."""
        counts = np.diff(offsets(kept)[self.rows.first_choice])
        choices = where(kept)
        return self.rebuilt(counts, choices, np.arange(self.n, dtype=np.int32), self.worth), choices

    def chosen(self, policy: Indices) -> Mask:
        mask = np.zeros(self.rows.n_choices, bool)
        mask[policy[policy >= 0]] = True
        return mask

    def floor(self) -> Any:
        """What a value near zero is measured against: where signs mix, the smallest payment that is no rounding."""
        payments = (self.reward, self.worth)
        if not min(part.min(initial=0) for part in payments) < 0 < max(part.max(initial=0) for part in payments):
            return self.number(NEGLIGIBLE)
        sizes = np.abs(np.concatenate(payments))
        sizes = sizes[sizes > 0]
        # The lower quartile stands for an ordinary payment, however many penalties there are.
        sample = sizes[:: len(sizes) // 1_000_000 | 1]
        ordinary = np.partition(sample, len(sample) // 4)[len(sample) // 4]
        return sizes[sizes > 64 * self.number(EPSILON) * ordinary].min()


def _negated(column: Reals) -> Reals:
    return -column if column.any() else column


class Answer(NamedTuple):
    """The optimum, and what the policy earns, are both within `error` of `values + residue`."""

    values: Reals
    residue: Reals  # what rounding cut from the values
    error: Reals
    policy: Indices  # a choice for each state

    def excess(self, tolerance: float, floor: Any) -> float:
        """How many times too wide the worst bound is."""
        worst = 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            for part in slices(len(self.error)):
                error, scale = self.error[part], np.maximum(np.abs(self.values[part]), floor)
                wide = slice(None) if error.min() > NEGLIGIBLE else error > NEGLIGIBLE
                worst = float(np.max(error[wide] / scale[wide], initial=worst))
        return math.inf if math.isnan(worst) else worst / tolerance

    def through(self, states: Indices | slice, choices: Indices) -> "Answer":
        """The answer for an outer problem, whose state i is `states[i]` here, and whose `choices[c]` is c."""
        policy = self.policy[states].copy()
        policy[policy >= 0] = choices[policy[policy >= 0]]
        residue = self.residue[states] if self.residue.any() else blank(len(policy), self.residue.dtype)
        return Answer(self.values[states], residue, self.error[states], policy)

    def negated(self) -> "Answer":
        return self._replace(values=0 - self.values, residue=_negated(self.residue))


class Demand(NamedTuple):
    tolerance: float
    floor: Any
    insist: bool = True  # whether to go beyond floats where they fall short

    def tighter(self, factor: float) -> "Demand":
        return self._replace(tolerance=self.tolerance / factor)

    def met_by(self, answer: Answer) -> bool:
        return answer.excess(self.tolerance, self.floor) <= 1


# A solver keeps its work, so that asking again for a tighter tolerance goes on from where it was.
Solver: TypeAlias = Callable[[Demand], Answer]


def sum_of(values: Reals, correction: Reals) -> tuple[Reals, Reals]:
    """The rounded sum and exactly what the rounding lost (Knuth's two-sum)."""
    total = values + correction
    part = total - values
    return total, (values - (total - part)) + (correction - part)
