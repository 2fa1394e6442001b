"""Sorts the cycles of an undiscounted problem into those that win without bound and those that cancel out."""

from typing import NamedTuple

import numpy as np

from mdpdsl.model.rows import Indices, Mask, Reals, run_reduce
from mdpdsl.solvers.bellman import shifted
from mdpdsl.solvers.gains import component_gains
from mdpdsl.solvers.graph import EndComponents, Graph
from mdpdsl.solvers.methods import Method
from mdpdsl.solvers.problem import EPSILON, Demand, Problem

_ROUNDING = 16 * EPSILON  # a mean this small beside the rewards that make it up is 0


class Cycles(NamedTuple):
    winning: Indices  # by state, a choice that keeps to a cycle with a mean above 0; or -1
    cancelling: EndComponents | None  # those whose rewards have mean 0
    level: Reals  # within those, what each state has still to collect, up to a constant


def only_components(components: EndComponents, graph: Graph, marked: Mask) -> EndComponents:
    """The components that hold a marked choice."""
    wanted = np.unique(components.number[graph.owner[marked & components.inside]])
    members = np.isin(components.number, wanted)
    number = np.where(members, np.searchsorted(wanted, components.number), -1).astype(np.int32)
    return EndComponents(number, components.inside & members[graph.owner])


def sorted_cycles(problem: Problem, graph: Graph) -> Cycles:
    """For a problem in which no end component is free of rewards."""
    pays, level = problem.reward > 0, problem.zeros(problem.n)
    winning = np.full(problem.n, -1, np.int32)
    if not pays.any():
        return Cycles(winning, None, level)
    every = only_components(graph.end_components(graph.everything()), graph, pays)
    if not every.total:
        return Cycles(winning, None, level)
    # A cycle that never loses wins, however rarely it pays. That needs no arithmetic.
    sure = graph.end_components(every.inside & (problem.reward >= 0)).inside
    paying = graph.first_of(sure & pays)
    winning = np.where(paying >= 0, paying, graph.attract(paying >= 0, sure).choice)
    undecided = ~np.isin(every.number, every.number[winning >= 0])
    mixed = only_components(every, graph, undecided[graph.owner])
    if not mixed.total:
        return Cycles(winning, None, level)
    demand = Demand(_ROUNDING, np.abs(problem.reward[mixed.inside & (problem.reward != 0)]).min(), insist=True)
    gains = component_gains(problem, mixed, demand, Method(), only_sign=True)
    members = mixed.number >= 0
    # What counts as rounding follows the rewards of the choices that make the best cycle, not those of penalties.
    noise = problem.zeros(mixed.total)
    if problem.epsilon:
        recurrent = graph.end_components(problem.chosen(gains.policy)).number >= 0
        np.maximum.at(noise, mixed.number[recurrent], _ROUNDING * np.abs(problem.reward[gains.policy[recurrent]]))
    sign = np.where(np.abs(gains.gain) <= gains.error + noise, 0, np.sign(gains.gain))[mixed.number]
    winning = np.where(members & (sign > 0), gains.policy, winning)
    even = members & (sign == 0)
    if not even.any():
        return Cycles(winning, None, level)
    left = shifted(problem, gains.relative)
    slack = (4 * (gains.error + noise))[mixed.number] + 16 * problem.epsilon * np.abs(gains.relative)
    best = run_reduce(np.maximum, np.where(mixed.inside, left.reward, -np.inf), problem.rows.first_choice, 0)
    tight = mixed.inside & even[graph.owner] & (left.reward + left.doubt >= (np.minimum(best, 0) - slack)[graph.owner])
    cancelling = graph.end_components(tight)
    return Cycles(
        winning, cancelling if cancelling.total else None, np.where(cancelling.number >= 0, gains.relative, 0)
    )
