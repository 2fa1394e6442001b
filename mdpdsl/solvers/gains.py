"""The best long-run mean reward within each end component.

For any h, the gain lies between the least residual of a policy's choices and the largest residual of all.
The work is in finding an h that brings those together.
"""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdpdsl import progress
from mdpdsl.model.rows import Indices, Mask, Reals, offsets, run_members, run_reduce, where
from mdpdsl.solvers.backup import Stage, backed_up
from mdpdsl.solvers.bellman import shifted
from mdpdsl.solvers.graph import EndComponents, Graph
from mdpdsl.solvers.iteration import Effort, Iteration
from mdpdsl.solvers.methods import AUTO, LINEAR_PROGRAMMING, VALUE_ITERATION, Method, Pace
from mdpdsl.solvers.ordering import ordered
from mdpdsl.solvers.precision import with_more_digits
from mdpdsl.solvers.problem import NEGLIGIBLE, Answer, Demand, Problem

_SMALL = 2000  # edges, below which policy iteration is at once the fastest way
_TRIAL_SWEEPS = 20
_MOST_ROUNDS = 2000


class Gains(NamedTuple):
    gain: Reals  # this and its error by component
    error: Reals
    relative: Reals  # h, by state; 0 outside the components
    policy: Indices


def component_gains(
    problem: Problem, components: EndComponents, demand: Demand, method: Method, only_sign: bool = False
) -> Gains:
    """With `only_sign`, a gain is left as soon as it is known not to be 0."""
    number, inside = components
    members = where(number >= 0)
    members = members[np.argsort(number[members], kind="stable")]
    renamed = np.zeros(problem.n, np.int32)
    renamed[members] = np.arange(len(members))
    choices, first = run_members(problem.rows.first_choice, members)
    counts = np.diff(offsets(inside[choices])[first])
    choices = choices[inside[choices]]
    closed = problem.rebuilt(counts, choices, renamed, problem.zeros(len(members)))
    component = number[members]
    relative = problem.zeros(problem.n)

    def solve(version: Problem, asked: Demand) -> Answer:
        search = _Search(version, component, asked, only_sign)
        answer = search.run(method if version is closed else Method())
        if version is closed or asked.met_by(answer):
            relative[members] = search.h
        return answer

    answer = solve(closed, demand)
    if not only_sign or not np.all(_is_signed(answer) | (answer.error <= demand.tolerance * demand.floor)):
        answer = with_more_digits(closed, demand, answer, solve)
    policy = np.full(problem.n, -1, np.int32)
    policy[members] = choices[answer.policy]
    return Gains(answer.values, answer.error + np.abs(answer.residue), relative, policy)


def _is_signed(answer: Answer) -> Mask:
    return np.asarray(np.abs(answer.values) > answer.error + answer.error / 1000)


