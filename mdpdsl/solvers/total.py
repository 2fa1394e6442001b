"""Total reward. The graph settles all that it can, and leaves a problem in which every good policy ends."""

import math

import numpy as np

from mdpdsl.model.rows import Indices, Mask, Reals, where
from mdpdsl.solvers.bellman import shifted
from mdpdsl.solvers.cycles import Cycles, sorted_cycles
from mdpdsl.solvers.graph import Graph
from mdpdsl.solvers.methods import Method
from mdpdsl.solvers.ordering import sweep_order
from mdpdsl.solvers.problem import Answer, Demand, Problem, Solver, sum_of
from mdpdsl.solvers.quotient import collapsed
from mdpdsl.solvers.slabs import SolverInOrder

_TIE = 1e-12


class NoTotal(Exception):
    """The states of a cycle whose rewards cancel, or else one with a chance of both infinities."""

    def __init__(self, states: Indices, cancels: bool) -> None:
        self.states, self.cancels = states, cancels


def total_solver(problem: Problem, method: Method, may_stay: bool = True, graph: Graph | None = None) -> Solver:
    """`may_stay` says whether circling for ever without rewards counts as a way to earn 0."""
    graph = graph or Graph(problem.rows)
    if problem.leak > 0:
        return _finite(problem, graph, graph.everything(), method)
    free = graph.end_components(problem.reward == 0) if np.any(problem.reward == 0) else None
    if free is None or not free.total:
        return _without_free_cycles(problem, graph, method)
    quotient = collapsed(problem, graph, free, stay=(problem.zeros(free.total),) * 2 if may_stay else None)
    solver = _without_free_cycles(quotient.problem, Graph(quotient.problem.rows), method)
    return lambda demand: quotient.lifted(solver(demand))


def ending_solver(problem: Problem, method: Method, endless: float, graph: Graph | None = None) -> Solver:
    """For an undiscounted total that is `endless`, an infinity, under any policy that may never end."""
    graph = graph or Graph(problem.rows)
    if endless > 0:
        away, keeps = graph.avoiding(problem.ends, graph.everything(), safe=np.zeros(problem.n, bool))
        _, towards, infinite = graph.attract(away, graph.everything())
        policy = np.where(away, graph.first_of(keeps), towards)
        solver = _finite(problem, graph, ~infinite[graph.owner], method)
    else:
        able, safe = graph.surely(problem.ends)
        infinite, policy = ~able.reaches, problem.rows.first_choice[:-1]
        if not infinite.any():
            return total_solver(problem, method, False, graph)
        inner, choices = problem.keeping(safe & ~infinite[graph.owner])
        within = total_solver(inner, method, may_stay=False)

        def solver(demand: Demand) -> Answer:
            return within(demand).through(slice(None), choices)

    return _with_values(solver, infinite, endless, policy)


def _with_values(solver: Solver, states: Mask, values: Reals | float, policy: Indices) -> Solver:
    def solve(demand: Demand) -> Answer:
        answer = solver(demand)
        return answer._replace(
            values=np.where(states, values, answer.values), policy=np.where(states, policy, answer.policy)
        )

    return solve if states.any() else solver


def _without_free_cycles(problem: Problem, graph: Graph, method: Method) -> Solver:
    cycles = sorted_cycles(problem, graph)
    if cycles.cancelling is None:
        return _with_infinities(problem, graph, cycles.winning, problem.ends, method)
    return _without_cancelling_cycles(problem, graph, cycles, method)


