"""The textbook backup: every state at once, from the values before. It carries a bound on its rounding along."""

from typing import NamedTuple

import numpy as np

from mdpdsl.model.rows import Indices, Mask, Reals
from mdpdsl.native.kernels import kernel
from mdpdsl.native.threads import each_part, parts
from mdpdsl.solvers.problem import NO_CHOICE, Problem


class Stage(NamedTuple):
    values: Reals
    error: Reals
    policy: Indices

    @classmethod
    def of(cls, values: Reals) -> "Stage":
        """Exact values with no policy yet."""
        return cls(values.copy(), np.zeros_like(values), np.full(len(values), NO_CHOICE, np.int32))


def backed_up(problem: Problem, minimizer: Mask, stage: Stage, steps: int = 1, loyal: bool = False) -> Stage:
    """The stage after so many backups. A tie goes to the first choice, or if `loyal` to the stage's own."""
    old, new = (Stage(*(part.copy() for part in stage)) for _ in range(2))
    ranges = parts(problem.n, problem.rows.n_edges)
    at_once = steps if len(ranges) == 1 else 1
    run = _back_up.costing(4 * at_once * problem.rows.n_edges)
    for _ in range(steps // max(at_once, 1)):
        each_part(lambda low, high: run(problem, minimizer, old, new, loyal, at_once, low, high), ranges)  # noqa: B023
        if at_once % 2:
            old, new = new, old
    return old


@kernel()
def _back_up(
    problem: Problem, minimizer: Mask, old: Stage, new: Stage, loyal: bool, steps: int, low: int, high: int
) -> None:
    rows = problem.rows
    for _ in range(steps):
        for s in range(low, high):
            sign = -1 if minimizer[s] else 1
            best, best_value, best_error, ceiling = -1, old.values[s], old.error[s], old.values[s]
            for c in range(rows.first_choice[s], rows.first_choice[s + 1]):
                total = size = inherited = mass = problem.leak * 0
                for e in range(rows.first_edge[c], rows.first_edge[c + 1]):
                    term = rows.probability[e] * old.values[rows.target[e]]
                    total += term
                    size += abs(term)
                    mass += rows.probability[e]
                    inherited += rows.probability[e] * old.error[rows.target[e]]
                value = problem.reward[c] + problem.discount * total
                # Probabilities that were merged from many outcomes can miss 1 by more than their own rounding.
                share = (rows.first_edge[c + 1] - rows.first_edge[c] + 4) * problem.epsilon + abs(mass - 1)
                rounding = (abs(problem.reward[c]) + problem.discount * size) * share
                error = problem.discount * inherited * (1 + share) + rounding
                ceiling = sign * value + error if best < 0 else max(ceiling, sign * value + error)
                gain = sign * (value - best_value)
                if best < 0 or gain > rounding or (loyal and c == old.policy[s] and gain >= -rounding):
                    best, best_value, best_error = c, value, error
            if best >= 0:
                new.values[s], new.policy[s] = best_value, best
                new.error[s] = max(best_error, ceiling - sign * best_value)
        old, new = new, old
