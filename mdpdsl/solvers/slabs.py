"""A problem is solved on a copy in sweep order. A large one is first marched through, a slab of that copy at a time.

Where that one march is enough, the model is never in memory twice.
"""

from itertools import pairwise

import numpy as np

from mdpdsl.model.rows import Indices, inverse, offsets, run_members
from mdpdsl.solvers.bellman import Estimate
from mdpdsl.solvers.certificate import error_bound, ready_shape
from mdpdsl.solvers.marching import FINER, Marched, Tally, Windows, march_on, windows_of
from mdpdsl.solvers.methods import AUTO, Method
from mdpdsl.solvers.ordering import Order, Ordered
from mdpdsl.solvers.problem import NO_CHOICE, Answer, Demand, Problem
from mdpdsl.solvers.transient import CHANGE_PER_TOLERANCE, TransientSolver

FEWEST_EDGES = 2_000_000
_SLABS = 16


class SolverInOrder:
    """A TransientSolver for a problem that is not in sweep order."""

    def __init__(self, order: Order, method: Method) -> None:
        self._state: Order | tuple[Ordered, TransientSolver] = order
        self._method = method
        self._marched: Marched | None = None

    def __call__(self, demand: Demand) -> Answer:
        if isinstance(self._state, Order):
            answer = self._by_slabs(self._state, demand)
            if answer and demand.met_by(answer):
                return answer
            del answer
            inner = self._state.copied()
            self._state = inner, TransientSolver(inner.problem, inner.blocks, self._method)
            if self._marched:
                self._state[1].resume(self._marched)
        inner, solver = self._state
        return inner.lifted(solver(demand))

    def _by_slabs(self, order: Order, demand: Demand) -> Answer | None:
        problem = order.problem
        is_large = problem.is_float and problem.rows.n_edges >= FEWEST_EDGES and self._method.name == AUTO
        if self._marched or not is_large or order.allowed is not None or order.is_identity:
            return None
        windows = windows_of(problem.rows, order.blocks, order.states)
        if not windows.settle_most():
            return None
        slabs = _Slabs(order)
        self._marched = marched = slabs.marched(windows, demand)
        return slabs.judged(marched.estimate, demand) if marched.change <= marched.enough else None


class _Slabs:
    def __init__(self, order: Order) -> None:
        self._problem, self._states, self._place = order.problem, order.states, inverse(order.states)
        self._first_choice = offsets(np.diff(order.problem.rows.first_choice)[order.states])

    def _slab(self, low: int, high: int) -> Problem:
        """The copy with the choices of these states alone."""
        choices, first = run_members(self._problem.rows.first_choice, self._states[low:high])
        counts = np.zeros(self._problem.n, np.int32)
        counts[low:high] = np.diff(first)
        return self._problem.rebuilt(counts, choices, self._place, self._problem.worth[:0])

    def marched(self, windows: Windows, demand: Demand) -> Marched:
        problem, tally, enough = self._problem, Tally.new(), demand.tolerance * CHANGE_PER_TOLERANCE
        estimate = Estimate.of(problem._replace(worth=problem.worth[self._states]), demand.floor)
        cuts = np.searchsorted(windows.first, np.linspace(0, problem.n, _SLABS + 1)).tolist()
        for begin, end in pairwise(sorted(set(cuts))):
            low, high = windows.first[begin], windows.reach[end - 1]
            # Within a slab, choices count from its first.
            _shift(estimate.policy[low:high], -self._first_choice[low])
            march_on(self._slab(low, high), estimate, windows, range(begin, end), enough * FINER, True, tally)
            _shift(estimate.policy[low:high], self._first_choice[low])
        return Marched(estimate, windows, enough, float(tally.change[0]), int(tally.visited[0]))

    def judged(self, estimate: Estimate, demand: Demand) -> Answer | None:
        problem, place = self._problem, self._place
        values, policy = estimate.values[place], estimate.policy[place]
        if np.any((policy < 0) & ~problem.ends):
            return None
        _shift(policy, problem.rows.first_choice[:-1] - self._first_choice[place])
        error = error_bound(problem, values, policy, ready_shape(problem, values, demand.floor))
        return None if error is None else Answer(values, problem.zeros(problem.n), error, policy)


def _shift(policy: Indices, by: Indices | np.int32) -> None:
    np.add(policy, by, out=policy, where=policy != NO_CHOICE)
