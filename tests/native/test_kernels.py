import os
import subprocess
import sys

import numpy as np

import mdpdsl
from mdpdsl.native import kernels

SCRIPT = """
import sys, mdpdsl
mdp = mdpdsl.loads(sys.argv[1])
print(mdpdsl.solve(mdp).start_value, *[name for name in ("numba", "scipy", "llvmlite", "networkx") if name in sys.modules])
"""
CHAIN = "var x in 0..200000 = 0\nterminal when x == 200000\naction go 1 : 1 -> x += 1"


def run(text, cache):
    environment = {**os.environ, "MDPDSL_CACHE": str(cache)}
    done = subprocess.run([sys.executable, "-c", SCRIPT, text], capture_output=True, text=True, env=environment)
    assert done.stderr == ""
    return done.stdout.split()


def test_a_small_model_imports_nothing_heavy_even_with_no_cache(tmp_path):
    (tmp_path / "file").touch()
    value, *imported = run(mdpdsl.example("gridworld_4x3"), tmp_path / "file" / "not a folder")
    assert (round(float(value), 4), {*imported} - {"llvmlite"}) == (0.7453, set())


def test_numba_is_needed_once_and_again_only_for_a_damaged_cache(tmp_path):
    assert "numba" in run(CHAIN, tmp_path)
    assert run(CHAIN, tmp_path) == ["200000.0", "llvmlite"]
    for path in (next(tmp_path.glob("_tarjan*.o")), *tmp_path.glob("*.pickle")):
        path.write_bytes(path.read_bytes()[:-40])
    assert run(CHAIN, tmp_path)[:2] == ["200000.0", "numba"]


def test_plain_and_native_kernels_give_the_same_bits(monkeypatch):
    mdp, solutions = mdpdsl.loads(mdpdsl.example("inventory")), []
    for way in ("plain", "native"):
        monkeypatch.setattr(kernels, "FORCED", way)
        solutions.append(mdpdsl.solve(mdp))
    assert np.array_equal(solutions[0].bounds, solutions[1].bounds)
