"""Shared fixtures, and the examples in the docs as tests."""

import pytest

from mdpdsl.machine import engine
from mdpdsl.native import kernels


@pytest.fixture(params=["plain", "native"])
def backend(request, monkeypatch):
    """Runs a test in plain Python, and again with everything compiled from the first step."""
    is_native = request.param == "native"
    monkeypatch.setattr(engine, "INTERPRETED_SECONDS", 0.0 if is_native else 1e9)
    monkeypatch.setattr(kernels, "FORCED", request.param)
    return request.param
