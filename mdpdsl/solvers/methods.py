"""The textbook methods, by name. Each proposes values until it gives up, and the same certificate judges them."""

import math
from collections.abc import Callable

import numpy as np

from mdpdsl.model.rows import Reals
from mdpdsl.solvers.backup import Stage, backed_up
from mdpdsl.solvers.graph import Graph
from mdpdsl.solvers.iteration import Iteration

AUTO = "auto"
VALUE_ITERATION = "value-iteration"
POLICY_ITERATION = "policy-iteration"
MODIFIED_POLICY_ITERATION = "modified-policy-iteration"
LINEAR_PROGRAMMING = "linear-programming"

MOST_SWEEPS = 30_000
MOST_WORK = 50_000_000_000


class Method:
    """The method that was asked for, and what a reader should know of how it went."""

    def __init__(self, name: str = AUTO) -> None:
        self.name = name
        self.notes: list[str] = []

    def hand_over(self, reason: str) -> None:
        note = f"{self.name} {reason}, so `auto` took over"
        if self.name != AUTO and note not in self.notes:
            self.notes.append(note)


class Pace:
    """Tells, from how fast a figure falls, that it will not reach its goal in any reasonable number of sweeps."""

    def __init__(self, work_per_sweep: int) -> None:
        self._most = min(MOST_SWEEPS, MOST_WORK // max(work_per_sweep, 1))
        self._marked_at, self._marked = 256, math.inf

    def is_too_slow(self, sweeps: int, figure: float, goal: float) -> bool:
        if sweeps >= 2 * self._marked_at:
            rate = math.log(self._marked / figure) / (sweeps - self._marked_at) if figure > 0 else math.inf
            self._marked_at, self._marked = sweeps, figure
            if sweeps > self._most // 8 and rate * 4 * self._most < math.log(figure / max(goal, 1e-18)):
                return True
        return sweeps > self._most


class _Synchronous(Iteration):
    def _back_up(self) -> Stage:
        values, policy, floor, minimizer = self.estimate
        stage = backed_up(
            self.problem, minimizer, Stage(values, self.problem.zeros(self.problem.n), policy), loyal=True
        )
        with np.errstate(over="ignore"):
            moved = (np.abs(stage.values - values) - stage.error) / np.maximum(np.abs(stage.values), floor)
        self.change = min(max(float(moved.max()), 0.0), 1e300)
        return stage


class ValueIteration(_Synchronous):
    """Synchronous backups, from 0."""

    def _begin(self, enough: float) -> None:
        self._pace, self._goal, self.rounds = Pace(self.problem.rows.n_edges), enough, 1

    def _is_hopeless(self) -> bool:
        return self._pace.is_too_slow(self.rounds, self.change, self._goal)

    def _step(self, enough: float) -> bool:
        self._goal = enough
        self.estimate.values[:], _, self.estimate.policy[:] = self._back_up()
        return True


class ModifiedPolicyIteration(Iteration):
    """A greedy sweep, then a few sweeps of its policy."""

    def _begin(self, enough: float) -> None:
        self._pace, self._goal, self.rounds = Pace(self.problem.rows.n_edges // 2), enough, 1
        self._guess()

    def _is_hopeless(self) -> bool:
        return self._pace.is_too_slow(24 * self.rounds, self.change, self._goal)

    def _solved_outright(self, enough: float) -> None:
        return None


class PolicyIteration(_Synchronous):
    """Howard's: from each state's first action, solve for a policy's values, then switch wherever that gains."""

    def _begin(self, enough: float) -> None:
        graph = Graph(self.problem.rows)
        self.estimate.policy[:], self.rounds = graph.first_of(graph.everything()), 1
        self._make_proper()

    def _swept(self, enough: float) -> Reals:
        for _ in range(MOST_SWEEPS // 1000):
            before, self.change = self.estimate.values.copy(), 0.0
            self.estimate.values[:] = after = super()._swept(enough)
            if np.all(np.abs(after - before) <= enough * np.maximum(np.abs(after), self.estimate.floor)):
                break
        return after

    def _improve(self) -> None:
        self.estimate.policy[:] = self._back_up().policy


class LinearProgramming(_Synchronous):
    def run(self, enough: float, gives_up: Callable[[], bool] = lambda: False) -> bool:
        from mdpdsl.solvers.linear_programs import least_values

        values = least_values(self.problem)
        if values is not None:
            self.estimate.values[:] = values
            self.estimate.policy[:], self.change, self.rounds = self._back_up().policy, 0.0, 1
            self._make_proper()
        return values is not None


METHODS: dict[str, type[Iteration]] = {
    AUTO: Iteration,
    VALUE_ITERATION: ValueIteration,
    POLICY_ITERATION: PolicyIteration,
    MODIFIED_POLICY_ITERATION: ModifiedPolicyIteration,
    LINEAR_PROGRAMMING: LinearProgramming,
}
