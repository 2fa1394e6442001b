"""What the writers of text formats share."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mdpdsl import progress
from mdpdsl.diagnostics import Diagnostic, SpecError
from mdpdsl.formats.edge_list import Edges
from mdpdsl.model.mdp import MDP
from mdpdsl.model.objective import Objective
from mdpdsl.model.rows import Reals, run_members
from mdpdsl.weaving import Texts

_MOST_OUTCOMES = 2_000_000
_EDGES_AT_ONCE = 50_000


def with_few_outcomes(mdp: MDP, most: int) -> tuple[MDP, list[Diagnostic]]:
    """Where outcomes far outnumber edges, each edge pays its choice's mean reward."""
    if mdp.outcome_source is None or mdp.most_outcomes <= max(most, 2 * mdp.n_edges):
        return mdp, []
    message = f"the file holds each choice's mean reward, and not the rewards of all {mdp.most_outcomes:,} outcomes"
    note = Diagnostic(message, None, "values and policies are the same; draw from the spec", "warning")
    return replace(mdp, outcome_source=None), [note]


class Export:
    def __init__(self, mdp: MDP, what: str, cannot_hold: str) -> None:
        """`cannot_hold` is a pattern of what a name may not have."""
        self._mdp, self.notes = with_few_outcomes(mdp, _MOST_OUTCOMES)
        self.names = list(mdp.states)
        for name in filter(re.compile(cannot_hold).search, (*self.names, *mdp.actions)):
            raise SpecError.of(f"{what} cannot hold the name `{name}`", help="rename it, or write a `.npz`")

    def batches(self) -> Iterator[Edges]:
        """The edges with their own rewards, in order. A state's are all in one batch."""
        mdp = self._mdp
        for states in np.array_split(np.arange(mdp.n_states, dtype=np.int32), mdp.n_edges // _EDGES_AT_ONCE + 1):
            if len(states):
                progress.report(f"{states[0]:,} of {mdp.n_states:,} states")
                outcomes, (choices, first) = mdp.outcomes(states), run_members(mdp.rows.first_choice, states)
                lengths, owners = np.diff(outcomes.first), np.repeat(states, np.diff(first))
                yield Edges(np.repeat(owners, lengths), np.repeat(mdp.choice_action[choices], lengths), *outcomes[1:])


def spelled_numbers(values: Reals) -> Texts:
    """Each with the fewest digits that give it back, and a whole one without `.0`."""
    texts = Texts.of_numbers(values)
    ends = texts.starts + texts.lengths
    return texts.shortened(2 * ((texts.characters[ends - 1] == ord("0")) & (texts.characters[ends - 2] == ord("."))))


def options_note(objective: Objective, held: Objective, what: str) -> list[Diagnostic]:
    """What to pass to get the objective back, from a file that says only `held`."""
    options = {
        "objective": f'"{objective.aim}"' if objective.aim != held.aim else None,
        "discount": repr(float(objective.discount)) if objective.discount != 1 else None,
        "horizon": objective.horizon,
    }
    given = {name: value for name, value in options.items() if value is not None}
    hint = f"read it with `{' '.join(f'--{name} {value}' for name, value in given.items())}`"
    return [Diagnostic(f"{what} does not hold the {' or the '.join(given)}", None, hint, "warning")] if given else []
