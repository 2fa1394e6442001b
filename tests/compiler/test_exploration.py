"""Models that are wide, deep or large, and the tensors that come of them."""

import tracemalloc

import numpy as np
import pytest

import mdpdsl

WALK = "param n = 5\nvar x in 0..n = 0\nterminal when x == n\naction go\n 0.5 : 1 -> x += 1\n 0.5 : 1 -> stay"


def test_a_chain_a_million_states_deep():
    mdp = mdpdsl.loads(WALK, {"n": 10**6})
    assert (mdp.n_states, mdp.n_edges, mdp.states[-1]) == (10**6 + 1, 2 * 10**6, "x=1000000")
    assert mdpdsl.solve(mdp).start_value == pytest.approx(2 * 10**6, rel=1e-9)


def test_states_wider_than_64_bits(backend):
    mdp = mdpdsl.loads("""
var big in 0..2**61 = 2**61
var digits[50] in 0..9 = 0
var i in 0..50 = 0
terminal when i == 50
action write(d in [0, 9]) when d == 0 or sum(digits) == 0
  1 : d * i + big' - big -> digits[i] = d, i += 1, big -= 1
""")
    assert mdp.n_states == sum(i + 1 for i in range(51))
    assert mdpdsl.solve(mdp).start_value == 9 * 49 - 50
    last = f"big={2**61 - 50},digits=[{'0,' * 49}9],i=50"
    assert mdp.states[mdp.states.index(last)] == last


def test_a_sparse_corner_of_a_huge_space(backend):
    mdp = mdpdsl.loads("var x in 0..10**17 = 1\nterminal when x > 10**16\naction go(k in [2, 3])\n1 : 1 -> x = k * x")
    expected = {2**a * 3**b for a in range(60) for b in range(40)}
    expected = {x for x in expected if x <= 10**16 or any(x % k == 0 and x // k <= 10**16 for k in (2, 3))}
    assert list(mdp.states) == [f"x={x}" for x in sorted(expected)]


def test_both_back_ends_give_the_same_bits(monkeypatch):
    from mdpdsl.machine import engine

    models = []
    for seconds in (1e9, 0.0, 0.002):
        monkeypatch.setattr(engine, "INTERPRETED_SECONDS", seconds)
        monkeypatch.setattr(engine, "_COMPILE_SECONDS_PER_NODE", 0)
        models.append(mdpdsl.loads(mdpdsl.example("inventory")))
    for other in models[1:]:
        assert all(map(np.array_equal, (*other.rows, other.reward), (*models[0].rows, models[0].reward)))


SCATTERED = """
param last = -1
var x in 0..10**15 = 0
action step(k in [1, 2])
  draw i ~ uniform(0..150)
  1 : 1 / (x - last) -> x = (x // 1000003 * 7 + k * (i % 3)) % 60013 * 1000003
"""


def test_outcomes_that_wait_in_batches_land_in_their_own_choices():
    mdp = mdpdsl.loads(SCATTERED)
    x = np.array([int(name[2:]) for name in mdp.states]) // 1000003
    assert x.tolist() == list(range(60013))
    P, _ = mdp.to_sparse()
    rows = np.arange(2 * len(x))
    for third, chance in enumerate([51 / 151, 50 / 151, 50 / 151]):
        assert P[rows, (rows // 2 * 7 + (rows % 2 + 1) * third) % 60013] == pytest.approx(chance)
    assert mdp.n_edges == 3 * len(rows)


def test_a_fault_deep_in_a_batch_names_its_own_state():
    with pytest.raises(mdpdsl.SpecError, match=f"`step\\(1\\)` in state `x={50_000 * 1000003}`"):
        mdpdsl.loads(SCATTERED, {"last": 50_000 * 1000003})


def test_memory_follows_the_edges():
    mdpdsl.solve(mdpdsl.loads(WALK, {"n": 10**5}))
    tracemalloc.start()
    mdp = mdpdsl.loads(WALK, {"n": 10**5})
    mdpdsl.solve(mdp).results([0])
    mdp.to_sparse()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 400 * mdp.n_edges
    with pytest.raises(mdpdsl.SpecError, match=r"74\.5 GiB"):
        mdp.to_dense()


@pytest.mark.parametrize("what", ["states", "edges"])
def test_a_runaway_model_is_refused(what):
    with pytest.raises(mdpdsl.SpecError, match=f"more than 50,000 {what}(.|\n)*--max-{what}"):
        mdpdsl.loads(WALK, {"n": 10**15}, **{f"max_{what}": 50_000})


def test_any_textbook_solver_gets_the_same_values_from_the_tensors():
    mdp = mdpdsl.loads("""
discount 0.9
state a
  action y 1 : -3 -> b
  action x 1 : -2 -> a
state b
  action z
    0.5 : -1 -> done
    0.5 : -1 -> a
terminal done : -4
""")
    (dense, rewards), (sparse, flat) = mdp.to_dense(), mdp.to_sparse()
    values = np.zeros(3)
    for _ in range(400):
        values = (rewards + 0.9 * dense @ values).max(axis=1)
    assert values == pytest.approx([*mdpdsl.solve(mdp).values[:2], 0])
    assert dense.sum(axis=2).tolist() == [[1, 1, 1]] * 3
    assert mdp.available.tolist() == [[True, True, False], [False, False, True], [True, False, False]]
    assert np.array_equal(sparse.toarray(), dense[mdp.available])
    assert np.array_equal(flat, rewards[mdp.available])
    assert all(map(np.array_equal, mdp.sparse_pairs(), np.nonzero(mdp.available)))
