import numpy as np
import pytest

import mdpdsl
from mdpdsl.native import threads
from tests import oracle

WORLD = mdpdsl.loads(mdpdsl.example("gridworld_4x3"))


@pytest.mark.parametrize(
    "kind",
    [
        {"discount": "3/4"},
        {"horizon": 3, "discount": "1/2"},
        {"measure": "probability", "horizon": 4},
        {"game": True, "discount": "1/2"},
    ],
)
def test_the_mean_return_is_the_true_value(kind):
    for seed in range(25):
        model = oracle.random_model(seed, **kind)
        run = mdpdsl.simulate(mdpdsl.loads(model.listed()), episodes=4000, seed=seed)
        scale = max(abs(x) for x in [*model.worth, *(r for own in model.actions for edges in own for _, r, _ in edges)])
        assert abs(run.mean_return - oracle.optimum(model)[0]) <= 4.5 * run.standard_error + 1e-7 * scale, seed


def test_a_reward_distribution_keeps_its_spread_and_a_horizon_its_worth():
    mdp = mdpdsl.loads(
        "horizon 1 : 100 * x\ndiscount 0.5\nvar x in 0..1 = 0\naction pull\n draw k ~ binomial(4, 0.5)\n 1 : k -> x = 1"
    )
    run = mdpdsl.simulate(mdp, episodes=40_000, seed=0)
    assert set(run.returns) == {50, 51, 52, 53, 54}
    assert (run.standard_deviation, run.notes) == (pytest.approx(1, abs=0.02), [])


def test_the_uniform_policy_and_an_average():
    robot = mdpdsl.loads(mdpdsl.example("recycling_robot"))
    run = mdpdsl.simulate(robot, "uniform", 20_000, seed=0)
    assert run.mean_return == pytest.approx(810 / 61, abs=4 * run.standard_error)
    assert "moves the mean by at most" in run.notes[0]
    shuttle = mdpdsl.loads("maximize average reward\nstate a\n1 : 5 -> b\nstate b\n1 : 0 -> a")
    assert mdpdsl.simulate(shuttle, episodes=2).mean_return == 2.5


def test_an_endless_episode_is_cut_off_and_announced():
    run = mdpdsl.simulate(mdpdsl.loads("state a\n1 : 1 -> a"), "uniform", max_steps=50)
    assert (run.mean_return, run.cut_off.tolist()) == (50, [True])
    assert "cut off after 50 steps" in run.notes[0]


def test_a_trajectory_adds_up_and_scores_the_same_as_a_path():
    run = mdpdsl.simulate(WORLD, "uniform", seed=3)
    assert sum(step.reward for step in run.trajectory) == pytest.approx(run.mean_return)
    words = [run.start, *(word for step in run.trajectory for word in (step.action, step.next_state))]
    assert mdpdsl.score_path(WORLD, words).total == pytest.approx(run.mean_return)


def test_nine_steps_return_0_68():
    path = ["(1,1)", "(1,2)", "(1,3)", "(1,2)", "(1,3)", "(2,3)", "(3,3)", "(3,2)", "(3,3)", "(4,3)"]
    assert mdpdsl.score_path(WORLD, path).total == pytest.approx(0.68)
    assert mdpdsl.score_path(WORLD, ["(1,1)", "up", "(1,2)", "left", "(1,3)"]).probability == pytest.approx(0.08)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("(1,1) (3,3)", "no action leads"),
        ("(1,1) down (1,2)", "`down` never leads"),
        ("(3,3) (4,3) (3,3)", "ends in"),
        ("(1,1) up", "no state `up`"),
    ],
)
def test_an_impossible_path(path, message):
    with pytest.raises(mdpdsl.SpecError, match=message):
        mdpdsl.score_path(WORLD, path.split())


def test_a_seed_gives_the_same_on_one_thread_and_in_plain_python(monkeypatch):
    def results():
        learned = mdpdsl.learn(WORLD, steps=3000, seed=7, seeds=3)
        return [mdpdsl.simulate(WORLD, episodes=2000, seed=7).returns, np.nan_to_num(learned.q), learned.seed_values]

    monkeypatch.setattr("mdpdsl.native.kernels.FORCED", "native")
    first = results()
    monkeypatch.setattr("mdpdsl.native.kernels.FORCED", "plain")
    monkeypatch.setattr(threads, "_THREADS", 1)
    assert all(map(np.array_equal, first, results()))


def test_with_no_step_left_the_start_has_its_worth():
    mdp = mdpdsl.loads("horizon 0 : 7\nstate a\naction x -> a\naction y -> a")
    assert mdpdsl.simulate(mdp).mean_return == mdpdsl.evaluate(mdp, mdpdsl.solve(mdp)).start_value == 7


TRAP = """
state s
  action risky
    0.25 : 1 -> trap
    0.75 : 1 -> home
  action safe 1 : 4 -> home
state trap
  action stay -> trap
  action climb 1 : 9 -> home
terminal home
"""


def test_an_episode_that_can_never_end_makes_the_mean_infinite():
    mdp = mdpdsl.loads("minimize cost until end else inf" + TRAP)
    stuck = mdpdsl.simulate(mdp, {"s": "risky", "trap": "stay"}, episodes=100, seed=1)
    assert (stuck.mean_return, stuck.lengths.max(), stuck.cut_off.any()) == (float("inf"), 1, False)
    assert mdpdsl.simulate(mdp, {"s": "safe", "trap": "stay"}, episodes=100, seed=1).mean_return == 4
    assert set(mdpdsl.simulate(mdp, {"s": "risky", "trap": "climb"}, episodes=100, seed=1).returns) == {1, 10}


def test_an_episode_stops_once_it_can_never_reach_its_goal_or_any_end():
    run = mdpdsl.simulate(mdpdsl.loads("minimize probability of home" + TRAP), episodes=2000, seed=1)
    assert (run.lengths.max(), run.cut_off.any()) == (1, False)
    assert abs(run.mean_return - 0.75) < 4 * run.standard_error
