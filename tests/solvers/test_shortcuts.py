"""Random models of thousands of states in many components: the shortcuts against the general solver and SciPy."""

import math
import os
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import mdpdsl
from mdpdsl.solvers import descent, mixing, shortcuts, slabs

N, ACTIONS, SUCCESSORS = 4000, 3, 3


def random_model(seed):
    """Most edges lead down, to states of lower number. The rest close cycles within blocks of random sizes."""
    rng = np.random.default_rng(seed)
    block = np.sort(rng.integers(0, rng.choice([3, 40, 2000]), N))
    low, high = np.searchsorted(block, block), np.searchsorted(block, block, side="right")
    shape = (N, ACTIONS, SUCCESSORS)
    state = np.arange(N)[:, None, None]
    down = np.maximum(state - rng.integers(1, 1 + 2 * (high - low).max(), shape), 0)
    within = rng.integers(low[:, None, None], high[:, None, None], shape)
    target = np.where(rng.random(shape) < rng.choice([0.01, 0.3, 0.9]), within, down)
    chance = rng.random(shape) ** rng.choice([1, 6]) * (rng.random(shape) < 0.8)
    # Some choices loop for good. All others have a fair way down, so that no run lasts for aeons.
    target[..., 0], chance[..., 0] = down[..., 0], chance[..., 0] + 0.2
    loops = rng.random((N, ACTIONS)) < rng.choice([0, 0.002, 0.1])
    target[loops] = np.broadcast_to(np.minimum(state ^ rng.integers(0, 2), N - 1), shape)[loops]
    chance /= chance.sum(axis=2, keepdims=True)
    kind = rng.choice(["gains", "costs", "mixed", "last", "must end"])
    reward = (rng.random((N, ACTIONS)) - 0.7 * (kind == "mixed")) * (rng.random((N, ACTIONS)) < rng.choice([0.3, 1]))
    if kind == "last":  # as a probability: only the step into the first state pays
        reward = (chance * (target == 0)).sum(axis=2)
    reward[loops] = 0
    ends = (np.arange(N) < 3) | (rng.random(N) < 0.002)
    chance[ends], reward[ends] = 0, 0
    P = sparse.csr_array((chance.ravel(), target.ravel(), np.arange(0, chance.size + 1, SUCCESSORS)), (N * ACTIONS, N))
    P.eliminate_zeros()
    aim = "minimize" if kind == "costs" or (kind in ("last", "must end") and rng.random() < 0.5) else "maximize"
    objective = f"{aim} reward" + " until end else inf" * (kind == "must end")
    discount = 1 if kind == "must end" else rng.choice([1, 1, 0.999, 0.8])
    return mdpdsl.from_arrays(P, reward, discount=discount, objective=objective, start=N - 1)


@pytest.mark.parametrize("seed", range(int(os.environ.get("MDPDSL_SEEDS", 30))))
def test_the_shortcuts_agree_with_the_general_solver(seed, monkeypatch):
    monkeypatch.setattr(descent, "SMALL_BLOCK", 300)
    monkeypatch.setattr(descent, "_STATES_AT_ONCE", 1000)
    monkeypatch.setattr(slabs, "FEWEST_EDGES", 0 if seed % 2 else math.inf)
    mdp = random_model(seed)
    quick = mdpdsl.solve(mdp)
    monkeypatch.setattr(shortcuts, "FEWEST_EDGES", math.inf)
    monkeypatch.setattr(slabs, "FEWEST_EDGES", math.inf)
    general = mdpdsl.solve(mdp, tolerance=1e-10)
    assert quick.certified
    assert np.all((quick.bounds[:, 0] <= general.bounds[:, 1]) & (general.bounds[:, 0] <= quick.bounds[:, 1]))
    assert mdp.reward.min() < 0 or np.array_equal(quick.values == 0, general.values == 0)
    if mdp.discount < 1:
        (P, R), (states, actions) = mdp.to_sparse(), mdp.sparse_pairs()
        rows = np.flatnonzero(actions == np.maximum(quick.policy, 0)[states])
        earned = spsolve((sparse.eye_array(N) - mdp.discount * P[rows]).tocsc(), R[rows])
    else:
        earned = mdpdsl.evaluate(mdp, quick).values
    assert earned == pytest.approx(quick.values, rel=2e-6, abs=1e-10)


def assert_optimal(mdp, solution, sign):
    """By SciPy: the policy is worth the values, and no action beats it."""
    (P, R), (states, actions) = mdp.to_sparse(), mdp.sparse_pairs()
    rows, alive = np.flatnonzero(actions == np.maximum(solution.policy, 0)[states]), ~mdp.terminal
    earned = np.zeros(mdp.n_states)
    earned[alive] = spsolve((sparse.eye_array(mdp.n_states) - P[rows]).tocsr()[alive][:, alive].tocsc(), R[rows][alive])
    low, high = solution.bounds[alive].T
    assert solution.certified
    assert np.all((low <= earned[alive] * (1 + 1e-12)) & (earned[alive] <= high * (1 + 1e-12)))
    assert np.all(sign * (R + P @ earned - earned[states]) <= 1e-6 * earned[states])


