from pathlib import Path

import numpy as np
import pytest

import mdpdsl

SPECS = {
    "named": 'title "é"\nstate "=a"\n0.5 : 1 -> b\n0.5 : 3 -> b\nterminal b : 2',
    "grid": mdpdsl.example("gridworld_4x3"),
    "variables": "param k = [1, 2]\nhorizon 2 : x\nopponent when on\nvar x in 0..1 step 0.5 = 0\nvar on in bool\nvar v[2] in {a, b} = a\n"
    "action go(d in k)\n0.5 : d -> x = 0.25 * d, v[0] = b\n0.5 -> end",
    "probability": "var x in 0..3\nminimize probability of x == 3\naction go\n0.5 -> x = min(x + 1, 3)\n0.5 -> end",
}


def description(mdp):
    graph = mdpdsl.to_networkx(mdp)
    results = list(mdpdsl.solve(mdp).results())
    return (
        mdp.title,
        mdp.objective,
        dict(mdp.params),
        mdp.start.tolist(),
        results,
        list(graph.edges(data=True)),
        mdp.layout and mdp.layout.symbols,
    )


@pytest.mark.parametrize("name", SPECS)
def test_a_model_comes_back_whole(name, tmp_path):
    mdp, path = mdpdsl.loads(SPECS[name]), tmp_path / "MODEL.NPZ"
    mdpdsl.save(mdp, path)
    assert description(mdpdsl.load(path)) == description(mdp)
    with np.load(path) as arrays:
        assert all(arrays[key].dtype != object for key in arrays)
        assert arrays["version"] == 1


def test_version_1_still_opens():
    mdp = mdpdsl.load(Path(__file__).with_name("version_1.npz"))
    assert mdpdsl.solve(mdp)["(1,1)"].value == pytest.approx(0.7453, abs=1e-4)
    assert mdp.layout.symbol(4, 3) == "+1"


def test_a_compiled_model_takes_another_objective(tmp_path):
    mdpdsl.save(mdpdsl.loads(SPECS["grid"]), tmp_path / "m.npz")
    mdp = mdpdsl.load(tmp_path / "m.npz", horizon=5, objective='maximize probability of "(4,3)"')
    assert (
        mdpdsl.solve(mdp)["(2,3)"].value
        == mdpdsl.solve(mdpdsl.loads(SPECS["grid"], horizon=5, objective="maximize probability of x + y == 7"))[
            "(2,3)"
        ].value
    )
    assert mdpdsl.solve(mdp)["(4,3)"].value == 1
    with pytest.raises(ValueError, match="numbers fixed"):
        mdpdsl.load(tmp_path / "m.npz", {"step": 1})


@pytest.mark.parametrize(
    "damage",
    [
        lambda a: a.update(target=a["target"] + 100),
        lambda a: a.update(first_edge=a["first_edge"][::-1]),
        lambda a: a.update(probability=a["probability"] * 2),
        lambda a: a.update(reward=a["reward"] * np.nan),
        lambda a: a.update(start=a["start"].astype(object)),
        lambda a: a.update(header="{}"),
        lambda a: a.pop("format"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(damage, tmp_path):
    mdpdsl.save(mdpdsl.loads(SPECS["grid"]), path := tmp_path / "m.npz")
    arrays = dict(np.load(path))
    damage(arrays)
    np.savez(path, **arrays)
    with pytest.raises(mdpdsl.SpecError, match="or it is damaged"):
        mdpdsl.load(path)


def test_a_cut_file_and_a_newer_one_are_refused(tmp_path):
    mdpdsl.save(mdpdsl.loads(SPECS["grid"]), path := tmp_path / "m.npz")
    arrays, data = dict(np.load(path)), path.read_bytes()
    path.write_bytes(data[:-100])
    with pytest.raises(mdpdsl.SpecError, match="damaged"):
        mdpdsl.load(path)
    np.savez(path, **arrays | {"version": 2})
    with pytest.raises(mdpdsl.SpecError, match="format version 2"):
        mdpdsl.load(path)
