"""Checks the invariants of a model that came from outside. Kernels index without checks, and rely on them."""

from typing import Any

import numpy as np

from mdpdsl.model.mdp import MDP
from mdpdsl.model.outcomes import StoredOutcomes
from mdpdsl.model.rows import Indices, Reals, run_sums
from mdpdsl.model.states import VariableStates

_SLACK = 1e-9


def check_invariants(mdp: MDP) -> None:
    """Raises ValueError, naming the part at fault."""
    rows, n, objective = mdp.rows, len(mdp.states), mdp.objective
    _offsets("first_choice", rows.first_choice, n, least=0)
    m = int(rows.first_choice[-1])
    _edges(rows.first_edge, rows.target, rows.probability, m, n)
    _column("choice_action", mdp.choice_action, np.int32, m, 0, len(mdp.actions) - 1)
    _column("reward", mdp.reward, np.float64, m)
    _column("worth", mdp.worth, np.float64, n)
    _column("start", mdp.start, np.float64, n, 0, 1)
    _require("start", abs(mdp.start.sum() - 1) <= _SLACK)
    for name, dtype in (("goal", np.bool_), ("opponent", np.bool_), ("final_worth", np.float64)):
        if getattr(mdp, name) is not None:
            _column(name, getattr(mdp, name), dtype, n)
    if isinstance(mdp.outcome_source, StoredOutcomes):
        first, target, probability, reward = mdp.outcome_source.outcomes
        _edges(first, target, probability, m, n)
        _column("outcome_reward", reward, np.float64, len(target))
    if isinstance(mdp.states, VariableStates):
        keys = mdp.states.keys
        _require("state_keys", keys.dtype == np.int64 and keys.shape == (n, mdp.states.packing.width))
        _require("state_keys", len(mdp.states[0]) > 0)
    if mdp.layout:
        cells = mdp.layout.cells
        _require("cells", cells.ndim == 2 and isinstance(mdp.states, VariableStates))
        _column("cells", cells.ravel(), np.int32, cells.size, 0, len(mdp.layout.symbols) - 1)
    _require("discount", 0 <= objective.discount <= 1)
    _require(
        "objective",
        objective.measure in ("total", "average") or (objective.measure == "probability" and mdp.goal is not None),
    )
    _require(
        "horizon",
        objective.horizon is None or (isinstance(objective.horizon, int) and objective.horizon >= 0),
    )


def _require(name: str, holds: Any) -> None:
    if not holds:
        raise ValueError(f"`{name}` does not fit the rest")


def _column(name: str, array: Any, dtype: type, length: int, low: float = -1.8e308, high: float = 1.8e308) -> None:
    _require(name, array.dtype == dtype and array.shape == (length,))
    _require(
        name,
        not length or (low <= float(array.min()) <= float(array.max()) <= high and np.isfinite(array).all()),
    )


def _offsets(name: str, first: Indices, runs: int, least: int) -> None:
    _column(name, first, np.int32, runs + 1, 0)
    _require(name, first[0] == 0 and np.all(np.diff(first) >= least))


def _edges(first: Indices, target: Indices, probability: Reals, m: int, n: int) -> None:
    _offsets("first_edge", first, m, least=1)
    _column("target", target, np.int32, int(first[-1]), 0, n - 1)
    _column("probability", probability, np.float64, len(target), 5e-324, 1 + _SLACK)
    _require("probability", np.all(np.abs(run_sums(probability, first) - 1) <= _SLACK))
