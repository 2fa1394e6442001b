"""Puts the states of a problem in the order in which sweeps converge fastest."""

from typing import NamedTuple

import numpy as np

from mdpdsl.model.rows import Indices, Mask, Reals, Rows, inverse, offsets, run_members, run_sums, where
from mdpdsl.native.kernels import kernel
from mdpdsl.solvers.graph import Graph
from mdpdsl.solvers.marching import SMALL_BLOCK
from mdpdsl.solvers.problem import Answer, Problem


class Ordered(NamedTuple):
    problem: Problem
    blocks: Indices  # the bounds of its strongly connected components
    states: Indices  # the old number of each state
    choices: Indices | None  # and of each choice, unless nothing has moved

    def lifted(self, answer: Answer) -> Answer:
        return answer if self.choices is None else answer.through(inverse(self.states), self.choices)


class Order(NamedTuple):
    """A problem as it lies, and the order to put it in."""

    problem: Problem
    blocks: Indices
    states: Indices
    allowed: Mask | None  # the choices to keep, unless all are

    @property
    def is_identity(self) -> bool:
        return self.allowed is None and bool(np.all(self.states[1:] > self.states[:-1]))

    def copied(self) -> Ordered:
        problem, blocks, states, allowed = self
        if self.is_identity:
            return Ordered(problem, blocks, states, None)
        choices, first = run_members(problem.rows.first_choice, states)
        if allowed is not None:
            kept = allowed[choices]
            choices, first = choices[kept], offsets(kept)[first]
        copy = problem.rebuilt(np.diff(first), choices, inverse(states), problem.worth[states])
        return Ordered(copy, blocks, states, choices)


def ordered(problem: Problem, graph: Graph) -> Ordered:
    return sweep_order(problem, graph, graph.everything(), problem.worth).copied()


def sweep_order(
    problem: Problem, graph: Graph, allowed: Mask, worth: Reals, nearest_first: Indices | None = None
) -> Order:
    """A component comes after those that it leads to, and within it the states nearest to an end come first.

    Only the allowed choices are kept. A state that is left with none is worth its `worth`.
    """
    ends = ~graph.states_with(allowed)
    doors, delays = _doors(problem._replace(worth=worth), graph, allowed, ends)
    if nearest_first is None or delays.any():
        nearest_first = (
            np.concatenate([where(ends), graph.by_distance(ends, allowed, doors, delays)])
            if len(doors)
            else where(ends)
        )
    endless = np.ones(problem.n, bool)
    endless[nearest_first] = False
    states = np.concatenate([nearest_first, where(endless)])
    component, other, blocks = graph.components(allowed)
    states, sizes = states[np.argsort(component[states], kind="stable")], np.diff(blocks)
    graph.forget()
    is_small = (sizes > 2) & (sizes <= SMALL_BLOCK) & (len(sizes) > 100)
    if is_small.any():
        # A small component that is nearly free of cycles does better in depth-first order.
        gain = np.zeros(len(sizes))
        _compare_orders(problem.rows, problem.n, component, inverse(states), inverse(other), gain)
        states = np.where(np.repeat(is_small & (gain > 0), sizes), other, states)
    return Order(problem._replace(worth=worth), blocks, states, None if allowed.all() else allowed)


@kernel()
def _compare_orders(rows: Rows, n: int, component: Indices, place: Indices, other: Indices, gain: Reals) -> None:
    """For each component: whether the other order leaves less than half as much probability pointing ahead."""
    for s in range(n):
        for e in range(rows.first_edge[rows.first_choice[s]], rows.first_edge[rows.first_choice[s + 1]]):
            t = rows.target[e]
            gain[component[s]] += float(rows.probability[e]) * ((place[t] > place[s]) - 2 * (other[t] > other[s]))


@np.errstate(over="ignore")
def _doors(problem: Problem, graph: Graph, allowed: Mask, ends: Mask) -> tuple[Indices, Indices]:
    """The states beside an end, best first, and how many steps' cost each is worse than the best.

    A state beside a pit is no nearer to where a good policy goes than its neighbours are.
    """
    choices = graph.entering(ends) if ends.any() else where(ends)
    choices = choices[allowed[choices]]
    edges, first = run_members(problem.rows.first_edge, choices)
    target = problem.rows.target[edges]
    chance = problem.rows.probability[edges].astype(float) * ends[target]
    paid = problem.reward[choices].astype(float) + run_sums(chance * problem.worth[target].astype(float), first)
    score = np.nan_to_num(paid / np.maximum(run_sums(chance, first), 1e-300))
    order = np.argsort(-score, kind="stable")
    order = order[np.sort(np.unique(graph.owner[choices[order]], return_index=True)[1])]
    sample = np.sort(problem.reward[:: len(problem.reward) // 1000 + 1 | 1].astype(float))
    step = sample[len(sample) // 2] if len(order) else 0.0
    delays = (score.max(initial=-np.inf) - score[order]) / max(-step, 1e-300) if step <= 0 else np.zeros(len(order))
    if problem.leak:
        delays[score[order] * float(problem.leak) < min(step, 0)] = np.inf
    return graph.owner[choices[order]], np.minimum(np.nan_to_num(delays), 2**30).astype(np.int32)
