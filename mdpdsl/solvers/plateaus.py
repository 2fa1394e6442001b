"""Bounds for a problem with plateaus: regions of equal value, where a policy can wander free of charge for aeons.

Over so long a time, a margin for rounding at each step adds up to no bound at all. But to merge states is only to
give a policy more freedom, so the problem with each plateau merged bounds the optimum from above. The policy itself
does not wander, and its own chain gives the bound from below.
"""

from collections.abc import Callable

import numpy as np

from mdpdsl.model.rows import Indices, Reals, Rows, offsets, run_numbers
from mdpdsl.solvers.graph import EndComponents, Graph
from mdpdsl.solvers.ordering import ordered
from mdpdsl.solvers.problem import Answer, Problem
from mdpdsl.solvers.quotient import collapsed

Solve = Callable[[Problem, Indices], Answer]  # takes a problem in sweep order, and its blocks


def plateau_error(problem: Problem, answer: Answer, flatness: float, solve: Solve) -> Reals | None:
    """Neighbours whose values differ by less than `flatness`, relatively, count as one plateau."""
    chain, _ = problem.keeping(problem.chosen(answer.policy))
    graph = Graph(chain.rows)
    if problem.leak or not graph.attract(problem.ends, graph.everything()).reaches.all():
        return None
    plateau = _plateaus(problem, answer.values, flatness)
    ceiling = None if plateau is None else _ceiling(problem, plateau, solve)
    if ceiling is None:
        return None
    earned = _solved(chain, graph, solve)
    error = np.maximum(ceiling - answer.values, answer.values - earned.values + (earned.error - earned.residue))
    return np.where(problem.ends, 0, error + 2 * problem.epsilon * np.abs(answer.values))


def _solved(problem: Problem, graph: Graph, solve: Solve) -> Answer:
    inner = ordered(problem, graph)
    return inner.lifted(solve(inner.problem, inner.blocks))


def _plateaus(problem: Problem, values: Reals, flatness: float) -> Indices | None:
    rows, choice = problem.rows, run_numbers(problem.rows.first_edge)
    source, target = rows.owners()[choice], rows.target
    is_flat = np.abs(values[target] - values[source]) <= flatness * np.abs(values[source])
    is_flat &= (problem.reward[choice] == 0) & (source != target) & ~problem.ends[target]
    if not is_flat.any():
        return None
    tails, heads = np.append(source[is_flat], target[is_flat]), np.append(target[is_flat], source[is_flat])
    first = offsets(np.bincount(tails, minlength=problem.n))
    links = Graph(Rows(np.arange(problem.n + 1, dtype=np.int32), first, heads[np.argsort(tails)], np.ones(len(heads))))
    return links.all_components.number


def _ceiling(problem: Problem, plateau: Indices, solve: Solve) -> Reals | None:
    """No policy that ends earns more than this."""
    graph = Graph(problem.rows)
    idle = ~graph.leaving(plateau) & (problem.reward + problem.doubt <= 0)
    merged = collapsed(problem, graph, EndComponents(plateau, idle), stay=None)
    graph = Graph(merged.problem.rows)
    if np.any(graph.end_components(graph.everything()).inside & (merged.problem.reward + merged.problem.doubt > 0)):
        return None
    moving = collapsed(merged.problem, graph, graph.end_components(merged.problem.reward == 0), stay=None)
    answer = _solved(moving.problem, Graph(moving.problem.rows), solve)
    return np.asarray((answer.values + (answer.residue + answer.error))[moving.stand_in[merged.stand_in]])
