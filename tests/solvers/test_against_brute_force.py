"""Seeded random models of every objective, against brute force in exact fractions."""

import math
import os
from fractions import Fraction

import pytest

import mdpdsl
from mdpdsl.solvers import descent, few_cycles, mixing, shortcuts, slabs
from tests import oracle

SEEDS = range(int(os.environ.get("MDPDSL_SEEDS", 80)))
KINDS = {
    "total": {},
    "discounted": {"discount": "9/10"},
    "patient": {"discount": "0.999999"},
    "horizon": {"horizon": 4, "discount": "1/2"},
    "probability": {"measure": "probability"},
    "bounded probability": {"measure": "probability", "horizon": 3},
    "rare probability": {"measure": "probability", "stiff": True},
    "average": {"measure": "average"},
    "discounted game": {"game": True, "discount": "9/10"},
    "probability game": {"game": True, "measure": "probability"},
    "horizon game": {"game": True, "horizon": 3},
}
NAMED = ["value-iteration", "policy-iteration", "modified-policy-iteration", "linear-programming"]


def smallest_payment(model):
    means = [sum(p * r for p, r, _ in edges) for actions in model.actions for edges in actions]
    payments = [x for x in (*means, *model.worth) if x]
    is_mixed = model.measure != "probability" and payments and min(payments) < 0 < max(payments)
    return min(map(abs, payments)) if is_mixed else 0


def numbers(solution, policy):
    return [int(solution.mdp.actions[a].strip("a()")) if a >= 0 else 0 for a in policy]


def earned(model, solution):
    """What the returned policy is really worth: in a game, against the best reply."""
    if model.horizon is not None:
        schedule = {left: numbers(solution, policy) for left, _, policy in solution.steps()}
        return oracle.backward_induction(model, model.horizon, schedule.get)
    policy = numbers(solution, solution.policy)
    return (
        oracle.game_values(model, dict(enumerate(policy))) if model.opponent else oracle.Chain(model, policy).values()
    )


def assert_right(model, mdp, method="auto"):
    truth = oracle.optimum(model)
    if truth is None:
        with pytest.raises(mdpdsl.SpecError, match=r"never settles|both an infinite"):
            mdpdsl.solve(mdp, method)
        return None, None
    solution = mdpdsl.solve(mdp, method)
    assert solution.certified
    floor = smallest_payment(model)
    for s, (value, collected) in enumerate(zip(truth, earned(model, solution), strict=True)):
        low, high = solution.bounds[s].tolist()
        # The model holds 1/3 as a float, which moves a mixed-sign answer by the rounding of its payments.
        spare = 1e-14 * floor if isinstance(low, float) else 0
        assert low - spare <= value <= high + spare
        assert (
            collected == value
            or low - spare <= collected <= high + spare
            or (collected is None and model.sign * value == -math.inf)
        )
        assert low == high or high - low <= 2.001e-6 * max(abs(value), floor)
    return truth, solution


@pytest.mark.parametrize("kind", KINDS)
def test_bounds_hold_the_truth_and_the_policy_attains_it(kind):
    for seed in SEEDS:
        model = oracle.random_model(seed, **KINDS[kind])
        print(f"seed {seed}", model.listed(), sep="\n")
        assert_right(model, mdpdsl.loads(model.listed()))


@pytest.mark.parametrize("way", ["in place", "copied", "swept", "centred", "phased"])
@pytest.mark.parametrize("kind", ["total", "discounted", "patient", "probability", "rare probability"])
def test_the_shortcuts_for_large_models(kind, way, monkeypatch):
    monkeypatch.setattr(shortcuts, "FEWEST_EDGES", 1)
    monkeypatch.setattr(mixing, "_fans_out", lambda _: way in ("centred", "phased"))
    monkeypatch.setattr(mixing, "_EDGES_FOR_PHASES", 0 if way == "phased" else 1000)
    monkeypatch.setattr(slabs, "FEWEST_EDGES", 1)
    monkeypatch.setattr(descent, "_MOST_SHARE", 1)
    monkeypatch.setattr(descent, "SMALL_BLOCK", 100 if way == "in place" else 1)
    monkeypatch.setattr(few_cycles, "_MOST_AHEAD", 1 if way == "swept" else 0)
    for seed in SEEDS[::2]:
        model = oracle.random_model(7000 + seed, **KINDS[kind])
        print(f"seed {seed}", model.listed(), sep="\n")
        assert_right(model, mdpdsl.loads(model.listed()))


