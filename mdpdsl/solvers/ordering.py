"""Puts the states of a problem in the order in which sweeps converge fastest."""

from typing import NamedTuple

import numpy as np

from mdpdsl.model.rows import Indices, Mask, Reals, inverse, offsets, run_members, where
from mdpdsl.solvers.graph import Graph
from mdpdsl.solvers.problem import Answer, Problem


class Ordered(NamedTuple):
    problem: Problem
    blocks: Indices  # the bounds of its strongly connected components
    states: Indices  # the old number of each state
    choices: Indices  # and of each choice

    def lifted(self, answer: Answer) -> Answer:
        return answer.through(inverse(self.states), self.choices)


def ordered(
    problem: Problem, graph: Graph, allowed: Mask, worth: Reals, nearest_first: Indices | None = None
) -> Ordered:
    """A component comes after those that it leads to, and within it the states nearest to an end come first.

    Only the allowed choices are kept. A state that is left with none is worth its `worth`.
    """
    if nearest_first is None:
        nearest_first = graph.attract(~graph.states_with(allowed), allowed).states
    endless = np.ones(problem.n, bool)
    endless[nearest_first] = False
    states = np.concatenate([nearest_first, where(endless)])
    component = graph.components(allowed).number
    states = states[np.argsort(component[states], kind="stable")]
    blocks = offsets(np.bincount(component))
    if allowed.all() and np.all(states[1:] > states[:-1]):
        return Ordered(problem._replace(worth=worth), blocks, states, np.arange(len(allowed), dtype=np.int32))
    choices, first = run_members(problem.rows.first_choice, states)
    if not allowed.all():
        kept = allowed[choices]
        choices, first = choices[kept], offsets(kept)[first]
    return Ordered(problem.rebuilt(np.diff(first), choices, inverse(states), worth[states]), blocks, states, choices)
