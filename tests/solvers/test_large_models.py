"""Each way of solving a large model, against closed forms or plain SciPy."""

import random

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import mdpdsl
from mdpdsl.solvers import precision

FIELD = """
param n = 120
var x in 0..n
var y in 0..n
terminal when x == n and y == n
action go(dx in -1..1, dy in -1..1) when abs(dx) + abs(dy) == 1
  reward -1 - 3 * ((5 * x + 3 * y) % 7 == 0)
  0.8 -> x = clamp(x + dx, 0, n), y = clamp(y + dy, 0, n)
  0.1 -> x = clamp(x + dy, 0, n), y = clamp(y + dx, 0, n)
  0.1 -> x = clamp(x - dy, 0, n), y = clamp(y - dx, 0, n)
"""
SCATTER = """
var s in 0..19999
let mix(a) = (a * a * 7919 + 13 * a) % 100003
action a(i in 0..3)
  draw k ~ uniform(0, 4)
  1 : mix(4 * s + i) / 100003 - 0.4 -> s = mix(mix(20 * s + 5 * i + k) + s) % 20000
"""
DIFFUSION = """
var x in 0..150
var y in 0..150
terminal when x + y == 0
action walk(lean in 0..1)
  reward -1 - 0.1 * lean
  0.25 - 0.002 * lean -> x = min(x + 1, 150)
  0.25 + 0.002 * lean -> x = max(x - 1, 0)
  0.25 -> y = min(y + 1, 150)
  0.25 -> y = max(y - 1, 0)
"""


def policy_rows(mdp, solution):
    P, R = mdp.to_sparse()
    states, actions = mdp.sparse_pairs()
    rows = np.flatnonzero(actions == np.maximum(solution.policy, 0)[states])
    return P, R, states, rows


@pytest.mark.parametrize(("text", "discount"), [(FIELD, 1), (FIELD, 0.99), (DIFFUSION, 1)])
def test_the_policy_is_worth_the_values_and_no_action_beats_it(text, discount):
    mdp = mdpdsl.loads(text, discount=discount)
    solution = mdpdsl.solve(mdp)
    P, R, states, rows = policy_rows(mdp, solution)
    moving = sparse.diags_array(1.0 * ~mdp.terminal) @ P[rows]
    earned = spsolve((sparse.eye_array(mdp.n_states) - discount * moving).tocsc(), R[rows])
    assert solution.certified
    assert earned == pytest.approx(solution.values, rel=1e-6)
    assert np.max(R + discount * (P @ earned) - earned[states]) < 1e-6
    assert np.array_equal(mdpdsl.solve(mdp).bounds, solution.bounds)


def test_a_discount_near_one_and_the_average_agree_with_relative_value_iteration():
    mdp = mdpdsl.loads(SCATTER, objective="maximize average reward")
    (P, R), h = mdp.to_sparse(), np.zeros(mdp.n_states)
    for _ in range(100):
        best = (R + P @ h).reshape(-1, 4).max(axis=1)
        gain, h = best[0], best - best[0]
    assert mdpdsl.solve(mdp).values == pytest.approx(gain, rel=1e-6)
    patient = mdpdsl.solve(mdpdsl.loads(SCATTER, discount=0.999999))
    assert patient.certified
    assert patient.values * 1e-6 == pytest.approx(gain, rel=1e-5)


def test_the_mean_length_of_a_long_queue():
    mdp = mdpdsl.loads("""
minimize average cost
var n in 0..20000
action serve(fast in bool)
  reward n + 1000000 * fast
  0.49 -> n = min(n + 1, 20000)
  0.5 + 0.01 * fast -> n = max(n - 1, 0)
  otherwise -> stay
""")
    solution = mdpdsl.solve(mdp)
    assert solution.certified
    assert solution.start_value == pytest.approx(0.98 / 0.02, rel=1e-6)


def test_a_fair_gamblers_ruin_mixes_slowly():
    mdp = mdpdsl.loads(
        "var x in 0..200000\nterminal when x == 0 or x == 200000\naction bet\n0.5 : 1 -> x += 1\n0.5 : 1 -> x -= 1"
    )
    x = np.arange(200001)
    low, high = mdpdsl.solve(mdp).bounds.T
    assert np.all((low <= x * (200000 - x)) & (x * (200000 - x) <= high) & (high - low <= 2e-6 * high))


