"""Certified answers to a problem in sweep order: propose, try to prove, and go on until the proof is tight."""

import math
from functools import cached_property

import numpy as np

from mdpdsl import progress
from mdpdsl.model.rows import Indices, Reals
from mdpdsl.solvers import elimination
from mdpdsl.solvers.bellman import shifted
from mdpdsl.solvers.certificate import error_bound, ready_shape, solved_shape
from mdpdsl.solvers.chain import chain_of
from mdpdsl.solvers.fronts import Fronts
from mdpdsl.solvers.iteration import Iteration
from mdpdsl.solvers.marching import Marched
from mdpdsl.solvers.methods import AUTO, METHODS, Method
from mdpdsl.solvers.plateaus import plateau_error
from mdpdsl.solvers.precision import with_more_digits
from mdpdsl.solvers.problem import NEGLIGIBLE, NO_CHOICE, Answer, Demand, Problem, sum_of

CHANGE_PER_TOLERANCE = 0.01
_MOST_STEPS = 200_000_000  # past which their rounding would bound nothing
_SOME_WORK = 500_000_000
_HOPELESS_SHAPE = 1e4  # times too wide, past which a better shape is cheaper than better values


class TransientSolver:
    """For a problem with a discount, or in which every policy that never ends loses without bound."""

    def __init__(self, problem: Problem, blocks: Indices, method: Method, merges: bool = True) -> None:
        self._problem, self._blocks, self._method = problem, blocks, method
        self._iteration: Iteration | None = None
        self._base: Reals | None = None  # once floats run out of digits, the iteration corrects these values
        self._shape: Reals | None = None
        self._best: Answer | None = None
        self._enough = math.inf
        self._can_go_on = True
        self._merges = merges and problem.is_float

    def resume(self, marched: Marched) -> None:
        self._iteration = Iteration(self._problem, self._blocks, marched.estimate.floor)
        self._iteration.resume(marched)

    def __call__(self, demand: Demand) -> Answer:
        problem = self._problem
        if self._iteration is None:
            floor = np.full(problem.n, demand.floor if problem.epsilon else problem.number(1), problem.reward.dtype)
            self._iteration = METHODS[self._method.name if problem.is_float else AUTO](problem, self._blocks, floor)
        self._enough = min(self._enough, demand.tolerance * CHANGE_PER_TOLERANCE)
        # To tighten an answer that is good already is worth only so much work.
        is_extra = self._best is not None and not demand.insist
        most_work = 3 * self._iteration.effort.work + _SOME_WORK if is_extra else math.inf
        while self._best is None or (self._can_go_on and not demand.met_by(self._best)):
            self._advance(self._iteration, demand, most_work)
        self._best = with_more_digits(
            problem, demand, self._best, lambda fine, d: TransientSolver(fine, self._blocks, Method())(d)
        )
        return self._best

    def _advance(self, iteration: Iteration, demand: Demand, most_work: float) -> None:
        converged = iteration.run(self._enough, lambda: iteration.effort.work > most_work)
        is_named = type(iteration) is not Iteration
        if is_named and not converged:
            self._method.hand_over("cannot reach the tolerance in reasonable time")
            self._iteration = Iteration(self._problem, self._blocks, iteration.estimate.floor)
            return
        with progress.task("checking the bounds"), np.errstate(over="ignore", invalid="ignore"):
            answer = self._judged(iteration, demand)
        excess = answer.excess(demand.tolerance, demand.floor)
        before = math.inf if self._best is None else self._best.excess(demand.tolerance, demand.floor)
        if self._best is None or excess < before or (excess == before and self._base is None):
            self._best = answer
        if excess <= 1:
            return
        if converged and iteration.change > 0 and self._enough > 1e-40:
            self._enough = iteration.change / (2 * min(excess, 1e4))
        elif (
            self._base is None
            and (self._bounded_as_chain(demand) or (demand.insist and not is_named and iteration.turn_direct()))
        ) or (self._merges and demand.insist and self._bounded_by_merging(answer, demand)):
            return
        elif converged and self._base is None and self._problem.is_float:
            if demand.insist:
                self._method.hand_over("stops short of the tolerance")
            self._base = answer.values
            floor = np.maximum(np.abs(answer.values), demand.floor)
            self._iteration = iteration.successor(shifted(self._problem, answer.values), floor)
            self._enough, self._shape = min(self._enough, 1e-16), None
        else:
            self._can_go_on = False

    def _bounded_as_chain(self, demand: Demand) -> bool:
        answer = self._as_chain
        if answer is None or not demand.met_by(answer):
            return False
        self._best = answer
        return True

    @cached_property
    def _as_chain(self) -> Answer | None:
        """With no choice to make and payments of one sign, elimination bounds its own rounding."""
        problem = self._problem
        is_chain = problem.rows.n_choices == np.count_nonzero(~problem.ends)
        if not is_chain or not problem.is_float or problem.doubt.any() or problem.floor() > NEGLIGIBLE:
            return None
        policy = np.where(problem.ends, np.int32(NO_CHOICE), problem.rows.first_choice[:-1])
        chain = chain_of(problem, policy)
        values, steps = elimination.eliminate(chain, 4 * problem.rows.n_edges, 4 * problem.rows.n_edges + 10**7)
        if steps == elimination.TOO_COSTLY and (fronts := Fronts.of(chain)) and fronts.steps < _MOST_STEPS:
            found = fronts.values()
            values, steps = (values, steps) if found is None else (found, fronts.steps)
        # Underflow is harmless only beside values that are far above it.
        if steps < 0 or not np.all(np.abs(values[~problem.ends]) > 1e-80):
            return None
        error = np.where(problem.ends, 0, np.abs(values) * elimination.relative_error(chain, steps))
        return Answer(np.where(problem.ends, problem.worth, values), problem.zeros(problem.n), error, policy)

    def _bounded_by_merging(self, answer: Answer, demand: Demand) -> bool:
        assert self._best
        self._merges, inner = False, demand.tighter(4)._replace(insist=False)

        def solve(problem: Problem, blocks: Indices) -> Answer:
            return TransientSolver(problem, blocks, Method(), merges=False)(inner)

        for flatness in (demand.tolerance / 1e3, demand.tolerance / 1e5):
            error = plateau_error(self._problem, answer, flatness, solve)
            if error is None:
                return False
            answer = answer._replace(error=np.minimum(answer.error, error + np.abs(answer.residue)))
            self._best = min(answer, self._best, key=lambda found: found.excess(demand.tolerance, demand.floor))
            if demand.met_by(answer):
                return True
        return False

    def _judged(self, iteration: Iteration, demand: Demand) -> Answer:
        problem, (found, policy, *_) = iteration.problem, iteration.estimate
        values, residue = (found.copy(), problem.zeros(problem.n)) if self._base is None else sum_of(self._base, found)
        best = Answer(
            values,
            residue,
            np.where(problem.ends, 0, problem.number(math.inf) if problem.epsilon else math.inf),
            policy.copy(),
        )
        if problem.ends.all() or (not problem.epsilon and iteration.change == 0):
            return best._replace(error=problem.zeros(problem.n))
        if not problem.epsilon or np.any((policy < 0) & ~problem.ends):
            return best

        def attempt(shape: Reals | None) -> float:
            nonlocal best
            error = None if shape is None else error_bound(problem, found, policy, shape)
            if error is not None:
                best = best._replace(error=np.minimum(best.error, error))
            return best.excess(demand.tolerance, demand.floor)

        excess = attempt(ready_shape(self._problem, values, demand.floor) if self._shape is None else self._shape)
        # On a large chain that takes one solve, and a shape may take a dozen.
        is_costly = excess > 1 and iteration.is_direct and iteration.effort.work_of_fronts and self._base is None
        if is_costly and self._as_chain and demand.met_by(self._as_chain):
            return self._as_chain
        for is_rough in (True, False) if iteration.is_direct else (False,):
            if excess > (_HOPELESS_SHAPE if iteration.change > 0 else 1):
                self._shape = solved_shape(iteration, np.maximum(np.abs(values), demand.floor), is_rough)
                excess = attempt(self._shape)
        return best
