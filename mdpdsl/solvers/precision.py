"""The last resort for a small problem that floats cannot settle: the same algorithm with more digits."""

from collections.abc import Callable

import numpy as np

from mdpdsl import progress
from mdpdsl.model.rows import Reals
from mdpdsl.solvers.problem import EPSILON, Answer, Demand, OutOfReach, Problem

MOST_EDGES = 300_000
_DIGITS = (40, 160, 640, 2560)


def with_more_digits(
    problem: Problem, demand: Demand, best: Answer, solve: Callable[[Problem, Demand], Answer]
) -> Answer:
    """`best` if it will do or nothing better is found."""
    if demand.met_by(best) or not demand.insist or not problem.is_float or problem.rows.n_edges > MOST_EDGES:
        return best
    from decimal import MAX_EMAX, MIN_EMIN, Decimal, localcontext

    def decimals(numbers: Reals) -> Reals:
        return np.array([Decimal(number) for number in numbers.tolist()], object)

    rows = problem.rows._replace(probability=decimals(problem.rows.probability))
    reward, doubt, worth = map(decimals, (problem.reward, problem.doubt, problem.worth))
    for digits in _DIGITS:
        with (
            localcontext(prec=digits, Emin=MIN_EMIN, Emax=MAX_EMAX),
            progress.task(f"solving with {digits} digits"),
        ):
            finer = Problem(
                rows,
                reward,
                doubt,
                worth,
                Decimal(problem.discount),
                Decimal(problem.leak),
                Decimal(10) ** (1 - digits),
            )
            try:
                fine = solve(finer, demand._replace(floor=Decimal(demand.floor)))
            except OutOfReach:
                break
            values = fine.values.astype(float)
            if not np.isfinite(values).all():
                return best._replace(values=values)
            residue = (fine.values - decimals(values) + fine.residue).astype(float)
        answer = Answer(
            values, residue, fine.error.astype(float) * (1 + EPSILON) + EPSILON * np.abs(residue), fine.policy
        )
        was, now = (found.excess(demand.tolerance, demand.floor) for found in (best, answer))
        best = answer if now < was else best
        # No number of digits removes a doubt in the rewards themselves.
        if now <= 1 or (problem.doubt.any() and was / 2 < now < np.inf):
            break
    return best
