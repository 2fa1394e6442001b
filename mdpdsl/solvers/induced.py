"""The model that is left when a policy is followed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdpdsl.model.mdp import MDP
from mdpdsl.model.outcomes import Outcomes
from mdpdsl.model.rows import Indices, Mask, Reals, Rows, offsets, run_members, where
from mdpdsl.solvers.policies import likeliest


class Induced(NamedTuple):
    mdp: MDP
    choices: Indices  # for each of its choices, the original's that it stands for: of a mixture, the likeliest


def induced(mdp: MDP, weights: Reals, free: Mask) -> Induced:
    """Each state has one choice, the policy's mixture; but the `free` states keep all their own."""
    rows, owner = mdp.rows, mdp.rows.owners()
    kept = where((weights > 0) | free[owner])
    weight = np.where(free[owner[kept]], 1, weights[kept])
    heads = where(free[owner[kept]] | (np.diff(owner[kept], prepend=-1) != 0))
    groups = np.append(heads, len(kept)).astype(np.int32)
    edges, first = run_members(rows.first_edge, kept)
    chance = rows.probability[edges] * np.repeat(weight, np.diff(first))
    mixed = Outcomes(first[groups], rows.target[edges], chance, chance)
    if len(heads) < len(kept):
        mixed = mixed.merged(keep_rewards_apart=False)
    reward = Outcomes(groups, kept, weight, mdp.reward[kept]).mean_rewards()
    states = owner[kept[heads]]
    choices = np.where(free[states], kept[heads], likeliest(mdp, weights)[states])
    chain = replace(
        mdp,
        rows=Rows(offsets(np.bincount(states, minlength=mdp.n_states)), *mixed[:3]),
        reward=reward,
        choice_action=mdp.choice_action[choices],
        outcome_source=None,
    )
    return Induced(chain, choices)