@pytest.mark.parametrize("move", ["1/3 forward, 1/3 left, 1/3 right", "0.8 forward, 0.1 left, 0.1 right"])
def test_a_wide_lake_where_one_can_wander_for_aeons(move, monkeypatch):
    monkeypatch.setattr(precision, "MOST_EDGES", 0)
    rng = random.Random(2)
    rows = ["".join(rng.choices("FH", [9, 1], k=40)) for _ in range(40)]
    text = "grid\n|S" + "\n|".join(rows)[1:-1] + f"G\ncell H -> end\ncell G : 1 -> end\nmove {move}"
    mdp = mdpdsl.loads(text)
    solution = mdpdsl.solve(mdp)
    assert solution.certified
    from_below = mdpdsl.solve(mdpdsl.loads(text, horizon=20000)).values
    assert np.all(from_below <= solution.bounds[:, 1] + 1e-10)
    assert mdpdsl.evaluate(mdp, solution).values == pytest.approx(solution.values, rel=2e-6)


def test_a_long_horizon_keeps_one_stage_and_gives_all_on_request():
    assert mdpdsl.solve(mdpdsl.loads("state a\n1 : 1 -> a", horizon=10**7)).start_value == 10**7
    assert mdpdsl.solve(mdpdsl.loads("state a\n1 : 1 -> a", horizon=10**15, discount=0.5)).start_value == pytest.approx(
        2
    )
    solution = mdpdsl.solve(mdpdsl.loads("state a\naction small 1 : 1 -> a\naction last 1 : 2.5 -> end", horizon=3))
    assert [(left, values[0], policy[0]) for left, values, policy in solution.steps()] == [
        (1, 2.5, 1),
        (2, 3.5, 0),
        (3, 4.5, 0),
    ]


def test_a_start_value_that_nearly_cancels_is_tight_in_its_own_right():
    solution = mdpdsl.solve(mdpdsl.loads("""
discount 0.9999990463256836
start up, down
state up
  1 : 1048577 -> up2
state up2
  1 : 1048577 -> up
state down
  1 : -1048576 -> down
state small
  1 : 1 -> small
"""))  # fmt: skip
    low, high = solution.start_bounds
    assert solution.certified
    assert (low, high) == pytest.approx((2**19, 2**19), rel=1e-6)


def test_a_chain_that_takes_aeons_needs_no_more_digits(monkeypatch):
    monkeypatch.setattr(precision, "MOST_EDGES", 0)
    solution = mdpdsl.solve(
        mdpdsl.loads("var i in 0..200 = 0\nterminal when i == 200\naction climb\n0.5 : 1 -> i += 1\n0.5 : 1 -> i = 0")
    )
    assert solution.certified
    assert solution.start_bounds[0] <= 2.0**201 - 2 <= solution.start_bounds[1]


def test_what_cannot_be_proved_is_not_claimed(monkeypatch):
    monkeypatch.setattr(precision, "MOST_EDGES", 0)
    solution = mdpdsl.solve(mdpdsl.loads("""
var i in 0..200 = 0
terminal when i == 200
action climb(hurry in bool)
  reward 1 + hurry
  0.5 -> i += 1
  0.5 -> i = 0
"""))  # fmt: skip
    assert not solution.certified
    assert solution.start_bounds[0] <= 2.0**202 - 4 <= solution.start_bounds[1]
    assert "could be proved" in solution.notes[0]


def test_scaling_and_penalties_change_no_policy():
    text = mdpdsl.example("inventory")
    policy = mdpdsl.solve(mdpdsl.loads(text)).policy.tolist()
    scaled = text.replace("8 * sold - bill - 0.1 * stock'", "1e-9 * (8 * sold - bill - 0.1 * stock')")
    assert mdpdsl.solve(mdpdsl.loads(scaled)).policy.tolist() == policy
    assert mdpdsl.solve(mdpdsl.loads(text + "action burn 1 : -1e9 -> stock = 0")).policy.tolist() == policy
