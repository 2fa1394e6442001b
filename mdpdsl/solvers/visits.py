"""How often a Markov chain is expected to be in each state. A visit counts as much as the discount leaves of it."""

import math
from collections.abc import Iterable

import numpy as np

from mdpdsl.model.reach import distances
from mdpdsl.model.rows import Reals, run_numbers, run_sums
from mdpdsl.solvers.chain import Chain, Sweeper, chain_of
from mdpdsl.solvers.graph import Graph
from mdpdsl.solvers.problem import NEGLIGIBLE, Problem

_MOST_DENSE = 700
_BALANCE = 1e-8
_MOST_WORK = 50_000_000_000


def visits_within(steps: Iterable[Problem], start: Reals) -> Reals:
    """Over the chains of a horizon's steps, in the order of time. An end counts once, on arrival."""
    here, total = start.astype(float), np.zeros(len(start))
    for chain in map(Problem.in_floats, steps):
        rows, total = chain.rows, total + here
        flow = rows.probability * here[rows.owners()[run_numbers(rows.first_edge)]]
        here = chain.discount * np.bincount(rows.target, flow, chain.n)
        total, here = total + here * chain.ends, here * ~chain.ends
    return total


def visits_ever(problem: Problem, start: Reals) -> Reals:
    """Infinite in a recurrent state that is reached, and NaN where floats cannot balance the flows."""
    problem, start = problem.in_floats(), start.astype(float)
    graph = Graph(problem.rows)
    recurrent = np.zeros(problem.n, bool) if problem.leak else graph.end_components(graph.everything()).number >= 0
    chain = chain_of(problem, np.where(recurrent, -1, graph.first_of(graph.everything())).astype(np.int32))
    entries = _eliminated(chain, start) if problem.n <= _MOST_DENSE else _swept(chain, start)
    # The chain has its loops solved for, so each entry into a state stands for a whole stay.
    rows, moving = problem.rows, np.ones(problem.n)
    leaves = rows.target != graph.owner[run_numbers(rows.first_edge)]
    moving[graph.owner] = problem.leak + problem.discount * run_sums(rows.probability * leaves, rows.first_edge)
    endless = np.where(distances(rows, start > 0) >= 0, math.inf, 0)
    return np.where(recurrent, endless, entries / np.where(recurrent, 1, moving))


def _eliminated(chain: Chain, start: Reals) -> Reals:
    """State elimination with no subtraction, from the last state to the first."""
    n, leaving, entries = len(start), chain.exit.copy(), start.copy()
    weights, pivots = np.zeros((n, n)), np.zeros(n)
    np.add.at(weights, (run_numbers(chain.first), chain.target), chain.weight)
    with np.errstate(all="ignore"):
        for k in reversed(range(n)):
            pivots[k] = leaving[k] + weights[k, :k].sum()
            sources, onward = np.flatnonzero(weights[:k, k]), weights[k, :k] / pivots[k]
            weights[sources, :k] += np.outer(weights[sources, k], onward)
            leaving[sources] += weights[sources, k] * (leaving[k] / pivots[k])
            entries[:k] += entries[k] * onward
        for k in range(n):
            entries[k] = (entries[k] + entries[:k] @ weights[:k, k]) / pivots[k]
    return entries


def _swept(chain: Chain, start: Reals) -> Reals:
    from mdpdsl.solvers import sparse_lu

    backward = sparse_lu.weights_of(chain).T.tocsr()
    system = Chain(
        backward.indptr.astype(np.int32), backward.indices.astype(np.int32), backward.data, start, chain.exit
    )
    sweeper, entries, work = Sweeper(system, [(0, len(start))]), start, 0
    direct_work = sparse_lu.estimated_work(chain)
    # All that starts must leave in the end, which tells when the flows have arrived.
    while abs(entries @ chain.exit - 1) > _BALANCE and work < min(direct_work, _MOST_WORK):
        entries, sweeps = sweeper.converge(entries, np.full(len(start), 1e-6 * entries.max() + NEGLIGIBLE), 0.0, 6, 8)
        work += sweeps * sweeper.work
    if (
        abs(entries @ chain.exit - 1) > _BALANCE
        and direct_work < math.inf
        and (solved := sparse_lu.solved(system, None)) is not None
    ):
        entries = solved
    return np.maximum(entries, 0) if abs(entries @ chain.exit - 1) <= 100 * _BALANCE else np.full(len(start), math.nan)
