"""Elimination over a nested dissection, against SciPy and a closed form."""

import os

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

from mdpdsl.native import kernels
from mdpdsl.solvers import fronts
from mdpdsl.solvers.chain import Chain
from mdpdsl.solvers.fronts import Fronts


def chain_from(weights, exits, constants):
    weights = sparse.csr_array(weights)
    weights = weights - sparse.diags_array(weights.diagonal())
    weights.eliminate_zeros()
    totals = weights.sum(axis=1) + exits
    weights = (sparse.diags_array(1 / totals) @ weights).tocsr()
    first, target = weights.indptr.astype(np.int32), weights.indices.astype(np.int32)
    return Chain(first, target, weights.data, constants / totals, exits / totals), weights


def random_chain(seed, most_side=40):
    """A lattice of one to three dimensions with gaps, ends, jumps and hubs."""
    rng = np.random.default_rng(seed)
    dimensions = rng.integers(1, 4)
    sides = rng.integers(1, int(most_side ** (2 / dimensions)) + 1, dimensions)
    n, strides = int(sides.prod()), np.cumprod([1, *sides[:-1]])
    source = np.tile(np.arange(n), 2 * dimensions)
    target = np.clip(source + np.repeat([*strides, *-strides], n), 0, n - 1)
    hub, spokes = np.full(n // 2, rng.integers(n)), rng.integers(0, n, n // 2)
    for more in ((hub, spokes), (spokes, hub), rng.integers(0, n, (2, 10))):
        if rng.random() < 0.3:
            source, target = np.append(source, more[0]), np.append(target, more[1])
    is_end = rng.random(n) < rng.choice([0, 0.01, 0.3])
    chance = rng.random(len(source)) * (rng.random(len(source)) < rng.choice([0.3, 0.6, 1])) * ~is_end[source]
    return chain_from(sparse.coo_array((chance, (source, target)), (n, n)), rng.random(n) / 1000, rng.normal(size=n))


@pytest.mark.parametrize("seed", range(int(os.environ.get("MDPDSL_SEEDS", 60))))
def test_values_and_entries(seed, monkeypatch):
    monkeypatch.setattr(fronts, "_WORTH_THREADS", 0 if seed % 2 else 10**12)
    chain, weights = random_chain(seed)
    system, start = (sparse.eye_array(len(chain.exit)) - weights).tocsc(), np.abs(chain.constant)
    found, values = Fronts.of(chain), spsolve(system, chain.constant)
    assert found.values() == pytest.approx(values, abs=1e-9 * np.abs(values).max())
    assert found.entries(start) == pytest.approx(spsolve(system.T, start), rel=1e-9)


def test_plain_and_native_give_the_same_bits(monkeypatch):
    results = []
    for way in ("plain", "native"):
        monkeypatch.setattr(kernels, "FORCED", way)
        results.append(np.concatenate([Fronts.of(random_chain(seed, 16)[0]).values() for seed in range(8)]))
    assert np.array_equal(*results)


def uphill(side, way_out):
    """A walk on a square that steps towards its only way out, at x = 0, a ninth as often as away from it."""
    ones = np.ones(side - 1)
    along, across = (sparse.diags_array([ones, back * ones], offsets=[1, -1]) for back in (1 / 9, 1))
    x = np.repeat(np.arange(side), side)
    weights = sparse.kron(along, sparse.eye_array(side)) + sparse.kron(sparse.eye_array(side), across)
    return chain_from(weights, way_out * (x == 0), np.ones(side**2))[0], x


def test_times_of_aeons_keep_their_digits():
    chain, x = uphill(60, 1 / 9)
    # In continuous time, the mean wait for the first step down from each x.
    waits = [9 * sum(9**k for k in range(60 - level)) for level in range(60)]
    assert Fronts.of(chain).values() == pytest.approx(np.cumsum(np.array(waits, float))[x], rel=1e-12)


def test_a_chain_that_never_ends_has_no_values():
    assert Fronts.of(uphill(20, 0)[0]).values() is None


def test_a_well_mixed_chain_has_no_narrow_cut():
    n, rng = 60_000, np.random.default_rng(0)
    weights = sparse.coo_array((np.ones(4 * n), rng.integers(0, n, (2, 4 * n))), (n, n))
    assert Fronts.of(chain_from(weights, np.ones(n), np.ones(n))[0]) is None