def _without_cancelling_cycles(problem: Problem, graph: Graph, cycles: Cycles, method: Method) -> Solver:
    """Measured from their levels, such cycles pay nothing, so they collapse. But one may not stay in them."""
    assert cycles.cancelling
    number, level = cycles.cancelling.number, cycles.level
    levelled = shifted(problem, level)
    quotient = collapsed(levelled, graph, cycles.cancelling, stay=None)
    # The winning cycles lie in other end components, so their choices are all still there.
    inner_choice = np.full(problem.rows.n_choices + 1, -1, np.int32)
    inner_choice[quotient.choices] = np.arange(len(quotient.choices))
    winning, ends = np.append(inner_choice[cycles.winning], np.int32(-1)), np.append(problem.ends, True)
    solver = _with_infinities(quotient.problem, Graph(quotient.problem.rows), winning, ends, method)
    members = where(number >= 0)
    lowest = problem.zeros(cycles.cancelling.total) + level.max()
    np.minimum.at(lowest, number[members], level[members])

    def solve(demand: Demand) -> Answer:
        answer = quotient.lifted(solver(demand.tighter(1e6)._replace(insist=False)))
        # Staying keeps returning to a sum of level - lowest, and leaving is worth level + value.
        spare = answer.error[members] + (_TIE * np.abs(level).max() if problem.epsilon else 0)
        short = members[answer.values[members] + spare < -lowest[number[members]]]
        if len(short):
            raise NoTotal(where(number == number[short[0]]), cancels=True)
        finite = np.abs(answer.values) != math.inf
        values, residue = answer.values.copy(), answer.residue.copy()
        values[finite], cut = sum_of(answer.values[finite], level[finite])
        residue[finite] += cut
        return Answer(
            values,
            residue,
            answer.error + finite * 64 * problem.epsilon * np.abs(level).max(initial=0) * (level != 0),
            answer.policy,
        )

    return solve


def _with_infinities(problem: Problem, graph: Graph, winning: Indices, ends: Mask, method: Method) -> Solver:
    """A policy that does not end, and does not reach a winning cycle, loses without bound."""
    wins = winning >= 0
    able, safe = graph.surely(ends | wins)
    if able.reaches.all() and not wins.any():
        return _finite(problem, graph, safe, method, able.states)
    towards = graph.attract(wins, safe)
    undefined = graph.attract(wins, graph.everything()).reaches & ~towards.reaches
    if undefined.any():
        raise NoTotal(where(undefined)[:1], cancels=False)
    infinite = towards.reaches | ~able.reaches
    # Where a choice towards the winning cycles misses them, it lands in a state that plays on safely.
    policy = np.where(wins, winning, np.where(towards.reaches, towards.choice, graph.first_of(graph.everything())))
    solver = _finite(problem, graph, safe & ~infinite[graph.owner], method)
    return _with_values(solver, infinite, np.where(towards.reaches, math.inf, -math.inf), policy)


def _finite(
    problem: Problem, graph: Graph, allowed: Mask, method: Method, nearest_first: Indices | None = None
) -> Solver:
    """Settle the states that are worth exactly the most or the least that any can be, and solve for the rest."""
    ends, worth = ~graph.states_with(allowed), problem.worth
    policy = np.full(problem.n, -1, np.int32)
    free = allowed & (problem.reward == 0) & (problem.doubt == 0)
    if free.any():
        worth = worth.copy()
        most, least = (
            problem.reward + sign * problem.doubt if problem.doubt.any() else problem.reward for sign in (1, -1)
        )
        # With a discount, never ending is one more way to end, and is worth 0.
        finals = np.append(worth[ends], problem.zeros(1 if problem.leak > 0 else 0))
        top, bottom = finals.max(), finals.min()
        if not np.any(allowed & (most > 0)) and (top == 0 or not problem.leak):
            best, keeps = graph.avoiding(ends & (worth < top), free, safe=ends)
            worth[best], policy = top, graph.first_of(keeps)
        if not np.any(allowed & (least < 0)) and (bottom == 0 or not problem.leak):
            worst = ~graph.attract((ends & (worth > bottom)) | graph.states_with(allowed & ~free), allowed).reaches
            worth[worst], policy = bottom, np.where(worst, graph.first_of(allowed), policy)
    settled = policy >= 0
    if not settled.any():
        return SolverInOrder(sweep_order(problem, graph, allowed, problem.worth, nearest_first), method)
    solver = SolverInOrder(sweep_order(problem, graph, allowed & ~settled[graph.owner], worth), method)

    def solve(demand: Demand) -> Answer:
        answer = solver(demand)
        return answer._replace(policy=np.where(settled, policy, answer.policy))

    return solve
