"""Average reward: each end component's gain, then the best component to settle in, as a total."""

import numpy as np

from mdpdsl.model.rows import Indices, Mask, Reals
from mdpdsl.solvers.bellman import shifted
from mdpdsl.solvers.cycles import only_components
from mdpdsl.solvers.gains import Gains, component_gains
from mdpdsl.solvers.graph import EndComponents, Graph
from mdpdsl.solvers.methods import Method
from mdpdsl.solvers.problem import NEGLIGIBLE, Answer, Demand, Problem, Solver
from mdpdsl.solvers.quotient import collapsed
from mdpdsl.solvers.total import NoTotal, total_solver

_TIE = 1e-11


def average_solver(problem: Problem, method: Method) -> Solver:
    problem = problem._replace(worth=problem.zeros(problem.n))
    graph = Graph(problem.rows)
    components = graph.end_components(graph.everything())

    def solve(demand: Demand) -> Answer:
        answer, gains = _gains(problem, graph, components, demand, method)
        better = _collecting_most(problem, graph, components, answer, gains, demand)
        if np.array_equal(better, answer.policy):
            return answer
        chain, _ = problem.keeping(problem.chosen(better))
        graph_of_chain = Graph(chain.rows)
        earned, _ = _gains(
            chain,
            graph_of_chain,
            graph_of_chain.end_components(graph_of_chain.everything()),
            demand.tighter(4),
            Method(),
        )
        changed = answer._replace(
            error=np.maximum(answer.error, answer.values - earned.values + earned.error), policy=better
        )
        return changed if demand.met_by(changed) else answer

    return solve


def _gains(
    problem: Problem, graph: Graph, components: EndComponents, demand: Demand, method: Method
) -> tuple[Answer, Gains]:
    gains = _within(problem, graph, components, demand.tighter(8), method)
    quotient = collapsed(
        problem.paying(problem.zeros(problem.rows.n_choices)), graph, components, (gains.gain, gains.error)
    )
    return quotient.lifted(total_solver(quotient.problem, method)(demand), gains.policy), gains


def _within(problem: Problem, graph: Graph, components: EndComponents, demand: Demand, method: Method) -> Gains:
    """A component that never pays more than 0, and can go on paying 0, has gain 0 exactly."""
    number, inside = components
    total, members = components.total, number >= 0
    paying = np.isin(number, number[graph.owner[inside & (problem.reward > 0)]])
    free = graph.end_components(inside & (problem.reward == 0) & ~paying[graph.owner])
    idle = graph.attract(free.number >= 0, inside)
    policy = np.where(free.number >= 0, graph.first_of(free.inside), idle.choice)
    gains = Gains(problem.zeros(total), problem.zeros(total), problem.zeros(problem.n), policy)
    rest = only_components(components, graph, (members & ~idle.reaches)[graph.owner])
    if not rest.total:
        return gains
    found, solved = component_gains(problem, rest, demand, method), rest.number >= 0
    gains.gain[number[solved]], gains.error[number[solved]] = (
        found.gain[rest.number[solved]],
        found.error[rest.number[solved]],
    )
    return gains._replace(relative=found.relative, policy=np.where(solved, found.policy, policy))


def keeps_gain(problem: Problem, answer: Answer, owner: Indices) -> Mask:
    """The choices that lose nothing of the long-run mean, as far as the answer can tell."""
    left = shifted(problem.paying(problem.zeros(problem.rows.n_choices)), answer.values)
    spare = problem.rows.means(answer.error) + answer.error[owner]
    return np.asarray(left.reward + left.doubt + spare >= 0)


def _collecting_most(
    problem: Problem, graph: Graph, components: EndComponents, answer: Answer, gains: Gains, demand: Demand
) -> Indices:
    """Among the ways to a best component, one that collects the most on the way."""
    number = components.number
    settles = number >= 0
    settles[settles] = (gains.gain + gains.error)[number[settles]] >= (answer.values - answer.error)[settles]
    policy = np.where(settles, gains.policy, answer.policy)
    open_choices = keeps_gain(problem, answer, graph.owner) & ~settles[graph.owner]
    if not np.any(open_choices & ~problem.chosen(policy)):
        return policy
    journey = problem.paying(
        problem.reward - answer.values[graph.owner], bias_of(problem, policy, answer.values, demand)
    )
    inner, choices = journey.keeping(open_choices | (problem.chosen(policy) & ~settles[graph.owner]))
    try:
        best = total_solver(inner, Method())(Demand(demand.tolerance, inner.floor(), insist=False)).through(
            slice(None), choices
        )
    except NoTotal:
        return policy
    return np.where(settles, policy, best.policy)


def bias_of(problem: Problem, policy: Indices, gain: Reals, demand: Demand) -> Reals:
    """What the policy collects beyond its gain, in all. Its long-run mean is 0."""
    chain, _ = problem._replace(worth=problem.zeros(problem.n)).keeping(problem.chosen(policy))
    graph = Graph(chain.rows)
    classes = graph.end_components(graph.everything())
    recurrent, bias = classes.number >= 0, problem.zeros(problem.n)
    if classes.total:
        fine = Demand(
            min(demand.tolerance, _TIE),
            max(np.abs(chain.reward).max(), problem.number(NEGLIGIBLE)),
            insist=False,
        )
        h = component_gains(chain, classes, fine, Method()).relative
        fine = fine._replace(floor=max(np.abs(h).max(), fine.floor))
        bias = np.where(
            recurrent,
            h - component_gains(chain.paying(h[graph.owner]), classes, fine, Method()).gain[classes.number],
            0,
        )
    passing, _ = chain.paying(chain.reward - gain[graph.owner], bias).keeping(~classes.inside)
    return total_solver(passing, Method())(Demand(demand.tolerance, passing.floor(), insist=False)).values
