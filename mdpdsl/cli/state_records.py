"""Every state's results as JSON or as rows of a table. A million of them are put together a column at a time."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mdpdsl.formats.tables import text_cells
from mdpdsl.model.rows import Indices, Reals, offsets, where
from mdpdsl.solvers.solution import Batch, Solution
from mdpdsl.weaving import Texts, woven


def _json_numbers(values: Reals) -> Texts:
    return Texts.of_numbers(np.asarray(values, float), lambda x: "null" if x != x else f'"{x}"')


def _json_names(names: list[str]) -> list[str]:
    """Without their quotes."""
    together = "".join(names)
    is_plain = together.isascii() and together.isprintable() and '"' not in together and "\\" not in together
    return names if is_plain else [json.dumps(name)[1:-1] for name in names]


def _lists(items: Texts, first: Indices) -> Texts:
    """Each run of the items as one text, with commas between them."""
    return woven(items, ", ").in_runs(first).shortened(2)


def _best(batch: Batch) -> tuple[Indices, Indices]:
    """The best actions, and where each state's begin."""
    return batch.action[batch.is_best], offsets(batch.is_best)[batch.first]


def json_records(
    solution: Solution, states: Indices, columns: dict[str, Reals], policy_of: Callable[[int], dict[str, Any]] | None
) -> Iterator[str]:
    """The items of a JSON list, in pieces."""
    actions = Texts.of([*map(json.dumps, solution.mdp.actions), "null"])
    for number, batch in enumerate(solution.batches(states)):
        q = _lists(woven(actions[batch.action], ": ", _json_numbers(batch.q)), batch.first)
        best, first = _best(batch)
        pieces: list[Texts | str] = [
            *(', {"state": "', Texts.of(_json_names(batch.names)), '", "value": ', _json_numbers(batch.values)),
            *(', "bounds": [', _json_numbers(batch.bounds[:, 0]), ", ", _json_numbers(batch.bounds[:, 1])),
            *('], "action": ', actions[batch.policy], ', "best": [', _lists(actions[best], first), '], "q": {', q, "}"),
        ]
        if batch.bias is not None:
            pieces += [', "bias": ', _json_numbers(batch.bias)]
        if batch.values.dtype == object:
            pieces += [', "exact": "', Texts.of_numbers(batch.values), '"']
        if policy_of:
            policies = [json.dumps(policy_of(state), default=float) for state in batch.states.tolist()]
            pieces += [', "policy": ', Texts.of(policies)]
        for name, column in columns.items():
            pieces += [f', "{name}": ', _json_numbers(column[batch.states])]
        yield str(woven(*pieces, "}"))[0 if number else 2 :]


def table_columns(solution: Solution, states: Indices, columns: dict[str, Reals], path: Path) -> Iterator[list[Texts]]:
    """In batches: the state, action, value, low and high bound, best actions and the other columns."""
    actions = solution.mdp.actions
    cells = text_cells([*actions, ""], path)
    for batch in solution.batches(states):
        numbers = (batch.values, *batch.bounds.T, *(column[batch.states] for column in columns.values()))
        value, low, high, *more = map(Texts.of_numbers, numbers)
        best, first = _best(batch)
        counts = np.diff(first)
        tied = where(counts > 1)
        ties = [" ".join(map(actions.__getitem__, best[first[i] : first[i + 1]].tolist())) for i in tied.tolist()]
        alone = cells[np.append(best, -1)[first[:-1]]].only(counts == 1)
        several = text_cells([*ties, ""], path)[np.where(counts > 1, np.cumsum(counts > 1) - 1, -1)]
        yield [text_cells(batch.names, path), cells[batch.policy], value, low, high, woven(alone, several), *more]
