import math

import numpy as np
import pytest

import mdpdsl

ROBOT = mdpdsl.loads(mdpdsl.example("recycling_robot"))
# Always searching, by hand: high = 2 + 0.72 high + 0.18 low, and low = 0.54 low + 0.36 high.
SEARCHING = [14.375, 11.25]


@pytest.mark.parametrize(
    "policy",
    [
        {"high": "search", "low": "search"},
        {"high": {"search": 1, "wait": 0}, "low": "search"},
        lambda state: "search",
        [0, 0],
        np.array(["search", "search"]),
        np.array([[1.0, 0, 0], [1, 0, 0]]),
    ],
)
def test_every_form_of_policy(policy):
    assert mdpdsl.evaluate(ROBOT, policy).values == pytest.approx(SEARCHING)


def test_loss_mistakes_and_visits():
    evaluation = mdpdsl.evaluate(ROBOT, [0, 0])
    assert evaluation.loss == pytest.approx(1000 / 59 - 14.375)
    # The visits solve high = 1 + 0.72 high + 0.36 low, and low = 0.18 high + 0.54 low.
    assert evaluation.visits == pytest.approx([7.1875, 2.8125])
    (mistake,) = evaluation.mistakes()
    assert (mistake.state, mistake.action, mistake.best) == ("low", "search", ["recharge"])
    assert mistake.regret * mistake.visits == pytest.approx(evaluation.loss)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"high": "search", "lwo": "wait"}, "no state `lwo`(.|\n)*did you mean `low`"),
        ({"high": "recharge", "low": "wait"}, "`recharge` is not available in state `high`"),
        ({"high": "wait"}, "no action for state `low`"),
        ({"high": {"wait": 0.5}, "low": "wait"}, "add up to 0.5"),
        ([2, 0], "not available in state `high`"),
        ([0.0, 1.0], "must be whole numbers"),
        ([[2, -1, 0], [1, 0, 0]], "not all from 0 to 1"),
    ],
)
def test_a_bad_policy(policy, message):
    with pytest.raises(mdpdsl.SpecError, match=message):
        mdpdsl.evaluate(ROBOT, policy)


def test_dawdling_is_a_mistake_though_it_ties():
    mdp = mdpdsl.loads("state hall\naction wait -> hall\naction leave 1 : 1 -> end")
    evaluation = mdpdsl.evaluate(mdp, {"hall": "wait"})
    assert (evaluation.start_value, evaluation.loss, evaluation.visits.tolist()) == (0, 1, [math.inf, 0])
    assert [mistake[:3] for mistake in evaluation.mistakes()] == [("hall", "wait", ["leave"])]


@pytest.mark.parametrize("n", [10, 3000])
def test_the_visits_of_a_fair_walk(n):
    mdp = mdpdsl.loads(
        f"var x in 0..{n}\nstart x = 1\nterminal when x == 0 or x == {n}\naction bet\n0.5 : 1 -> x += 1\n0.5 : 1 -> x -= 1"
    )
    expected = [1 - 1 / n, *(2 * (n - x) / n for x in range(1, n)), 1 / n]
    assert mdpdsl.evaluate(mdp, "uniform").visits == pytest.approx(expected, rel=1e-5)


def test_with_a_horizon_a_solution_is_followed_step_by_step():
    mdp = mdpdsl.loads("horizon 3\nstate a\naction small 1 : 1 -> a\naction last 1 : 2.5 -> end")
    solution = mdpdsl.solve(mdp)
    followed = mdpdsl.evaluate(mdp, solution)
    assert (followed.start_value, followed.loss, followed.visits.tolist()) == (4.5, 0, [3, 1])
    assert [policy[0] for *_, policy in followed.steps()] == [1, 0, 0]
    assert mdpdsl.evaluate(mdp, solution.policy).start_value == 3


def test_in_a_game_the_opponent_does_its_best_or_follows_a_policy():
    game = mdpdsl.loads(
        "opponent when b\nstate a\naction on -> b\naction off 1 : 2 -> end\nstate b\naction kind 1 : 9 -> end\naction mean 1 : 1 -> end"
    )
    assert mdpdsl.evaluate(game, {"a": "on"}).start_value == 1
    assert mdpdsl.evaluate(game, {"a": "on"}, opponent="uniform").start_value == 5
    assert mdpdsl.evaluate(game, "uniform").loss == 0.5


def test_a_solution_of_another_model_goes_by_name():
    other = mdpdsl.solve(mdpdsl.loads(mdpdsl.example("recycling_robot"), {"beta": 1}))
    assert mdpdsl.evaluate(ROBOT, other).values == pytest.approx(SEARCHING)


def test_visits_in_a_dense_chain_with_no_narrow_cut():
    P = np.add.outer(np.arange(400), np.arange(400)) >= 399
    P = P / P.sum(axis=1, keepdims=True)
    visits = mdpdsl.evaluate(mdpdsl.from_arrays(P, np.ones((400, 1)), 0.9), "uniform").visits
    assert visits == pytest.approx(np.linalg.solve(np.eye(400) - 0.9 * P.T, np.eye(400)[0]))


def test_a_trap_that_is_never_reached_spoils_no_visits():
    P, far = np.zeros((700, 700)), np.arange(2, 700)
    P[far, far - 1], P[far, np.minimum(far + 1, 699)], P[1, 0] = 0.1, 0.9, 1
    visits = mdpdsl.evaluate(mdpdsl.from_arrays(P, np.zeros((700, 1)), 1, start=1), "uniform").visits
    assert visits.tolist() == [1, 1] + [0] * 698
