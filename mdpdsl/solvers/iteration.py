"""Policy iteration that evaluates each policy by whatever is cheapest for the model at hand.

Every choice between ways is made by the work spent, counted in edges, so a result never depends on timing.
"""

import math
from functools import cached_property

import numpy as np

from mdpdsl import progress
from mdpdsl.model.rows import Indices, Mask, Reals
from mdpdsl.solvers import bellman, elimination
from mdpdsl.solvers.bellman import Estimate
from mdpdsl.solvers.chain import Sweeper, chain_of
from mdpdsl.solvers.graph import Graph
from mdpdsl.solvers.problem import NO_CHOICE, OutOfReach, Problem

_ROUNDS, _SWEEPS_PER_ROUND = 3, 8
_CHEAP = 60_000  # steps of elimination that cost less than any other way
_LU_AFTER = 600_000_000  # work that makes importing SciPy and trying an ordering worth while
_PATIENCE = 20_000_000_000
_PATIENCE_SWEEPS = 20_000
_BEYOND_FLOATS = 5_000_000


class Iteration:
    """For a problem in sweep order, in which a policy that never ends loses without bound.

    `blocks` are the bounds of its strongly connected components. Each state has an edge to an earlier one,
    or else there is a discount.
    """

    def __init__(self, problem: Problem, blocks: Indices, floor: Reals, minimizer: Mask | None = None) -> None:
        self.problem, self.blocks = problem, blocks
        policy = np.full(problem.n, NO_CHOICE, np.int32)
        self.estimate = Estimate(
            problem.worth.copy(), policy, floor, np.zeros(problem.n, bool) if minimizer is None else minimizer
        )
        self.change = math.inf  # in the last sweep; 0 once floats can do no better
        self.work = 0
        self.rounds = 0
        self.is_direct = False  # whether the last policy was solved for outright
        self._in_blocks = problem.is_float and 2 * np.diff(blocks).max(initial=0) <= problem.n and problem.n > 200
        self._next_elimination = 0
        self._lu_work: float | None = None
        self._best_change, self._best_work = math.inf, 0

    def run(self, enough: float, most_work: float = math.inf) -> bool:
        """Go on until a sweep changes no value by more than `enough`, relatively. False if that is out of reach."""
        if self.rounds == 0:
            self._begin(enough)
        while self.change > enough:
            if self.work > most_work or self._is_hopeless() or not self._evaluate(enough):
                return False
            self._improve(enough)
            self.rounds += 1
            progress.report(f"round {self.rounds:,}, change {self.change:.0e}")
        return True

    def successor(self, problem: Problem, floor: Reals) -> "Iteration":
        """For other rewards on the same transitions. It begins from this policy, and knows what worked here."""
        other = Iteration(problem, self.blocks, floor)
        if self.is_direct or not self._in_blocks:
            other.estimate.policy[:], other.rounds = self.estimate.policy, 1
        other.work = other._best_work = self.work
        other._next_elimination, other._lu_work = self._next_elimination, self._lu_work
        return other

    def _begin(self, enough: float) -> None:
        problem = self.problem
        blocks = self.blocks if self._in_blocks else np.array([0, problem.n], np.int32)
        change, self.work = bellman.improve_blocks(
            problem, self.estimate, blocks, enough * 1e-3 if self._in_blocks else 1.0, True
        )
        self.change, self.rounds = change if self._in_blocks else math.inf, 1

    def _is_hopeless(self) -> bool:
        """Whether the change has not halved in a long time, and in three quarters of all the work."""
        if self.change < self._best_change / 2:
            self._best_change, self._best_work = self.change, self.work
        if self.is_direct:
            return self.rounds > 1000 + 10 * self.problem.n
        return self.work > max(
            4 * self._best_work,
            min(_PATIENCE, _PATIENCE_SWEEPS * 50 * self.problem.rows.n_edges),
            _PATIENCE_SWEEPS * self.problem.n,
        )

    def _improve(self, enough: float) -> None:
        before = self.estimate.policy.copy()
        if self._in_blocks and not self.is_direct:
            self.change, work = bellman.improve_blocks(self.problem, self.estimate, self.blocks, enough * 1e-3, False)
        else:
            self.change, work = bellman.improve(self.problem, self.estimate), self.problem.rows.n_edges
        self.work += work + 20_000
        if self.is_direct:
            # One more exact evaluation costs little, and leaves only rounding.
            self.change = max(self.change, 2 * enough, 1e-300) if np.any(before != self.estimate.policy) else 0.0

    def _evaluate(self, enough: float) -> bool:
        values = self._solved_outright()
        self.is_direct = values is not None
        if values is None:
            if not self.problem.is_float:
                return False
            values = self._swept(enough)
        if self.problem.is_float and not np.isfinite(values).all():
            return False
        np.copyto(self.estimate.values, values, where=self.estimate.policy >= 0)
        return True

    def _swept(self, enough: float) -> Reals:
        sweeper = Sweeper.of(self.problem, self.estimate.policy)
        values, sweeps = sweeper.converge(
            self.estimate.values,
            self.estimate.floor,
            max(enough / 4, min(self.change, 1) / 1000),
            _ROUNDS,
            _SWEEPS_PER_ROUND,
        )
        self.work += (sweeps + 4) * (sweeper.work + 5000)
        return values

    def _solved_outright(self) -> Reals | None:
        problem = self.problem
        size = problem.n + problem.rows.n_edges * problem.n // max(problem.rows.n_choices, 1)
        if self.work >= self._next_elimination or not problem.is_float:
            most = max(2 * size + _CHEAP, self.work // 8) if problem.is_float else _BEYOND_FLOATS
            for _ in range(2):
                values, steps = elimination.eliminate(chain_of(problem, self.estimate.policy), 2 * size + _CHEAP, most)
                if steps >= 0:
                    self.work += 3 * steps + 10 * size
                    return values
                if steps == elimination.TOO_COSTLY and not problem.is_float:
                    raise OutOfReach
                if steps == elimination.TOO_COSTLY or not self._make_proper():
                    break
            self._next_elimination = 4 * self.work + 200 * size
        if not problem.is_float or self.work < _LU_AFTER + 1000 * problem.n:
            return None
        from mdpdsl.solvers import sparse_lu

        if self._lu_work is None:
            self._lu_work = sparse_lu.estimated_work(chain_of(problem, self.estimate.policy))
        if self.work < self._lu_work:
            return None
        self._make_proper()
        solved = sparse_lu.solved(chain_of(problem, self.estimate.policy))
        self.work += int(self._lu_work)
        self._lu_work = math.inf if solved is None else self._lu_work
        return solved

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self.problem.rows)

    def _make_proper(self) -> bool:
        """Send the states that the policy never brings to an end towards those that it does. False if it has none."""
        if self.problem.leak > 0:
            return False
        graph, policy = self._graph, self.estimate.policy
        ending = graph.attract(self.problem.ends, self.problem.chosen(policy)).reaches
        policy[~ending] = graph.attract(ending, graph.everything()).choice[~ending]
        return not ending.all()
