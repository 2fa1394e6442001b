import runpy
from pathlib import Path

import pytest

import mdpdsl

EXAMPLES = Path(__file__).parent.parent / "examples"


def output(name, capsys):
    runpy.run_path(str(EXAMPLES / name))
    return capsys.readouterr().out


def test_solve_a_spec(capsys):
    assert "step -0.04: go left  for 0.6514" in output("solve_a_spec.py", capsys)


def test_use_the_tensors(capsys):
    assert float(output("use_the_tensors.py", capsys).split()[-1]) < 1e-6


def test_score_a_rule_of_thumb(capsys):
    assert output("score_a_rule_of_thumb.py", capsys).count("beats") == 3


@pytest.mark.parametrize("name", mdpdsl.examples())
def test_each_spec_has_a_title_and_no_warning(name):
    mdp = mdpdsl.loads(mdpdsl.example(name))
    assert mdp.title
    assert mdp.warnings == ()
