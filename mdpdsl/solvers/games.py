"""Turn-based games, by strategy iteration.

With one player's strategy fixed, what is left is an MDP for the other. Fixing each in turn bounds the game's
value from both sides, whatever the strategies are and however they were found.
"""

import math

import numpy as np

from mdpdsl import progress
from mdpdsl.model.rows import Indices, Mask, run_reduce
from mdpdsl.solvers import bellman
from mdpdsl.solvers.graph import Graph
from mdpdsl.solvers.marching import march, windows_of
from mdpdsl.solvers.methods import Method
from mdpdsl.solvers.ordering import ordered
from mdpdsl.solvers.problem import NEGLIGIBLE, NO_CHOICE, Answer, Demand, Problem
from mdpdsl.solvers.total import total_solver

_OPENING_SWEEPS = 200
_MOST_ROUNDS = 1000


class GameSolver:
    def __init__(self, problem: Problem, minimizer: Mask, method: Method) -> None:
        self._problem, self._minimizer, self._method = problem, minimizer, method
        self._graph = Graph(problem.rows)
        self._policy = self._opening()

    def _opening(self) -> Indices:
        """Strategies from value iteration, which are often right already."""
        problem, graph = self._problem.in_floats(), self._graph
        first = graph.first_of(graph.everything())
        inner = ordered(problem, graph)
        estimate = bellman.Estimate(
            inner.problem.worth.copy(),
            np.full(problem.n, NO_CHOICE, np.int32),
            np.full(problem.n, NEGLIGIBLE),
            self._minimizer[inner.states],
        )
        windows = windows_of(inner.problem.rows, inner.blocks)
        for _ in range(3 if windows.settle_most() else _OPENING_SWEEPS):
            if march(inner.problem, estimate, windows, 1e-12, fresh=False)[0] <= 1e-12 and not windows.overlap():
                break
        policy = inner.lifted(Answer(estimate.values, estimate.values, estimate.values, estimate.policy)).policy
        return np.where(policy >= 0, policy, first)

    def __call__(self, demand: Demand) -> Answer:
        # Strategy iteration is sure to converge for the player who needs the game to get somewhere.
        needy = 1 if np.any(self._problem.reward > 0) or np.any(self._problem.worth > 0) else -1
        best = None
        for tightness, sign in ((8, needy), (8, -needy), (1e5, needy)):
            answer = self._led_by(sign, demand.tighter(tightness)._replace(insist=demand.insist and tightness < 10))
            if best is None or answer.excess(demand.tolerance, demand.floor) < best.excess(
                demand.tolerance, demand.floor
            ):
                best = answer
            if demand.met_by(best):
                break
        assert best
        return best

    def _led_by(self, sign: int, demand: Demand) -> Answer:
        """Improve one player's strategy against best replies until it holds, and then test the last reply."""
        leads, policy = self._minimizer == (sign < 0), self._policy
        for round_ in range(_MOST_ROUNDS):
            progress.report(f"strategy {round_ + 1:,}")
            reply = self._reply(policy, leads, -sign, demand)
            policy = self._improved(reply, leads, sign)
            if np.array_equal(policy, reply.policy):
                break
        self._policy = reply.policy
        counter = self._reply(reply.policy, ~leads, sign, demand)
        apart = reply.values != counter.values
        gap = self._problem.zeros(self._problem.n)
        gap[apart] = np.abs(counter.values[apart] - reply.values[apart])
        return reply._replace(
            error=np.maximum(reply.error, gap + counter.error + np.abs(counter.residue - reply.residue))
        )

    def _reply(self, policy: Indices, fixed: Mask, sign: int, demand: Demand) -> Answer:
        """The best that the player with this sign can do while the `fixed` states keep to the policy."""
        problem = self._problem
        left, choices = problem.keeping(problem.chosen(policy) | ~fixed[self._graph.owner])
        answer = total_solver(left if sign > 0 else left.negated(), self._method)(demand).through(slice(None), choices)
        return answer if sign > 0 else answer.negated()

    def _improved(self, reply: Answer, leads: Mask, sign: int) -> Indices:
        """Switch only where the bounds prove a gain."""
        problem, owner = self._problem, self._graph.owner
        doubt = reply.error + 4 * problem.epsilon * np.where(np.abs(reply.values) == math.inf, 0, np.abs(reply.values))
        with np.errstate(invalid="ignore"):
            sure = sign * problem.reward * (1 - 4 * problem.epsilon * np.sign(sign * problem.reward))
            sure = sure + problem.discount * problem.rows.means(sign * reply.values - doubt)
            sure = np.where(sure == sure, sure, -math.inf)
            best = run_reduce(np.maximum, sure, problem.rows.first_choice, -math.inf)
            gains = leads & (best > sign * reply.values + doubt)
        return np.where(gains, self._graph.first_of(sure == best[owner]), reply.policy)
