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


def test_the_5x5_grid_with_teleports():
    mdp = mdpdsl.loads("""
discount 0.9
var x in 1..5
var y in 1..5
action go(d in [[0, 1], [0, -1], [-1, 0], [1, 0]])
  let a = (x, y) == (2, 5)
  let b = (x, y) == (4, 5)
  let off = not (x + d[0] in 1..5 and y + d[1] in 1..5)
  a : 10 -> y = 1
  b : 5 -> y = 3
  off and not a and not b : -1 -> stay
  otherwise -> x += d[0], y += d[1]
""")
    for result, top in [
        (mdpdsl.solve(mdp), [21.98, 24.42, 21.98, 19.42, 17.48]),
        (mdpdsl.evaluate(mdp, "uniform"), [3.31, 8.79, 4.43, 5.32, 1.49]),
    ]:
        assert [round(result[f"x={x},y=5"].value, 2) for x in range(1, 6)] == top


def test_the_4x4_grid_under_the_uniform_policy():
    mdp = mdpdsl.loads("grid\n|G...\n|....\n|....\n|...G\ncell G -> end\nmove\n reward -1", exact=True)
    assert [mdpdsl.evaluate(mdp, "uniform")[f"({x},4)"].value for x in range(1, 5)] == [0, -14, -20, -22]


def test_cliff_walking():
    text = "grid\n" + "|............\n" * 3 + "|SCCCCCCCCCCG\ncell C : -100 -> S\ncell G -> end\nmove\n reward -1"
    result = mdpdsl.solve(mdpdsl.loads(text))["(1,1)"]
    assert result.q == {"up": -13, "down": -14, "left": -14, "right": -113}


def test_the_windy_grid():
    rows = "|..........\n" * 3
    solution = mdpdsl.solve(mdpdsl.loads(f"""
grid
{rows}|S......G..
{rows}
cell G -> end
param wind = [0, 0, 0, 1, 1, 1, 2, 2, 1, 0]
action go(dx in -1..1, dy in -1..1) when abs(dx) + abs(dy) == 1
  1 : -1 -> x = clamp(x + dx, 1, 10), y = clamp(y + dy + wind[x - 1], 1, 7)
"""))  # fmt: skip
    assert solution.start_value == -15


def test_frozen_lake():
    text = (
        "grid\n| SFFF\n| FHFH\n| FFFH\n| HFFG\ncell H -> end\ncell G : 1 -> end\nmove 1/3 forward, 1/3 left, 1/3 right"
    )
    assert mdpdsl.solve(mdpdsl.loads(text, horizon=100)).start_value == pytest.approx(0.7441902878, rel=1e-9)


def test_the_forest():
    text = """
var age in 0..2
action wait
  reward 4 * (age == 2)
  0.9 -> age = min(age + 1, 2)
  0.1 -> age = 0
action cut 1 : age -> age = 0
"""
    assert mdpdsl.solve(mdpdsl.loads(text, discount=0.9)).values == pytest.approx([26.244, 29.484, 33.484])
    assert mdpdsl.solve(mdpdsl.loads(text, objective="maximize average reward")).values == pytest.approx([3.24] * 3)
