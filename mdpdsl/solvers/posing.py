"""An MDP and its objective as a Problem, and back."""

from typing import Any

import numpy as np

from mdpdsl.diagnostics import CallError, SpecError
from mdpdsl.model.mdp import MDP
from mdpdsl.model.rows import Indices, blank
from mdpdsl.solvers import methods
from mdpdsl.solvers.problem import EPSILON, Answer, Problem
from mdpdsl.text import did_you_mean, listed


class Posed:
    """`problem` is always a maximum, and its goal states have no choices."""

    def __init__(self, mdp: MDP) -> None:
        if mdp.unasked:
            raise CallError([mdp.unasked])
        self.mdp = mdp
        objective, is_exact = mdp.objective, mdp.reward.dtype == object
        one: Any = objective.discount * 0 + 1 if is_exact else 1.0
        reward, worth = mdp.reward, mdp.worth
        if objective.horizon is not None and mdp.final_worth is not None:
            worth = np.where(mdp.terminal, worth, mdp.final_worth)
        if objective.measure == "probability":
            assert mdp.goal is not None
            reward, worth = blank(len(reward), reward.dtype), mdp.goal.astype(np.int8).astype(reward.dtype)
        problem = Problem(
            mdp.rows,
            reward * one if is_exact else reward,
            blank(len(reward), reward.dtype),
            worth * one if is_exact else worth,
            objective.discount * one,
            1 - objective.discount if is_exact else _complement(objective.discount),
            0 * one if is_exact else EPSILON,
        )
        self.choices: Indices | None = None
        if objective.measure == "probability" and mdp.goal is not None and np.any(mdp.goal & ~mdp.terminal):
            problem, self.choices = problem.keeping(~mdp.goal[mdp.rows.owners()])
        self.problem = problem if objective.maximize else problem.negated()
        self.minimizer = mdp.opponent_states
        self.is_game = bool(self.minimizer.any())

    def restored(self, answer: Answer, has_steps: bool = True) -> Answer:
        """In the model's own sign and choices. Once the goal is reached any action will do, so it is the first."""
        if self.choices is not None:
            answer = answer.through(slice(None), self.choices)
            idle = (answer.policy < 0) & ~self.mdp.terminal & has_steps
            answer = answer._replace(policy=np.where(idle, self.mdp.rows.first_choice[:-1], answer.policy))
        return answer if self.mdp.objective.maximize else answer.negated()

    def check_method(self, name: str) -> None:
        if name not in methods.METHODS:
            raise CallError.of(
                f"there is no method `{name}`",
                help=did_you_mean(name, methods.METHODS) or f"there are {listed(list(methods.METHODS))}",
            )
        objective = self.mdp.objective
        if self.is_game and objective.measure == "average":
            raise SpecError.of("a game cannot be solved for its average reward", help="use a discount or a horizon")
        if self.is_game and objective.must_end:
            raise SpecError.of("a game cannot be solved `until end else inf`")
        what, unfit = "", set[str]()
        if objective.horizon is not None:
            what, unfit = "a horizon", {*methods.METHODS} - {methods.AUTO, methods.VALUE_ITERATION}
        elif self.is_game:
            what, unfit = "a game", {methods.LINEAR_PROGRAMMING}
        elif objective.measure == "average":
            what, unfit = "an average", {methods.MODIFIED_POLICY_ITERATION}
        if name in unfit:
            fitting = [other for other in methods.METHODS if other not in unfit]
            raise CallError.of(f"the method `{name}` does not fit {what}", help=f"use {listed(fitting, 'or')}")


def _complement(discount: float) -> float:
    """1 - discount from the discount's decimal digits: 0.999999 leaves 1e-6, and not 1.0000000000287557e-06."""
    digits = repr(float(discount))
    if "e" in digits or discount == 1:
        return 1.0 - discount
    scale = 10 ** (len(digits) - 2)
    return float((scale - int(digits[2:])) / scale)
