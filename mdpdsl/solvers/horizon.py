"""Finite horizons, by backward induction."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from mdpdsl import progress
from mdpdsl.diagnostics import SpecError
from mdpdsl.model.rows import Mask, Reals
from mdpdsl.solvers.backup import Stage, backed_up
from mdpdsl.solvers.precision import with_more_digits
from mdpdsl.solvers.problem import Answer, Demand, Problem

_WORK_BETWEEN_REPORTS = 50_000_000
_LONGEST, _WORK_TO_SETTLE = 1_000_000_000, 1_000_000_000
_MOST_WORK_WITH_MORE_DIGITS = 3_000_000


class Induction:
    """`problem.worth` holds what every state is worth when no step is left."""

    def __init__(self, problem: Problem, minimizer: Mask, horizon: int) -> None:
        self._problem, self._minimizer, self._horizon = problem, minimizer, horizon

    def stage(self, steps: int) -> Stage:
        """With so many steps left. Only the stage in hand is kept."""
        stage, done, stride = Stage.of(self._problem.worth), 0, 1
        while done < steps:
            stride = min(2 * stride, steps - done, _WORK_BETWEEN_REPORTS // (self._problem.rows.n_edges + 1) + 1)
            before = backed_up(self._problem, self._minimizer, stage, stride - 1)
            stage = self.next(before)
            done += stride
            progress.report(f"step {done:,} of {steps:,}")
            if np.array_equal(before.values, stage.values) and np.array_equal(before.error, stage.error):
                break
            if steps > _LONGEST and done * (self._problem.rows.n_edges + 10) > _WORK_TO_SETTLE:
                hint = "ask for the `average` reward, or use a discount"
                raise SpecError.of(
                    f"the values do not settle, and a horizon beyond {_LONGEST:,} is too long to step through",
                    help=hint,
                )
        return stage

    def next(self, stage: Stage) -> Stage:
        return backed_up(self._problem, self._minimizer, stage)

    def stages(self) -> Iterator[Stage]:
        """With 0 steps left, then 1, and so on up to the horizon."""
        stage = Stage.of(self._problem.worth)
        yield stage
        for _ in range(self._horizon):
            yield (stage := self.next(stage))

    @cached_property
    def following(self) -> Stage:
        """The stage after the first step."""
        return self.stage(max(self._horizon - 1, 0))

    def __call__(self, demand: Demand) -> Answer:
        answer = as_answer(self.next(self.following) if self._horizon else self.following)
        if self._horizon * self._problem.rows.n_edges > _MOST_WORK_WITH_MORE_DIGITS:
            return answer
        return with_more_digits(
            self._problem,
            demand,
            answer,
            lambda fine, asked: Induction(fine, self._minimizer, self._horizon)(asked),
        )


def as_answer(stage: Stage) -> Answer:
    residue: Reals = np.zeros_like(stage.values)
    return Answer(stage.values, residue, stage.error, stage.policy)
