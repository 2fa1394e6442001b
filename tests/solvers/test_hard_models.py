"""Small models that break common solvers. `hard/expected.json` has their exact answers."""

import json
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
