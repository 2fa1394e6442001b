"""Q-values, and which of a state's choices tie for the best."""

import math
from typing import NamedTuple

import numpy as np

from mdpdsl.model.mdp import MDP
from mdpdsl.model.rows import Indices, Mask, Reals, run_members, run_numbers, run_reduce, run_sums
from mdpdsl.solvers.problem import Answer

TIE = 1e-11  # Q-values this close, relatively, cannot be told apart
_BIAS_TIE = 1e-8


class Lookahead(NamedTuple):
    """The choices of some states, each state's in a run."""

    first: Indices
    choices: Indices
    q: Reals
    is_best: Mask  # those that the bounds cannot tell from the best


def look_ahead(mdp: MDP, ahead: Answer, states: Indices, bias: Reals | None) -> Lookahead:
    """`ahead` has the values after one step. For an average, the bias decides among equal gains."""
    objective, is_exact = mdp.objective, mdp.reward.dtype == object
    choices, first = run_members(mdp.rows.first_choice if mdp.horizon != 0 else 0 * mdp.rows.first_choice, states)
    edges, first_edge = run_members(mdp.rows.first_edge, choices)
    chance, target, owner = mdp.rows.probability[edges], mdp.rows.target[edges], run_numbers(first)

    def mean(values: Reals) -> Reals:
        return objective.discount * run_sums(chance * values, first_edge)  # type: ignore[no-any-return]

    def is_near_top(scores: Reals, error: Reals) -> Mask:
        signed = np.where(scores == scores, sign * scores, -math.inf)
        return np.asarray(signed + error >= run_reduce(np.maximum, signed - error, first, 0)[owner])

    sign = objective.sign * np.where(mdp.opponent_states[states], -1, 1)[owner]
    reward, values = mdp.reward[choices] * (objective.measure == "total"), ahead.values[target]
    with np.errstate(invalid="ignore", over="ignore"):
        q, error = reward + mean(values), mean(ahead.error[target])
        if not is_exact:
            error = np.where(np.isfinite(q), error + TIE / 2 * (np.abs(reward) + mean(np.abs(values))), 0)
    if objective.measure == "probability" and mdp.goal is not None:
        arrived = mdp.goal[states][owner]
        q, error = np.where(arrived, 1, q), np.where(arrived, 0, error)
    is_best = is_near_top(q, error)
    if bias is not None:
        spare = 0 * error if is_exact else _BIAS_TIE * (np.abs(mdp.reward[choices]) + mean(np.abs(bias[target])))
        is_best = is_near_top(np.where(is_best, mdp.reward[choices] + mean(bias[target]), math.nan), spare)
    return Lookahead(first, choices, q, is_best)
