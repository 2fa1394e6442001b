"""Small models that break common solvers. `hard/expected.json` has their exact answers."""

import json
import math
from fractions import Fraction
from pathlib import Path

import pytest

import mdpdsl
from mdpdsl.solvers import methods

FOLDER = Path(__file__).with_name("hard")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.fixture(autouse=True)
def give_up_sooner(monkeypatch):
    monkeypatch.setattr(methods, "MOST_SWEEPS", 5000)


def assert_as_expected(name, method):
    expected = EXPECTED[name]
    if expected.get("refused"):
        with pytest.raises(mdpdsl.SpecError, match=r"add up to 1\.2|never settles"):
            mdpdsl.solve(mdpdsl.load(FOLDER / name), method)
        return
    solution = mdpdsl.solve(mdpdsl.load(FOLDER / name), method)
    assert solution.certified
    assert solution.start_bounds[0] <= float(expected["start_value"]) <= solution.start_bounds[1]
    for state, value in expected["values"].items():
        result = solution[state]
        assert result.bounds[0] <= float(value) <= result.bounds[1]
        assert result.value == pytest.approx(float(value), rel=1e-6, abs=0)
        assert result.action in expected.get("action", {}).get(state, [result.action])
        assert result.best == expected.get("best", {}).get(state, result.best)


@pytest.mark.parametrize("name", EXPECTED)
def test_default_settings(name, backend):
    assert_as_expected(name, "auto")


@pytest.mark.parametrize("method", [name for name in methods.METHODS if name != "auto"])
@pytest.mark.parametrize("name", EXPECTED)
def test_each_method(name, method):
    unfit = {
        "finite_horizon.mdp": method != "value-iteration",
        "bounded_reach.mdp": method != "value-iteration",
        "game.mdp": method == "linear-programming",
        "multichain_average.mdp": method == "modified-policy-iteration",
        "periodic_average.mdp": method == "modified-policy-iteration",
    }
    if unfit.get(name):
        with pytest.raises(mdpdsl.SpecError, match=r"does not fit(.|\n)*use `auto`.*`value-iteration`"):
            mdpdsl.solve(mdpdsl.load(FOLDER / name), method)
    else:
        assert_as_expected(name, method)


def test_a_method_that_cannot_get_there_says_so():
    solution = mdpdsl.solve(mdpdsl.load(FOLDER / "discount_near_one.mdp"), "value-iteration")
    assert solution.notes == ["value-iteration cannot reach the tolerance in reasonable time, so `auto` took over"]


def test_an_infinite_value_names_its_cycle():
    (note,) = mdpdsl.solve(mdpdsl.load(FOLDER / "positive_cycle.mdp")).notes
    assert "`grind` (work) -> `refill` (work) -> `grind`" in note
    assert all(word in note for word in ("discount", "horizon", "average"))


@pytest.mark.parametrize("n", [40, 100, 300, 700])
def test_an_escape_that_floats_cannot_see(n):
    solution = mdpdsl.solve(mdpdsl.load(FOLDER / "haddad.mdp", {"n": n}))
    assert solution.certified
    assert solution.start_bounds[0] <= 0.7 <= solution.start_bounds[1]


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("lines", "value"),
    [
        (
            "maximize average reward;state a;action go;otherwise : -2 -> b;action idle 1 : -0.5 -> a;state b;1e-17 -> a;otherwise -> b",
            Fraction(-2, 10**17 + 1),
        ),
        ("maximize average reward;state a;otherwise : 1/3 -> a", Fraction(1, 3)),
        (
            "minimize cost;opponent when b;state a;action x 1 : 0.1 -> b;action y;0.5 -> b;0.5 : -1 -> end;state b;-> a",
            -1,
        ),
        (
            "opponent when a;state a;action x 1 : -1 -> b;action y -> b;state b;action x 1 : -3 -> b;action y 1 : 2 -> b",
            math.inf,
        ),
    ],
)
def test_rare_moves_and_endless_games(lines, value, exact):
    solution = mdpdsl.solve(mdpdsl.loads(lines.replace(";", "\n"), exact=exact))
    assert solution.certified
    assert solution.start_value == (value if exact else pytest.approx(value, rel=1e-6, abs=0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state a\n1 : 1e308 -> b\nstate b\n1 : 1e308 -> end", "too large"),
        ("horizon 10**12\nstate a\n1 : 1 -> a", "too long"),
    ],
)
def test_what_is_out_of_reach_is_refused(text, message):
    with pytest.raises(mdpdsl.SpecError, match=message):
        mdpdsl.solve(mdpdsl.loads(text))


def test_an_infinite_start_value_has_infinite_bounds():
    solution = mdpdsl.solve(mdpdsl.loads("start a, b\nstate a\n1 : -1 -> a\nstate b\n0.3 : -1 -> b\n0.7 -> end"))
    assert (solution.start_bounds, solution.certified) == ((-math.inf, -math.inf), True)
