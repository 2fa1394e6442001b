"""A large total is first offered to two quick solvers. Each proves its own bounds, or steps aside."""

from collections.abc import Callable
from contextlib import suppress

from mdpdsl.solvers.descent import Descent
from mdpdsl.solvers.graph import Graph
from mdpdsl.solvers.methods import AUTO, Method
from mdpdsl.solvers.mixing import mixing_solver
from mdpdsl.solvers.problem import Answer, Demand, Problem, Solver
from mdpdsl.solvers.total import NoTotal, ending_solver, total_solver

FEWEST_EDGES = 20_000
_NEAR_ENOUGH = 10  # times too wide, for a refinement that need not succeed


class Shortcuts:
    """`endless` is what a run that never ends is worth: an infinity, or 0 for just what it collects."""

    def __init__(self, problem: Problem, method: Method, endless: float) -> None:
        self._problem, self._method, self._endless = problem, method, endless
        self._graph = Graph(problem.rows)
        self._quick: list[Callable[[Demand], Answer | None]] = []
        if problem.is_float and method.name == AUTO and problem.rows.n_edges >= FEWEST_EDGES:
            mixing = mixing_solver(problem)
            self._quick = [mixing, self._descended] if mixing else [self._descended]
        self._general: Solver | None = None

    def _solver(self, problem: Problem, graph: Graph | None = None) -> Solver:
        if self._endless:
            return ending_solver(problem, self._method, self._endless, graph)
        return total_solver(problem, self._method, graph=graph)

    def _descended(self, demand: Demand) -> Answer | None:
        with suppress(NoTotal):
            return Descent(self._problem, self._graph.all_components, demand, self._endless, self._solver).answer()
        return None

    def __call__(self, demand: Demand) -> Answer:
        while self._quick:
            answer = self._quick[0](demand)
            if answer and answer.excess(demand.tolerance, demand.floor) <= (1 if demand.insist else _NEAR_ENOUGH):
                return answer
            del self._quick[0], answer
        if self._general is None:
            self._general = self._solver(self._problem, self._graph)
        return self._general(demand)
