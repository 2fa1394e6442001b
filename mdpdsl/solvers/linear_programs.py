"""The linear programs for totals and for averages, solved by HiGHS."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from mdpdsl.model.rows import Indices, Reals, run_numbers
from mdpdsl.native.threads import interruptible
from mdpdsl.solvers.problem import Problem

_MOST_EDGES = 3_000_000
_MOST_SECONDS = 60.0


def _drift(problem: Problem) -> Any:
    """The matrix that takes values to each choice's residual, less its reward."""
    rows, owner = problem.rows, problem.rows.owners()
    choice = run_numbers(rows.first_edge)
    flow = problem.discount * rows.probability * (rows.target != owner[choice])
    own = problem.leak + np.bincount(choice, flow, rows.n_choices)
    places = np.concatenate([choice, np.arange(rows.n_choices)]), np.concatenate([rows.target, owner])
    return sparse.csr_array((np.concatenate([flow, -own]), places), shape=(rows.n_choices, problem.n))


def _minimum(problem: Problem, costs: Reals, matrix: Any, fixed: Reals) -> Reals | None:
    """The x of least cost with matrix @ x + reward <= 0, and x = fixed wherever that is a number."""
    if problem.rows.n_edges > _MOST_EDGES:
        return None
    payments = np.abs(np.concatenate([problem.reward, problem.worth]))
    unit = np.median(payments[payments > 0]) if payments.any() else 1.0  # HiGHS's tolerances are absolute
    bounds: Any = np.column_stack([np.nan_to_num(fixed / unit, nan=limit) for limit in (-np.inf, np.inf)])
    options: Any = {
        "time_limit": _MOST_SECONDS,
        "primal_feasibility_tolerance": 1e-10,
        "dual_feasibility_tolerance": 1e-10,
    }
    result = interruptible(lambda: linprog(costs, matrix, -problem.reward / unit, bounds=bounds, options=options))
    return np.asarray(result.x) * unit if result.success else None


def least_values(problem: Problem) -> Reals | None:
    values = _minimum(problem, np.ones(problem.n), _drift(problem), np.where(problem.ends, problem.worth, np.nan))
    return None if values is None else np.where(problem.ends, problem.worth, values)


def relative_values(problem: Problem, component: Indices) -> Reals | None:
    """An h that makes each component's largest residual, its gain, as small as can be."""
    n, m, k = problem.n, problem.rows.n_choices, int(component.max()) + 1
    gain = sparse.csr_array((-np.ones(m), (np.arange(m), component[problem.rows.owners()])), shape=(m, k))
    costs = np.concatenate([np.zeros(n), np.ones(k)])
    solution = _minimum(problem, costs, sparse.hstack([_drift(problem), gain]), np.full(n + k, np.nan))
    return None if solution is None else solution[:n]
