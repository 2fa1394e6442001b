"""Shared fixtures, and the examples in the docs as tests."""

import shlex
import subprocess
import sys

import pytest
from sybil import Sybil
from sybil.parsers.markdown import CodeBlockParser, PythonCodeBlockParser

import mdpdsl
from mdpdsl.machine import engine
from mdpdsl.native import kernels


@pytest.fixture(params=["plain", "native"])
def backend(request, monkeypatch):
    """Runs a test in plain Python, and again with everything compiled from the first step."""
    is_native = request.param == "native"
    monkeypatch.setattr(engine, "INTERPRETED_SECONDS", 0.0 if is_native else 1e9)
    monkeypatch.setattr(kernels, "FORCED", request.param)
    return request.param


def _compiles(example):
    assert mdpdsl.solve(mdpdsl.loads(example.parsed)).certified


def _prints(example):
    command, _, expected = example.parsed.partition("\n")
    done = subprocess.run([sys.executable, "-m", *shlex.split(command)[1:]], capture_output=True, text=True, check=True)
    assert done.stdout == expected


pytest_collect_file = Sybil(
    [PythonCodeBlockParser(), CodeBlockParser("mdp", _compiles), CodeBlockParser("console", _prints)],
    patterns=["README.md", "docs/*.md"],
).pytest()
