"""A policy from a table with the columns `state` and `action`, and perhaps `probability` and `steps_left`."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from mdpdsl.diagnostics import Diagnostic, Span, SpecError
from mdpdsl.files import StrPath
from mdpdsl.formats.tables import as_text, from_text, read_table, write_table
from mdpdsl.model.mdp import MDP
from mdpdsl.model.rows import Mask, Reals, where
from mdpdsl.solvers.policies import Plan, PolicyBuilder

_MOST_ERRORS = 50


def read_policy(path: Path, mdp: MDP, needed: Mask) -> list[Reals]:
    """The probability of each choice; or, with a `steps_left` column, those for 1 step left, 2, and so on."""
    found: list[Diagnostic] = []
    builders: dict[int | None, PolicyBuilder] = defaultdict(lambda: PolicyBuilder(mdp, needed))
    top: Span | None = None
    for row in read_table(path, ("state", "action"), found):
        top = top or row.line._replace(start=0, end=0)
        try:
            left = row.number("steps_left") if row.cells.get("steps_left") else None
            if left is not None and not (left >= 1 and left.is_integer()):
                raise SpecError.of("the steps left must be a whole number from 1", row.span("steps_left"))
            given = next((name for name in ("probability", "prob", "p") if row.cells.get(name)), None)
            chance = row.number(given) if given else 1.0
            builder = builders[None if left is None else int(left)]
            builder.add(from_text(row.cells["state"]), from_text(row.cells["action"]), chance, row.span)
        except SpecError as error:
            found += error.diagnostics
        if len(found) >= _MOST_ERRORS:
            break
    if found:
        raise SpecError(found)
    if set(builders) <= {None}:
        return [builders[None].weights(top)]
    if mdp.horizon is None or None in builders:
        raise SpecError.of("`steps_left` needs a model with a horizon, and a number in every row", top)
    if missing := next((left for left in range(1, mdp.horizon + 1) if left not in builders), None):
        raise SpecError.of(f"the policy has no rows with `steps_left` {missing}", top)
    return [builders[left].weights(top) for left in range(1, mdp.horizon + 1)]


def write_policy(path: StrPath, plan: Plan) -> None:
    mdp, schedule = plan.mdp, plan.by_step()
    states = where(~mdp.terminal)
    names, actions = list(map(as_text, mdp.states.names(states))), np.array(list(map(as_text, mdp.actions)), object)
    rows = (
        (name, action, left)[: 2 + (len(schedule) > 1)]
        for left, choices in enumerate(schedule, 1)
        for name, action in zip(names, actions[mdp.choice_action[choices[states]]], strict=True)
    )
    write_table(path, ["state", "action", "steps_left"][: 2 + (len(schedule) > 1)], rows)
