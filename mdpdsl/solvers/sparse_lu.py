"""Solving a policy's system with SuperLU, for large models that mix slowly but have small separators."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from mdpdsl.model.rows import Indices, Reals, inverse
from mdpdsl.native.threads import interruptible
from mdpdsl.solvers.chain import Chain
from mdpdsl.solvers.elimination import TOO_COSTLY, eliminate

_MOST_STEPS = 2_000_000_000
_WIDEST = 5000  # a separator wider than this would fill gigabytes


def weights_of(chain: Chain) -> "sparse.csr_array[np.float64]":
    return sparse.csr_array((chain.weight, chain.target, chain.first), shape=(len(chain.exit),) * 2)


def estimated_work(chain: Chain) -> float:
    """In the time of edges swept. The bandwidth, with hubs left out, stands for the widest separator."""
    n, weights = len(chain.exit), weights_of(chain)
    pattern = (weights + weights.T).tocsr()
    ordinary = np.flatnonzero(np.diff(pattern.indptr) <= 10 * (pattern.nnz // n + 1))
    pattern = pattern[ordinary][:, ordinary]
    position, edges = inverse(reverse_cuthill_mckee(pattern, symmetric_mode=True)), pattern.tocoo()
    width = int(np.abs(position[edges.row] - position[edges.col]).max(initial=0)) + n - len(ordinary)
    return np.inf if width > _WIDEST else 2.0 * width**3 + 3000.0 * n


def _factorised(chain: Chain) -> tuple[Reals, Indices]:
    """The values beside the chance of ever leaving, and an order of elimination that fills little."""
    system = (sparse.eye_array(len(chain.exit)) - weights_of(chain)).tocsc()

    def solve() -> tuple[Reals, Indices]:
        """SuperLU leaks unless its factors are freed by the thread that made them."""
        # The matrix is diagonally dominant, so it needs no pivoting, and a symmetric ordering fills least.
        factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return np.asarray(factors.solve(np.column_stack([chain.constant, chain.exit]))), inverse(factors.perm_c)

    return interruptible(solve)


def solved(chain: Chain, most_error: float | None) -> Reals | None:
    """If the factors are further off than `most_error`, a slower solve with no subtraction takes their place."""
    try:
        solutions, order = _factorised(chain)
    except (RuntimeError, MemoryError):
        return None
    if most_error and not np.abs(solutions[:, 1] - 1).max() < most_error:
        values, steps = eliminate(chain, _MOST_STEPS, _MOST_STEPS, order)
        if steps >= 0:
            return values
    return solutions[:, 0]


def eliminated(chain: Chain) -> tuple[Reals, int]:
    """`eliminate`, in an order that fills little."""
    if estimated_work(chain) > 10 * _MOST_STEPS:
        return chain.constant, TOO_COSTLY
    # The order depends on the pattern alone, and halved weights cannot make the matrix singular.
    return eliminate(chain, _MOST_STEPS, _MOST_STEPS, _factorised(chain._replace(weight=chain.weight / 2))[1])
