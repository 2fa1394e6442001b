"""How often a Markov chain is expected to be in each state. A visit counts as much as the discount leaves of it."""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from mdpdsl.model.reach import distances
from mdpdsl.model.rows import Reals, offsets, run_numbers, run_sums
from mdpdsl.solvers.chain import Chain, Sweeper, chain_of
from mdpdsl.solvers.fronts import Fronts, likely_work
from mdpdsl.solvers.graph import Graph
from mdpdsl.solvers.problem import NEGLIGIBLE, Problem

_FEW_STATES = 700
_BALANCE = 1e-8
_MOST_WORK, _MOST_SWEEPS = 50_000_000_000, 100_000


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
    is_reached = distances(problem.rows, start > 0) >= 0
    chain = chain_of(
        problem, np.where(recurrent | ~is_reached, -1, graph.first_of(graph.everything())).astype(np.int32)
    )
    entries = _entries(chain, start)
    # The chain has its loops solved for, so each entry into a state stands for a whole stay.
    rows, moving = problem.rows, np.ones(problem.n)
    leaves = rows.target != graph.owner[run_numbers(rows.first_edge)]
    moving[graph.owner] = problem.leak + problem.discount * run_sums(rows.probability * leaves, rows.first_edge)
    endless = np.where(is_reached, math.inf, 0)
    return np.where(recurrent, endless, entries / np.where(recurrent, 1, moving))


def _entries(chain: Chain, start: Reals) -> Reals:
    """By elimination, unless sweeps get there for less or it is out of reach."""
    entries, work = start, 0

    def sweep_until(most_work: float) -> bool:
        nonlocal entries, work
        # All that starts must leave in the end, which tells when the flows have arrived.
        while abs(entries @ chain.exit - 1) > _BALANCE and work < most_work:
            floor = np.full(len(start), 1e-6 * entries.max() + NEGLIGIBLE)
            entries, sweeps = sweeper().converge(entries, floor, 0.0, 6, 8)
            work += sweeps * sweeper().work
        return bool(abs(entries @ chain.exit - 1) <= _BALANCE)

    @cache
    def sweeper() -> Sweeper:
        edges = np.argsort(chain.target, kind="stable")
        first = offsets(np.bincount(chain.target, minlength=len(start)))
        backward = Chain(first, run_numbers(chain.first)[edges], chain.weight[edges], start, chain.exit)
        return Sweeper(backward, [(0, len(start))])

    is_large = len(start) > _FEW_STATES
    if not (is_large and sweep_until(likely_work(chain))):
        fronts = Fronts.of(chain)
        if fronts and not (is_large and sweep_until(fronts.work)) and (solved := fronts.entries(start)) is not None:
            return solved
        sweep_until(min(_MOST_WORK, _MOST_SWEEPS * sweeper().work))
    return np.maximum(entries, 0) if abs(entries @ chain.exit - 1) <= 100 * _BALANCE else np.full(len(start), math.nan)
