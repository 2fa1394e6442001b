"""Published numbers, from Russell and Norvig, Sutton and Barto, and Neller and Presser."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import poisson

import mdpdsl


def spec(name, **options):
    return mdpdsl.loads(mdpdsl.example(name), **options)


def test_the_4x3_world(backend):
    solution = mdpdsl.solve(spec("gridworld_4x3"))
    table = {
        "(1,3)": (0.8516, "right"), "(2,3)": (0.9078, "right"), "(3,3)": (0.9578, "right"), "(4,3)": (0, None),
        "(1,2)": (0.8016, "up"), "(3,2)": (0.7003, "up"), "(4,2)": (0, None),
        "(1,1)": (0.7453, "up"), "(2,1)": (0.6953, "left"), "(3,1)": (0.6514, "left"), "(4,1)": (0.4279, "left"),
    }  # fmt: skip
    assert {r.state: (round(r.value, 4), r.action) for r in solution.results()} == table
    assert solution["(3,1)"].best == ["left"]
    assert solution["(3,1)"].q["up"] == pytest.approx(0.632542, abs=1e-6)


@pytest.mark.parametrize(
    "step", [-1.6497075, -1.5642591, -0.7311384, -0.4526245, -0.0849888, -0.0448331, -0.0273573, -0.0221453]
)
def test_the_4x3_policy_changes_at_the_known_step_rewards(step):
    below, above = (mdpdsl.solve(spec("gridworld_4x3", params={"step": step + d})).policy for d in (-2e-7, 2e-7))
    assert np.count_nonzero(below != above) == 1


def test_the_3x3_world():
    result = mdpdsl.solve(spec("gridworld_3x3"))["(2,1)"]
    assert (result.value, result.action) == (pytest.approx(0.892232, abs=1e-6), "left")


def test_the_gambler():
    solution = mdpdsl.solve(spec("gambler"))
    values = [solution[f"capital={capital}"].value for capital in (25, 50, 75, 99)]
    assert values == pytest.approx([0.16, 0.4, 0.64, 0.9643329672], rel=1e-9)
    assert mdpdsl.solve(spec("gambler", params={"goal": 8}, exact=True))["capital=3"].value == Fraction(32, 125)


def test_jacks_car_rental():
    solution = mdpdsl.solve(spec("car_rental"))
    values = [solution[f"a={n},b={n}"].value for n in (0, 10, 20)]
    assert values == pytest.approx([421.414063, 574.948324, 636.989607], rel=1e-6)


def test_the_recycling_robot():
    # Searching when high and recharging when low: high = 2 + 0.9 * (0.8 * high + 0.2 * 0.9 * high).
    solution = mdpdsl.solve(spec("recycling_robot", exact=True))
    high = 2 / (1 - Fraction("0.72") - Fraction("0.162"))
    assert solution.values.tolist() == [high, Fraction("0.9") * high]


def test_the_inventory_against_plain_value_iteration():
    def outcomes(stock, n):
        sold = np.arange(stock + n + 1)
        chance = np.append(poisson.pmf(sold[:-1], 6), poisson.sf(stock + n - 1, 6))
        left = stock + n - sold
        return chance, 8 * sold - (4 + 2 * n if n else 0) - 0.1 * left, left

    table = [[outcomes(stock, n) for n in range(21 - stock)] for stock in range(21)]
    values = np.zeros(21)
    for _ in range(500):
        values = np.array([max(p @ (r + 0.95 * values[left]) for p, r, left in row) for row in table])
    assert mdpdsl.solve(spec("inventory")).values == pytest.approx(values, rel=1e-9)


def test_tic_tac_toe_is_a_draw():
    game = spec("tic_tac_toe")
    solution = mdpdsl.solve(game)
    assert (game.n_states, solution.start_value, solution.certified) == (5478, 0, True)
    assert mdpdsl.evaluate(game, solution).start_value == 0


def test_x_beats_a_random_player_191_times_in_192():
    text = mdpdsl.example("tic_tac_toe").replace("opponent when mover == O", "").split("action mark")[0]
    text += """
action mark(i in 0..8) when mover == X and board[i] == empty
  -> board[i] = X
action reply when mover == O
  draw i ~ uniform(k for k in 0..8 if board[k] == empty)
  -> board[i] = O
"""
    assert mdpdsl.solve(mdpdsl.loads(text)).start_value == pytest.approx(191 / 192)


def test_pig_to_100():
    solution = mdpdsl.solve(spec("pig"))
    assert solution.certified
    assert solution.start_value == pytest.approx(0.5305927, abs=1e-7)


def test_the_2x3_grid():
    q = mdpdsl.solve(spec("gridworld_2x3")).q
    assert set(q[~np.isnan(q)].round(9)) == {100, 90, 81, 72.9}


def test_the_5x5_grid_with_teleports():
    mdp = spec("gridworld_5x5")
    for result, top in [
        (mdpdsl.solve(mdp), [21.98, 24.42, 21.98, 19.42, 17.48]),
        (mdpdsl.evaluate(mdp, "uniform"), [3.31, 8.79, 4.43, 5.32, 1.49]),
    ]:
        assert [round(result[f"({x},5)"].value, 2) for x in range(1, 6)] == top


def test_the_4x4_grid_under_the_uniform_policy():
    result = mdpdsl.evaluate(spec("gridworld_4x4", exact=True), "uniform")
    assert [result[f"({x},4)"].value for x in range(1, 5)] == [0, -14, -20, -22]


def test_cliff_walking():
    assert mdpdsl.solve(spec("cliff_walking"))["(1,1)"].q == {"up": -13, "down": -14, "left": -14, "right": -113}


def test_the_windy_grid():
    assert mdpdsl.solve(spec("windy_gridworld")).start_value == -15


def test_frozen_lake():
    assert mdpdsl.solve(spec("frozen_lake")).start_value == pytest.approx(0.7441902878, rel=1e-9)


def test_the_taxi():
    taxi = spec("taxi")
    assert (taxi.n_states, np.count_nonzero(taxi.start)) == (500, 300)
    assert mdpdsl.solve(taxi).start_value == pytest.approx(7.93)


def test_blackjack_when_sticking_on_20():
    def policy(state):
        fields = dict(field.split("=") for field in state.split(","))
        play = "stick" if int(fields["hand"]) >= 20 else "hit"
        return {"deal": "deal", "player": play, "dealer": "watch"}[fields["turn"]]

    result = mdpdsl.evaluate(spec("blackjack"), policy)["turn=player,hand=13,usable=true,house=2,house_usable=false"]
    assert result.value == pytest.approx(-0.2772042, abs=1e-7)


def test_the_forest():
    assert mdpdsl.solve(spec("forest")).values == pytest.approx([26.244, 29.484, 33.484])
    average = spec("forest", objective="maximize average reward", discount=1)
    assert mdpdsl.solve(average).values == pytest.approx([3.24] * 3)