FIELD = """
minimize cost
param slip = 0.1
var x in 0..199 = 0
var y in 0..199 = 0
terminal when x == 120 and y == 150
let inside(v) = clamp(v, 0, 199)
action move(dx in -1..1, dy in -1..1) when abs(dx) + abs(dy) == 1 and (dx < 1 or (x + y) % 17 > 0)
  reward 1 + x * y % 5
  slip -> x = inside(x + dy), y = inside(y + dx)
  slip -> x = inside(x - dy), y = inside(y - dx)
  otherwise -> x = inside(x + dx), y = inside(y + dy)
"""


@pytest.mark.parametrize("slip", [0.02, 0.4])
def test_a_march_by_slabs_is_optimal_or_hands_over(slip, monkeypatch):
    monkeypatch.setattr(slabs, "FEWEST_EDGES", 0)
    mdp = mdpdsl.loads(FIELD, {"slip": slip})
    solution = mdpdsl.solve(mdp)
    assert_optimal(mdp, solution, -1)
    assert_optimal(mdp, solution.refined, -1)


def test_a_march_by_slabs_does_not_hold_the_model_twice(monkeypatch):
    mdp, peaks = mdpdsl.loads(FIELD, {"slip": 0.02}), []
    for fewest in (0, math.inf):
        monkeypatch.setattr(slabs, "FEWEST_EDGES", fewest)
        mdpdsl.solve(mdp)
        tracemalloc.start()
        mdpdsl.solve(mdp)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[0] < peaks[1] - mdp.rows.probability.nbytes


def test_cycles_that_only_rare_edges_close(monkeypatch):
    monkeypatch.setattr(descent, "SMALL_BLOCK", 300)
    orders, find = [], descent.along_likely_edges
    monkeypatch.setattr(descent, "along_likely_edges", lambda *args: orders.append(find(*args)) or orders[-1])
    mdp = mdpdsl.loads("""
var tries in 0..2 = 0
var t in 0..60 = 0
var noise in 0..100 = 0
terminal when tries == 2
action send(k in 1..2) when t < 60
  0.7 : noise / 100 -> t += 1, noise = (noise * 3 + k) % 101
  0.3 : k / 2 -> t = min(t + 2, 60), noise = (noise + 5 * k) % 101
action check when t == 60
  0.03 -> t = 0
  0.97 -> t = 0, tries += 1
""")
    assert_optimal(mdp, mdpdsl.solve(mdp), 1)
    assert orders and all(order is not None for order in orders)


@pytest.mark.parametrize("seed", range(int(os.environ.get("MDPDSL_SEEDS", 30)) // 2))
def test_a_model_that_mixes_is_bounded_round_its_true_values(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    n, actions, successors = 400, int(rng.choice([6, 10])), int(rng.choice([10, 30]))
    P = np.zeros((n * actions, n))
    for row in P:
        row[rng.choice(n, successors, replace=False)] = rng.dirichlet(np.ones(successors))
    R = rng.random((n, actions)) ** rng.choice([1, 20]) * rng.choice([1, -1e-9, 1e9]) + rng.choice([0, 0, -0.3, 1000])
    discount = rng.choice([0, 0.5, 0.99, 0.99999])
    monkeypatch.setattr(mixing, "_EDGES_FOR_PHASES", 10**6 * (seed % 2))
    solution = mdpdsl.solve(mdpdsl.from_arrays(P, R, discount=discount))
    # Howard's method, with one step of iterative refinement in long doubles.
    policy, wide = R.argmax(axis=1), P.astype(np.longdouble)
    wide /= wide.sum(axis=1, keepdims=True)
    exact_discount = np.longdouble(str(discount))
    for _ in range(8):
        rows, truth = np.arange(n) * actions + policy, np.zeros(n, np.longdouble)
        for _ in range(2):
            left = R.ravel()[rows] + exact_discount * (wide[rows] @ truth) - truth
            truth += np.linalg.solve(np.eye(n) - discount * P[rows], left.astype(float))
        policy = (R.ravel() + exact_discount * (wide @ (truth - truth.mean()))).reshape(n, -1).argmax(axis=1)
    spare = 100 * np.finfo(np.longdouble).eps / (1 - discount) * np.abs(truth).max()
    for found in (solution, solution.refined):
        assert found.certified
        assert np.all((found.bounds[:, 0] - spare <= truth) & (truth <= found.bounds[:, 1] + spare))


@pytest.mark.parametrize(("options", "truth"), [({"discount": 0.5}, 2), ({"horizon": 64}, 64)])
def test_bounds_hold_where_many_outcomes_merge_and_their_sum_misses_one(options, truth):
    spec = "var x in 0..11999\naction go\n draw d ~ uniform(1..9000)\n 1 : 1 -> x = (x + 1 + (d == 1)) % 12000"
    solution = mdpdsl.solve(mdpdsl.loads(spec, **options), tolerance=1e-9)
    for bounds in (solution.bounds, solution.refined.bounds):
        assert np.all((bounds[:, 0] <= truth) & (truth <= bounds[:, 1]))
