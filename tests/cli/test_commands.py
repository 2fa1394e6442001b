"""The command line, as a process."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WORLD, ROBOT, GAMBLER = (ROOT / "specs" / f"{name}.mdp" for name in ("gridworld_4x3", "recycling_robot", "gambler"))
HARD = ROOT / "tests" / "solvers" / "hard"
COMMAND = [sys.executable, "-m", "mdpdsl"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


def run(*args, status=0, **environment):
    done = subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True, env=os.environ | environment)
    assert "Traceback" not in done.stderr
    assert done.returncode == status, done.stderr
    return done


def answer(*args):
    return json.loads(run(*args, "--json").stdout, parse_constant=pytest.fail)


def test_a_grid_is_printed_as_its_map():
    assert """
0.8516  0.9078  0.9578      +1        >  >  >  +1
0.8016       #  0.7003      -1        ^  #  ^  -1
0.7453  0.6953  0.6514  0.4279        ^  <  <   <
""" in run("solve", WORLD).stdout  # fmt: skip


def test_json():
    result = answer("solve", WORLD, "--state", "(3, 1)", "--state", "(4,3)")
    state, terminal = result["states"]
    assert result["n_states"] == 11
    assert [result["start_value"], *result["start_bounds"]] == pytest.approx([0.7453082] * 3)
    assert (state["state"], state["action"], state["best"]) == ("(3,1)", "left", ["left"])
    assert state["q"] == pytest.approx({"up": 0.6325424, "down": 0.5934557, "left": 0.6514155, "right": 0.4375089})
    assert terminal == {"state": "(4,3)", "value": 0, "bounds": [0, 0], "action": None, "best": [], "q": {}}
    assert "states" not in answer("solve", WORLD, "--summary")
    assert answer("solve", HARD / "negative_trap.mdp", "--state", "bog")["states"][0]["bounds"] == ["-inf", "-inf"]
    assert answer("solve", HARD / "periodic_average.mdp")["states"][0]["bias"] == pytest.approx(1.25)


def test_a_large_model_prints_a_summary_and_streams_all_on_request():
    assert "to see more: --state" in run("solve", GAMBLER, "-p", "goal=300").stdout
    states = answer("solve", ROOT / "benchmarks/workloads/ladder.mdp", "-p", "N=30000")["states"]
    assert [state["state"] for state in states] == [f"rung={i}" for i in range(30001)]


def test_check_compile_and_example(tmp_path):
    assert "gridworld_4x3" in run("example").stdout
    (spec := tmp_path / "w.mdp").write_text(run("example", "gridworld_4x3").stdout)
    sizes = answer("check", spec)
    assert (sizes["n_states"], sizes["n_choices"], sizes["n_edges"]) == (11, 36, 96)
    run("compile", spec, "-o", tmp_path / "w.npz")
    assert run("solve", tmp_path / "w.npz").stdout == run("solve", spec).stdout
    run("render", tmp_path / "w.npz", "--from", "(1,1)", "--depth", "1", "--policy", "-o", tmp_path / "w.dot")
    assert 'label="0.8:-0.04"' in (tmp_path / "w.dot").read_text()


def test_results_go_to_a_spreadsheet_as_text_and_come_back_as_a_policy(tmp_path):
    (spec := tmp_path / "m.mdp").write_text('state "=1+1"\naction "-x" 1 : -2 -> end\naction "@y" 1 : -3 -> end')
    run("solve", spec, "-o", table := tmp_path / "out.csv")
    assert list(csv.reader(table.read_text().splitlines()))[1][:3] == ["'=1+1", "'-x", "-2.0"]
    assert answer("evaluate", spec, "--policy", table)["loss"] == 0


def test_every_step_of_a_horizon(tmp_path):
    run("solve", HARD / "finite_horizon.mdp", "--all-steps", "-o", table := tmp_path / "steps.csv")
    assert answer("evaluate", HARD / "finite_horizon.mdp", "--policy", table)["start_value"] == pytest.approx(10.4976)
    assert {"steps_left": 1, "state": "tree", "action": "fell", "value": 5} in answer(
        "solve", HARD / "finite_horizon.mdp", "--all-steps"
    )["steps"]


def test_evaluate():
    result = answer("evaluate", ROBOT, "--policy", "uniform")
    assert (result["start_value"], result["loss"]) == pytest.approx((810 / 61, 1000 / 59 - 810 / 61))
    assert {"state", "value", "bounds", "action", "best", "q", "visits", "loss"} <= set(result["states"][0])
    assert "where it goes wrong" in run("evaluate", WORLD, "--policy", "uniform").stdout


def test_a_trace_matches_a_hand_calculation():
    sweeps = answer("solve", ROBOT, "--trace")["trace"]
    # high = 2 + 0.9 * (0.8 * 2 + 0.2 * 1), and low = 1 + 0.9 * 1.
    assert [sweep["values"] for sweep in sweeps[:3]] == [
        {"high": 0, "low": 0},
        {"high": 2, "low": 1},
        pytest.approx({"high": 3.62, "low": 1.9}),
    ]
    rounds = run("solve", ROBOT, "--trace", "--method", "policy-iteration").stdout.splitlines()
    assert rounds[1].split() == ["1", "14.375", "search", "11.25", "search", "1"]
    assert "-0.0400  -0.0400   0.7920" in run("solve", WORLD, "--trace").stdout


def test_explain_and_exact():
    text = run("solve", GAMBLER, "-p", "goal=8", "--exact", "--state", "capital=3", "--explain").stdout
    assert "2/5 * (0 + V(capital=4))  = 2/5 * (0 + 2/5)" in text
    assert "V(capital=3) = 32/125" in text


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["check", HARD / "bad_sum.mdp"], 1, "bad_sum.mdp:5:3"),
        (["solve", HARD / "oscillating.mdp"], 1, "`rising`, `falling`"),
        (["solve", ROOT / "specs/inventory.mdp", "--exact"], 1, "not fractions"),
        (["solve", ROOT / "docs/gridworld_3x3.png"], 1, "not UTF-8"),
        (["solve", "missing.mdp"], 2, "does not exist"),
        (["solve", WORLD, "-p", "stpe=1"], 2, "did you mean `step`"),
        (["solve", WORLD, "-p", "step"], 2, "NAME=VALUE"),
        (["solve", WORLD, "--discount", "2"], 2, "from 0 to 1"),
        (["solve", WORLD, "--objective", "win"], 2, "`maximize` or `minimize`"),
        (["solve", WORLD, "--state", "(2,2)"], 2, "no state `(2,2)`"),
        (["solve", WORLD, "--method", "magic"], 2, "no method"),
        (["solve", WORLD, "--tolerance", "nan"], 2, "tolerance"),
        (["solve", WORLD, "-o", WORLD], 2, "would be overwritten"),
        (["solve", WORLD, "-o", "no/such/folder.csv"], 2, "no folder"),
        (["evaluate", WORLD, "--policy", "missing.csv"], 2, "missing.csv"),
        (["render", WORLD, "-o", "picture.bmp"], 2, "`.svg`"),
        (["compile", WORLD, "-o", "model.txt"], 2, "`.npz`"),
        (["example", "gambeler"], 2, "did you mean `gambler`"),
    ],
)
def test_exit_status_and_message(args, status, message):
    assert message in run(*args, status=status).stderr


def test_names_cannot_steer_a_terminal_and_survive_one_without_unicode(tmp_path):
    (spec := tmp_path / "m.mdp").write_text('title "\x1b[2J"\nstate "終\x1b[31m"\n1 : 1 -> end', encoding="utf-8")
    assert "\\u7d42\\x1b[31m" in run("solve", spec, PYTHONIOENCODING="ascii").stdout


@posix_only
def test_a_closed_pipe_is_quiet():
    process = subprocess.Popen(
        [*COMMAND, "solve", str(GAMBLER), "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.close()
    assert process.stderr.read() == b""


@posix_only
def test_long_work_shows_progress_on_a_terminal_and_ctrl_c_stops_it():
    screen, terminal = os.openpty()
    process = subprocess.Popen(
        [*COMMAND, "solve", str(ROBOT), "--discount", "1", "--horizon", "10**9"], stderr=terminal
    )
    os.close(terminal)
    try:
        shown = b""
        while b"solving: step" not in shown:
            shown += os.read(screen, 1000)
        pressed = time.monotonic()
        process.send_signal(signal.SIGINT)
        assert process.wait(5) == -signal.SIGINT
        assert time.monotonic() - pressed < 2
    finally:
        process.kill()
        os.close(screen)


def test_simulate_and_learn(tmp_path):
    learned = answer("learn", WORLD, "--episodes", 20_000, "--seed", 1, "-o", policy := tmp_path / "policy.csv")
    assert (learned["episodes"], learned["optimal_value"]) == (20_000, pytest.approx(0.7453082))
    assert answer("evaluate", WORLD, "--policy", policy)["start_value"] == pytest.approx(learned["learned_value"])
    run_ = answer("simulate", WORLD, "--policy", policy, "--episodes", 5000, "--seed", 1)
    assert run_["mean_return"] == pytest.approx(learned["learned_value"], abs=4 * run_["standard_error"])
    assert "the optimum is 16.94915" in run("learn", ROBOT, "--episodes", 20, "--seeds", 2).stdout
    assert "root mean square error" in run("learn", ROBOT, "--episodes", 20, "--algorithm", "td0").stdout


def played(*args, typed):
    done = subprocess.run([*COMMAND, "play", *map(str, args)], input=typed, capture_output=True, text=True, check=True)
    return done.stdout


def test_play_by_hand_with_hints():
    text = played(ROOT / "specs/cliff_walking.mdp", typed="hint\njump\nu\n" + "right\n" * 11 + "Down\n")
    assert ["up", "-13", "best"] in [line.removeprefix("> ").split() for line in text.splitlines()]
    assert "`jump` is not available" in text
    assert "over after 13 steps, with a return of -13" in text


@pytest.mark.parametrize("side", [[], ["--second"]])
def test_play_against_the_optimal_opponent(side):
    text = played(ROOT / "specs/tic_tac_toe.mdp", "--seed", 0, *side, typed="".join(f"{i}\n" for i in range(9)) * 2)
    assert "the episode is over" in text
    assert f"return of {-1 if side else 1} " not in text
