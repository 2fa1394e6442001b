"""End components collapsed to single states."""

from typing import NamedTuple

import numpy as np

from mdpdsl.model.rows import Indices, Mask, Reals, run_members, where
from mdpdsl.solvers.graph import EndComponents, Graph
from mdpdsl.solvers.problem import Answer, Problem


class Quotient(NamedTuple):
    """States keep their numbers. A component's first state stands for it, and has all the ways out of it.

    The others are left with no choice and no way in. One state is added at the end, worth 0.
    """

    problem: Problem
    outer: Graph
    components: EndComponents
    stand_in: Indices
    choices: Indices  # the outer number of each choice

    def lifted(self, answer: Answer, staying: Indices | None = None) -> Answer:
        """Within a component, the policy heads for the chosen way out, or stays by the `staying` choices."""
        outer, (number, inside) = self.outer, self.components
        lifted = answer.through(self.stand_in, self.choices)
        policy, members = lifted.policy, number >= 0
        leaves = members & (policy >= 0)
        leaves[leaves] = ~inside[policy[leaves]]
        doors = np.zeros(outer.n, bool)
        doors[outer.owner[policy[leaves]]] = True
        towards = outer.attract(doors, inside).choice
        within = np.where(leaves, towards, outer.first_of(inside) if staying is None else staying)
        return lifted._replace(policy=np.where(members & ~doors, within, policy))


def collapsed(problem: Problem, graph: Graph, components: EndComponents, stay: tuple[Reals, Reals] | None) -> Quotient:
    """`stay` has the reward for staying in each component for ever, and its doubt. With None, nobody may stay."""
    number, inside = components
    members = where(number >= 0)
    heads = members[np.unique(number[members], return_index=True)[1]]
    stand_in = np.arange(problem.n, dtype=np.int32)
    stand_in[members] = heads[number[members]]
    kept: Mask = ~inside
    if stay:
        # One of the component's own choices becomes the choice to stay.
        kept[graph.first_of(inside)[heads]] = True
    choices = where(kept)
    owners = stand_in[graph.owner[choices]]
    choices = choices[np.argsort(owners, kind="stable")]
    counts = np.bincount(owners, minlength=problem.n + 1).astype(np.int32)
    inner = problem.rebuilt(counts, choices, stand_in, np.append(problem.worth, problem.zeros(1)))
    if stay:
        stays = where(inside[choices])
        inner.rows.target[run_members(inner.rows.first_edge, stays)[0]] = problem.n
        inner.reward[stays], inner.doubt[stays] = (column[number[graph.owner[choices[stays]]]] for column in stay)
    return Quotient(inner, graph, components, stand_in, choices)
