"""Large components in which so little probability goes round that each sweep, in the right order, gains digits."""

import math

import numpy as np

from mdpdsl.model.rows import Indices, Mask, Rows, inverse, run_members, where
from mdpdsl.native.kernels import kernel
from mdpdsl.solvers.bellman import Estimate
from mdpdsl.solvers.chain import Sweeper, chain_of
from mdpdsl.solvers.graph import Components, Graph
from mdpdsl.solvers.local_proof import Proof, is_proved
from mdpdsl.solvers.marching import march, one_window
from mdpdsl.solvers.problem import NEGLIGIBLE, Answer, Demand, Problem

MOST_SWEEPS, FEW_SWEEPS = 400, 6
_RARE, _UNLIKELY = 0.05, 0.25
# The shares of a component's probability that may lead against depth-first order, and that may be on rare edges.
_MOST_AHEAD, _MOST_RARE = 0.06, 0.01
_SAMPLE, _LONGEST_WALK = 3000, 20_000


def loopy(rows: Rows, components: Components, most_small: int) -> Mask:
    """The large components that are not of this kind, judged by a sample."""
    number, order, bounds = components
    is_loopy, large = np.zeros(len(bounds) - 1, bool), where(np.diff(bounds) > most_small)
    place = inverse(order) if len(large) else large
    sample = min(_SAMPLE, 100 * _SAMPLE * rows.n_states // rows.n_edges)
    for component in large.tolist():
        low, high = bounds[component : component + 2]
        states = order[low : high : (high - low) // (sample // len(large) + 50) + 1]
        choices, first = run_members(rows.first_choice, states)
        edges, first_edge = run_members(rows.first_edge, choices)
        chance, target = rows.probability[edges], rows.target[edges]
        is_ahead = place[target] > np.repeat(place[states], np.diff(first_edge[first]))
        if chance @ is_ahead > _MOST_AHEAD * len(choices):
            rare, steps = chance @ ((chance < _RARE) & (number[target] == component)), min(high - low, _LONGEST_WALK)
            is_loopy[component] = not 0 < rare <= _MOST_RARE * len(choices) or any(
                _wanders.costing(steps)(rows, number, _RARE, s, steps) for s in states[:: len(states) // 4 + 1]
            )
    return is_loopy


@kernel(passes=0)
def _wanders(rows: Rows, number: Indices, rare: float, s: int, steps: int) -> int:
    """Whether a walk from s that takes no rare edge, and keeps to the component, lasts so many steps."""
    for step in range(steps):
        first, following = rows.first_edge[rows.first_choice[s]], s
        n = rows.first_edge[rows.first_choice[s + 1]] - first
        for i in range(n):
            e = first + (i + step) % n
            if rows.probability[e] >= rare and rows.target[e] != s and number[rows.target[e]] == number[s]:
                following = rows.target[e]
        if following == s:
            return 0
        s = following
    return 1


def along_likely_edges(rows: Rows, n_alive: int) -> Indices | None:
    """An order in which hardly any but rare edges lead ahead, if there is one. The ends stay last."""
    for least in (_RARE, _UNLIKELY):
        _, order, first = Graph(rows).likely_components(least)
        if len(first) > 0.9 * rows.n_states:
            return np.append(order[order < n_alive], np.arange(n_alive, rows.n_states, dtype=np.int32))
    return None


def swept(part: Problem, demand: Demand, outer: Proof) -> Answer | None:
    """For a part with so few cycles that each sweep in its order gains digits."""
    estimate, before = Estimate.of(part, demand.floor), math.inf
    for round in range(MOST_SWEEPS):
        change, _ = march(part, estimate, one_window(part.n), 0.0, fresh=False)
        if change <= max(demand.tolerance / 200, outer.margin):
            break
        if round % FEW_SWEEPS == 0:
            if change > before / 3 and round > FEW_SWEEPS:
                return None
            before = change
        if change < 0.1:
            values = estimate.values
            values[:] = Sweeper(chain_of(part, estimate.policy), [(0, part.n)]).swept(values, FEW_SWEEPS)
    # From a generous guess the errors fall, and that proves them sooner than rising from 0 would. One that is concave
    # in the values falls wherever chance branches.
    guess = np.abs(estimate.values)
    bend = np.log1p(guess.max() / np.maximum(guess, 1e-30 * guess.max() + NEGLIGIBLE))
    guess *= bend * (demand.tolerance / 2 / (1 + bend[guess > 0].max(initial=0)))
    guess[part.ends] = 0
    del bend
    proof = outer._replace(order=np.arange(part.n, dtype=np.int32), error=guess)
    answer = Answer(estimate.values, part.zeros(part.n), guess, estimate.policy)
    return answer if _prove(part, estimate, proof, part.n, 5 * FEW_SWEEPS) and demand.met_by(answer) else None


@kernel(passes=20)
def _prove(problem: Problem, estimate: Estimate, proof: Proof, n: int, sweeps: int) -> int:
    return is_proved(problem, estimate, proof, 0, n, sweeps)