class _Search:
    """On a problem that is nothing but end components, one after another."""

    def __init__(self, problem: Problem, component: Indices, demand: Demand, only_sign: bool) -> None:
        self._problem, self._component, self._demand, self._only_sign = problem, component, demand, only_sign
        self._first = offsets(np.bincount(component))
        self._graph = Graph(problem.rows)
        self._policy = self._graph.first_of(self._graph.everything())
        self._base, self._step = (
            problem.zeros(problem.n),
            problem.zeros(problem.n),
        )  # h, as two terms for its digits
        self._effort = Effort()
        self._measure()

    @property
    def h(self) -> Reals:
        return np.asarray(self._base + self._step)

    def _per_component(self, pick: np.ufunc, by_state: Reals) -> Reals:
        return np.asarray(pick.reduceat(by_state, self._first[:-1]))

    def _measure(self) -> None:
        """Take the residuals against h, switch to better choices, and bound the gains."""
        left, owner, first_choice = (
            shifted(self._problem, self._step),
            self._graph.owner,
            self._problem.rows.first_choice,
        )
        low, high = left.reward - left.doubt, left.reward + left.doubt
        surest = run_reduce(np.maximum, low, first_choice, 0)
        self._switched = surest > high[self._policy]
        if self._problem.epsilon:
            # h itself is rounded, and that must not pass for a gain.
            noise = 8 * self._problem.epsilon * np.abs(self._step)
            self._switched &= surest - noise > high[self._policy]
        self._policy = np.where(self._switched, self._graph.first_of(low == surest[owner]), self._policy)
        least = self._per_component(np.minimum, low[self._policy])
        most = self._per_component(np.maximum, run_reduce(np.maximum, high, first_choice, 0))
        gain = (least + most) / 2
        error = (most - least) / 2 + self._problem.epsilon * np.abs(gain)
        self._answer = Answer(gain, self._problem.zeros(len(gain)), error, self._policy.copy())

    def _excess(self) -> float:
        answer = self._answer
        if self._only_sign:
            answer = answer._replace(error=np.where(_is_signed(answer), 0, answer.error))
        if not self._problem.epsilon:
            return np.inf if answer.error.any() else 0.0
        return answer.excess(self._demand.tolerance, self._demand.floor)

    def run(self, method: Method) -> Answer:
        problem = self._problem
        if problem.is_float and method.name == LINEAR_PROGRAMMING:
            self._linear_program()
        elif problem.is_float and method.name == VALUE_ITERATION:
            pace = Pace(4 * problem.rows.n_edges)
            self._relative_value_iteration(lambda sweeps, _: pace.is_too_slow(sweeps, self._excess(), 1))
        elif problem.is_float and method.name == AUTO and problem.rows.n_edges > _SMALL:
            self._relative_value_iteration(lambda _, shrunk: shrunk > 0.1)
            self._vanishing_discount()
        if method.name in (LINEAR_PROGRAMMING, VALUE_ITERATION) and self._excess() > 1:
            method.hand_over("cannot reach the tolerance in reasonable time")
        self._policy_iteration()
        if self._excess() > 1 and problem.is_float:
            self._problem, self._base, self._step = (
                shifted(problem, self._step),
                self._step,
                problem.zeros(problem.n),
            )
            self._policy_iteration()
        return self._answer

    def _linear_program(self) -> None:
        from mdpdsl.solvers.linear_programs import relative_values

        h = relative_values(self._problem, self._component)
        if h is not None:
            self._move_to(h)
            # The program leaves h open in the states that its policy never visits, so the policy is solved for.
            self._policy_iteration()

    def _relative_value_iteration(self, is_too_slow: Callable[[int, float], bool]) -> None:
        sweeps, shrunk = 0, 0.0
        while self._excess() > 1 and not is_too_slow(sweeps, shrunk):
            before = self._answer.error.max()
            self._sweep(_TRIAL_SWEEPS)
            sweeps, shrunk = sweeps + _TRIAL_SWEEPS, self._answer.error.max() / before
            progress.report(f"sweep {sweeps:,}")

    def _sweep(self, times: int) -> None:
        problem, nobody = self._problem, np.zeros(self._problem.n, bool)
        stage, gain = Stage.of(self._step), self._answer.values[self._component]
        for _ in range(times):
            # Going only part of the way makes a periodic model settle.
            stage.values[:] += 0.75 * (backed_up(problem, nobody, stage).values - gain - stage.values)
        self._move_to(stage.values)

    def _vanishing_discount(self) -> None:
        """Correct h by the discounted values of its residuals, with a discount that nears 1 while that gains little.

        The residuals then differ by only the leak times the correction, and all that speeds a discounted solve helps.
        """
        leak = 1e-2
        while self._excess() > 1 and leak > 1e-14:
            spread, left = self._answer.error[self._component], shifted(self._problem, self._step)
            excess = left.reward - self._answer.values[self._component][self._graph.owner]
            problem = left.paying(excess)._replace(discount=1 - leak, leak=leak)
            iteration = Iteration(problem, self._first, spread / leak + NEGLIGIBLE, self._effort)
            iteration.begin_with(self._policy)
            if not iteration.run(leak / 30):
                return
            self._move_to(self._step + iteration.estimate.values)
            leak /= 1 if self._answer.error.max() < spread.max() / 8 else 10

    def _move_to(self, h: Reals) -> None:
        self._step = h - h[self._first[:-1]][self._component]
        self._measure()

    def _policy_iteration(self) -> None:
        idle, tried = 0, set()
        for round_ in range(_MOST_ROUNDS + self._problem.n):
            if self._excess() <= 1 or idle == 4 or not self._evaluate():
                return
            self._measure()
            # Rounding can bring a policy back, which a true gain never does.
            fingerprint = zlib.crc32(self._policy.data)
            idle += fingerprint in tried
            tried.add(fingerprint)
            progress.report(f"round {round_ + 1:,}")

    def _references(self) -> Indices:
        """Leave the policy one recurrent class in each component, and return a much visited state of each."""
        graph, policy, n = self._graph, self._policy, self._problem.n
        chosen = self._problem.chosen(policy)
        classes = graph.components(chosen).number
        recurrent = ~np.isin(classes, classes[graph.owner[chosen & graph.leaving(classes)]])
        edges, first = run_members(graph.rows.first_edge, policy)
        chance, target, source = (
            graph.rows.probability[edges].astype(float),
            graph.rows.target[edges],
            np.repeat(np.arange(n), np.diff(first)),
        )
        visits = recurrent * 1.0
        for _ in range(30):
            visits = 0.25 * visits + 0.75 * np.bincount(target, chance * visits[source], n)
        # A class that holds a switch gains on the one before.
        is_new = np.isin(classes, classes[self._switched & recurrent])
        references = np.lexsort((visits, is_new, recurrent, self._component))[self._first[1:] - 1].astype(np.int32)
        goal = np.zeros(n, bool)
        goal[references] = True
        arrives = graph.attract(np.isin(classes, classes[references]), chosen).reaches
        strays = graph.attract(~arrives, chosen).reaches
        policy[strays] = graph.attract(~strays, graph.everything()).choice[strays]
        return references

    def _evaluate(self) -> bool:
        """Correct h, from the reward and the time until the policy returns to each reference state."""
        problem, references = self._problem, self._references()
        n, k = problem.n, len(references)
        residual = shifted(problem, self._step).reward[self._policy]
        residual = residual - residual[references][self._component]
        renamed = np.arange(n, dtype=np.int32)
        renamed[references] = n + np.arange(k)
        counts = np.concatenate([np.ones(n, np.int32), np.zeros(k, np.int32)])
        tour = problem.rebuilt(counts, self._policy, renamed, problem.zeros(n + k))
        graph = Graph(tour.rows)
        chain = ordered(tour, graph)
        totals = []
        for reward in (problem.zeros(n) + problem.number(1), residual):
            scale = np.abs(reward).max()
            paying, floor = (
                chain.problem.paying(reward[chain.choices]),
                problem.zeros(n + k) + (scale if scale else 1),
            )
            iteration = Iteration(paying, chain.blocks, floor, self._effort)
            if not iteration.run(1e-11):
                return False
            totals.append(problem.zeros(n + k))
            totals[-1][chain.states] = iteration.estimate.values
        time, earned = totals[0][:n], totals[1][:n]
        self._step = self._step + earned - (earned[references] / time[references])[self._component] * time
        self._step = self._step - self._step[references][self._component]
        return True
