"""The tensors of a model of named states."""

from typing import Any

import numpy as np

from mdpdsl.diagnostics import Diagnostic
from mdpdsl.lang.ir import Listing
from mdpdsl.machine.operators import is_exact
from mdpdsl.model.mdp import MDP
from mdpdsl.model.outcomes import Outcomes, StoredOutcomes
from mdpdsl.model.reach import distances
from mdpdsl.model.rows import Mask, Reals, Rows, where
from mdpdsl.model.states import NamedStates
from mdpdsl.text import listed


def listed_mdp(listing: Listing, found: list[Diagnostic]) -> MDP:
    n, number_type = len(listing.states), object if is_exact() else float

    def by_state(values: dict[int, Any]) -> Reals:
        column = np.zeros(n, number_type)
        column[list(values)] = list(values.values())
        return column

    def mask(states: set[int] | None) -> Mask | None:
        return None if states is None else by_state(dict.fromkeys(states, 1)) != 0

    outcomes = Outcomes(
        np.array(listing.first_edge, np.int32),
        np.array(listing.targets, np.int32),
        np.array(listing.probabilities, number_type),
        np.array(listing.rewards, number_type),
    )
    rows = Rows(np.array(listing.first_choice, np.int32), *outcomes.merged(keep_rewards_apart=False)[:3])
    actions = {name: i for i, name in enumerate(dict.fromkeys(listing.actions))}
    reward, start = outcomes.mean_rewards(), by_state(listing.starts)
    varies = np.any(outcomes.reward != np.repeat(reward, np.diff(outcomes.first)))
    if len(unreachable := where(distances(rows, start > 0) < 0)):
        names = listed([listing.states[state] for state in unreachable[:9]] + [""] * len(unreachable[9:]))
        message = f"the state{'s' * (len(unreachable) > 1)} {names} cannot be reached from the start"
        found.append(Diagnostic(message, listing.spans[unreachable[0]], None, "warning"))
    return MDP(
        states=NamedStates(listing.states),
        actions=tuple(actions),
        rows=rows,
        choice_action=np.array([actions[name] for name in listing.actions], np.int32),
        reward=reward,
        worth=by_state(listing.worths),
        start=start,
        goal=mask(listing.goal),
        opponent=mask(listing.opponent),
        final_worth=None if listing.final_worth is None else np.full(n, listing.final_worth, number_type),
        outcome_source=StoredOutcomes(rows.first_choice, outcomes) if varies else None,
        most_outcomes=len(outcomes.target),
    )
