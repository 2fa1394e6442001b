"""The value of a given policy, and how it compares with the best."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mdpdsl.model.mdp import MDP
from mdpdsl.model.rows import Indices, Mask, Reals, run_numbers, run_sums, where
from mdpdsl.solvers.backup import Stage, backed_up
from mdpdsl.solvers.graph import Graph
from mdpdsl.solvers.horizon import Induction, as_answer
from mdpdsl.solvers.induced import induced
from mdpdsl.solvers.methods import Method
from mdpdsl.solvers.posing import Posed
from mdpdsl.solvers.problem import Answer, Demand, Problem
from mdpdsl.solvers.solution import Origin, Solution
from mdpdsl.solvers.solving import answered, solve
from mdpdsl.solvers.visits import visits_ever, visits_within


class Mistake(NamedTuple):
    state: str
    action: str  # the likeliest of the policy's actions that are not among the best
    best: list[str]
    regret: Any  # what the policy's one step here gives up, if all later steps are optimal
    visits: float


class _Following(Induction):
    """Backward induction under a policy that may differ from step to step."""

    def __init__(self, mdp: MDP, schedule: list[Reals], free: Mask) -> None:
        self._mdp, self._schedule, self._free = mdp, schedule, free
        posed = self.posed(1)
        super().__init__(posed.problem, posed.minimizer, len(schedule))

    def posed(self, steps_left: int) -> Posed:
        return Posed(induced(self._mdp, self._schedule[steps_left - 1], self._free).mdp)

    def stages(self) -> Iterator[Stage]:
        stage = Stage.of(self._problem.worth)
        yield stage
        for left in range(1, len(self._schedule) + 1):
            yield (stage := backed_up(self.posed(left).problem, self._minimizer, stage))

    @cached_property
    def following(self) -> Stage:
        return next(stage for left, stage in enumerate(self.stages()) if left == len(self._schedule) - 1)

    def __call__(self, demand: Demand) -> Answer:
        return as_answer(backed_up(self.posed(len(self._schedule)).problem, self._minimizer, self.following))


class Evaluation(Solution):
    """A Solution whose values and Q-values are those of a given policy. `best` is judged by those Q-values.

    `policy` holds the likeliest action of each state, and `probabilities` those of all choices.
    """

    def __init__(self, mdp: MDP, policy: Reals | list[Reals], free: Mask, method: str, tolerance: float) -> None:
        """A list is a schedule, from 1 step left upwards. In the `free` states the opponent does its best."""
        self.probabilities: Reals = policy[-1] if isinstance(policy, list) else policy
        self._following = _Following(mdp, policy, free) if isinstance(policy, list) else None
        self._free = free
        chain, choices = induced(mdp, self.probabilities, free)
        posed, chosen = Posed(chain), Method(method)
        super().__init__(posed, *answered(posed, chosen, tolerance, self._following), chosen, Origin(mdp, choices))

    @cached_property
    def optimum(self) -> Solution:
        return solve(self.mdp, self.method, self.tolerance)

    @cached_property
    def losses(self) -> Reals:
        """By how much the policy falls short of the optimum in each state; 0 where the bounds overlap."""
        return self._shortfall(self.values, self.bounds, self.optimum.values, self.optimum.bounds)

    @property
    def loss(self) -> Any:
        """The same for the start value."""
        ends = [
            (np.array([side.start_value], self.values.dtype), np.array([side.start_bounds]))
            for side in (self, self.optimum)
        ]
        return self._shortfall(*ends[0], *ends[1]).item(0)

    def _shortfall(self, values: Reals, bounds: Reals, best: Reals, best_bounds: Reals) -> Reals:
        apart = (bounds[:, 1] < best_bounds[:, 0]) | (bounds[:, 0] > best_bounds[:, 1])
        gap = np.zeros_like(values)
        gap[apart] = self.mdp.objective.sign * (best[apart] - values[apart])
        return gap

    @cached_property
    def visits(self) -> Reals:
        """The expected visits to each state from the start. With a discount, later visits count for less."""
        if self.mdp.horizon is None:
            return visits_ever(_followed(self._posed.problem, self._raw.policy), self.mdp.start)
        assert isinstance(self._solver, Induction)
        return visits_within(self._chains(self._solver, self.mdp.horizon), self.mdp.start)

    def _chains(self, induction: Induction, horizon: int) -> Iterator[Problem]:
        replies = [stage.policy for stage in induction.stages()] if self._free.any() else None
        for left in range(horizon, 0, -1):
            problem = (self._following.posed(left) if self._following else self._posed).problem
            yield _followed(problem, replies[left]) if replies else problem

    def mistakes(self, most: int | None = None) -> list[Mistake]:
        """The states where the policy may take an action that is not among the best, the costliest first.

        A state whose action ties with the best, but only ever leads round in a circle, counts too.
        """
        mdp = self.mdp
        states = where(~mdp.terminal & (self.losses != 0) & ~mdp.opponent_states)
        first, choices, q, is_best = self.optimum.ranking(states)
        owner, chance = run_numbers(first), self.probabilities[choices]
        astray = ~is_best & (chance > 0)
        gaps = np.zeros(len(choices))
        with np.errstate(invalid="ignore"):
            gaps[astray] = np.abs(self.optimum.values[states][owner][astray] - q[astray]) * chance[astray]
            regret, visits = run_sums(gaps, first), self.visits[states]
            cost = np.where((visits > 0) & (regret > 0), visits * regret, 0)
        wrong = run_sums(astray.astype(np.int32), first) > 0
        if mdp.objective.discount == 1 and mdp.horizon is None:
            circling = Graph(mdp.rows).end_components(self.probabilities > 0).number[states] >= 0
            wrong |= circling & (self.probabilities[self.optimum.choices[states]] == 0)
        found = []
        for i in where(wrong)[np.lexsort((-regret[wrong], -cost[wrong]))][:most]:
            run = slice(first[i], first[i + 1])
            action = choices[run][np.argmax(chance[run] + astray[run])]
            best = choices[run][is_best[run]] if astray[run].any() else self.optimum.choices[states[i : i + 1]]
            names = [mdp.action_name(choice) for choice in best]
            found.append(
                Mistake(mdp.states[states[i]], mdp.action_name(action), names, float(regret[i]), float(visits[i]))
            )
        return found

    def steps(self) -> Iterator[tuple[int, Reals, Indices]]:
        for left, values, policy in super().steps():
            if self._following:
                taken = self._following.posed(left).mdp
                policy = np.where(
                    self._free | taken.terminal,
                    policy,
                    np.append(taken.choice_action, -1)[taken.rows.first_choice[:-1]],
                )
            yield left, values, policy


def _followed(problem: Problem, policy: Indices) -> Problem:
    return problem.keeping(problem.chosen(policy))[0]