@pytest.mark.parametrize("method", NAMED)
@pytest.mark.parametrize("kind", ["total", "discounted", "probability", "average", "probability game"])
def test_each_method_by_name(kind, method):
    unfit = {("average", "modified-policy-iteration"), ("probability game", "linear-programming")}
    for seed in SEEDS[::4]:
        model = oracle.random_model(1000 + seed, **KINDS[kind])
        print(f"seed {seed}", model.listed(), sep="\n")
        mdp = mdpdsl.loads(model.listed())
        if (kind, method) not in unfit:
            assert_right(model, mdp, method)
        elif kind == "average" or mdp.opponent.any():
            with pytest.raises(mdpdsl.SpecError, match="does not fit"):
                mdpdsl.solve(mdp, method)


@pytest.mark.parametrize("kind", KINDS)
def test_exact_fractions_are_the_truth(kind):
    for seed in SEEDS[::3]:
        model = oracle.random_model(2000 + seed, **KINDS[kind])
        print(f"seed {seed}", model.listed(), sep="\n")
        truth, solution = assert_right(model, mdpdsl.loads(model.listed(), exact=True))
        if truth:
            assert solution.values.tolist() == truth
            assert all(isinstance(value, int | Fraction) or math.isinf(value) for value in solution.values)


@pytest.mark.parametrize("kind", ["total", "discounted", "probability", "discounted game"])
def test_best_lists_exactly_the_ties(kind):
    for seed in SEEDS:
        model = oracle.random_model(3000 + seed, **KINDS[kind])
        print(f"seed {seed}", model.listed(), sep="\n")
        truth = oracle.optimum(model)
        if truth is None or math.inf in map(abs, truth):
            continue
        solution = mdpdsl.solve(mdpdsl.loads(model.listed()))
        for s in set(model.states) - model.goal:
            q = [oracle.q_value(model, truth, s, a) for a in range(len(model.actions[s]))]
            assert solution[s].best == [f"a{a}" for a, value in enumerate(q) if value == truth[s]]
            assert list(solution[s].q.values()) == pytest.approx(q, rel=1e-9, abs=1e-9 * smallest_payment(model))


def test_the_bias_is_that_of_the_policy():
    for seed in SEEDS:
        model = oracle.random_model(4000 + seed, measure="average")
        print(f"seed {seed}", model.listed(), sep="\n")
        solution = mdpdsl.solve(mdpdsl.loads(model.listed()))
        bias = oracle.Chain(model, numbers(solution, solution.policy)).bias()
        scale = max(abs(r) for actions in model.actions for edges in actions for _, r, _ in edges)
        assert solution.bias.tolist() == pytest.approx(bias, rel=1e-6, abs=1e-6 * scale)


@pytest.mark.parametrize("kind", ["total", "discounted", "horizon", "probability", "average", "discounted game"])
def test_the_variable_form_agrees_with_the_listed_form(kind, backend):
    for seed in SEEDS[:: 4 if backend == "plain" else 24]:
        model = oracle.random_model(5000 + seed, **KINDS[kind])
        print(f"seed {seed}", model.with_variables(), sep="\n")
        listed, computed = mdpdsl.loads(model.listed()), mdpdsl.loads(model.with_variables())
        for ours, theirs in zip(computed.to_dense(), listed.to_dense(), strict=True):
            assert ours == pytest.approx(theirs, rel=1e-13, abs=1e-13 * abs(theirs).max())
        assert_right(model, computed)


@pytest.mark.parametrize("kind", ["total", "discounted", "probability", "average"])
def test_the_uniform_policy_is_evaluated(kind):
    for seed in SEEDS:
        model = oracle.random_model(6000 + seed, **KINDS[kind])
        print(f"seed {seed}", model.listed(), sep="\n")
        chain = oracle.Chain(model, [[Fraction(1, len(own)) for _ in own] for own in model.actions])
        truth = chain.values()
        if None in truth:
            continue
        evaluation = mdpdsl.evaluate(mdpdsl.loads(model.listed()), "uniform")
        assert evaluation.values.tolist() == pytest.approx(truth, rel=1e-6, abs=1e-6 * smallest_payment(model))
