"""A model as a CSV or TSV table, with a row for each edge."""

import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import compress, islice
from typing import Any

import numpy as np

from mdpdsl.columns import Column
from mdpdsl.compiler.limits import Limits
from mdpdsl.diagnostics import Diagnostic, Source, SpecError
from mdpdsl.files import StrPath
from mdpdsl.formats.edge_list import EdgeList, Edges, shares
from mdpdsl.formats.exporting import Export, options_note, spelled_numbers
from mdpdsl.formats.tables import MOST_ERRORS, Table, from_text, text_cells, write_columns
from mdpdsl.lang.ir import Program
from mdpdsl.machine.operators import real, real_dtype
from mdpdsl.model.mdp import MDP
from mdpdsl.model.objective import Objective
from mdpdsl.model.rows import Indices, Mask, Reals, where
from mdpdsl.model.states import NamedStates
from mdpdsl.text import listed
from mdpdsl.weaving import Texts

_OF_STATES = ("start", "worth", "goal", "opponent", "final_worth")
_HEADINGS = {
    "state": ("state", "s", "from", "fromstate", "statefrom", "source", "currentstate", "idstatefrom"),
    "action": ("action", "a", "decision", "choice", "idaction"),
    "next_state": (
        *("nextstate", "next", "to", "tostate", "stateto", "target", "targetstate", "destination", "successor"),
        *("newstate", "statenext", "s'", "state'", "s2", "sp", "snext", "sprime", "idstateto"),
    ),
    "probability": ("probability", "prob", "p", "chance", "transitionprobability"),
    "reward": ("reward", "r", "rewards", "payoff", "cost", "costs"),
    **{name: (name.replace("_", ""),) for name in _OF_STATES},
}
_MOST_COMPARED = 200_000  # pairs of names, in the search for misspellings


def read(source: Source, limits: Limits) -> Program:
    table = Table(source, _HEADINGS, ("state", "next_state"), numeric=("probability", "reward", *_OF_STATES))
    is_edge = _check_shape(table)
    rows, numbers = where(is_edge), dict[str, int]()
    state = _numbered(table.columns["state"], slice(None), numbers)
    n_listed = len(numbers)
    target = _numbered(table.columns["next_state"], is_edge, numbers)
    actions = dict[str, int]()
    action = _numbered(table.columns.get("action") or Column(["next"], 0 * state), is_edge, actions)
    edges = Edges(
        state[is_edge], action, target, table.numbers("probability", 1)[is_edge], table.numbers("reward", 0)[is_edge]
    )
    names = list(numbers)
    by_state: dict[str, Any] = {
        name: _by_state(table, name, state, names) for name in _OF_STATES if name in table.columns
    }
    has_edges = np.bincount(edges.state, minlength=len(names)) > 0
    if "worth" in by_state:
        table.complain(
            has_edges[state] & (table.numbers("worth", 0) != 0), "worth", "only a terminal state has a worth"
        )
    is_stray = ~np.any([table.filled(name) for name in ("next_state", *_OF_STATES)], axis=0) & ~np.isin(state, target)
    table.complain(
        is_stray, "state", "this row has no next state, and no row leads to its state", "a note begins with `# `"
    )
    for doubtful, guess in islice(_misspellings(names, np.arange(len(names)) >= n_listed).items(), MOST_ERRORS):
        message = f"the state `{names[doubtful]}` has no rows, but one that is spelled nearly alike has"
        span = table.span(rows[np.argmax(target == doubtful)], "next_state")
        hint = f"did you mean `{guess}`? If it is terminal, give it a row with its name alone"
        is_twin = _loosely(guess) == _loosely(names[doubtful])
        table.found.append(Diagnostic(message, span, hint, "error" if is_twin else "warning"))
    for stray, twin in islice(_stray_twins(names, target), MOST_ERRORS):
        message = f"no row leads to `{names[stray]}`, which is another state than `{twin}`"
        span = table.span(int(np.argmax(state == stray)), "state")
        table.found.append(Diagnostic(message, span, "if they are one, spell them alike", "warning"))
    table.stop_if_faulty()
    objective = Objective(discount=real(1))
    if table.title("reward").casefold().startswith("cost"):
        objective = objective._replace(maximize=False, quantity="cost")
    if "goal" in by_state:
        objective = objective._replace(measure="probability", maximize=True, quantity="goal")
    if "start" in by_state:
        by_state["start"] = shares(by_state["start"], table.header)
    by_state |= {name: by_state[name] != 0 for name in ("goal", "opponent") if name in by_state}
    edge_list = EdgeList(NamedStates(names), list(actions), edges, lambda e, name: table.span(rows[e], name))
    return edge_list.program(objective, limits, **by_state)._replace(diagnostics=tuple(table.found))


def _check_shape(table: Table) -> Mask:
    """Which rows are edges. One with no next state only says something of its state."""
    missing = [name for name in ("action", "probability", "reward") if name not in table.columns]
    if missing and table.unknown:
        hint = f"rename it, if it is the {' or the '.join(missing)}; or else add that column or remove this one"
        raise SpecError.of(
            f"the table has no column {listed(missing, 'or')}, but it has {listed(table.unknown)}", table.header, hint
        )
    if not len(table):
        raise SpecError.of("the table has no rows below its header", table.header)
    is_edge = table.filled("next_state")
    repeat = "every row needs its own, also where it is the same as above"
    table.complain(~table.filled("state"), "state", "this row has no state", repeat)
    for name in {"action", "probability"} - set(missing):
        table.complain(
            is_edge & ~table.filled(name), name, f"this row has no {name}", repeat if name == "action" else None
        )
    says_more = np.any([table.filled(name) for name in ("action", "probability", "reward")], axis=0)
    hint = "to end the episode, name a state that has no rows of its own"
    table.complain(~is_edge & says_more & table.filled("state"), "next_state", "this row has no next state", hint)
    table.stop_if_faulty()
    return is_edge


def _numbered(column: Column, rows: Mask | slice, numbers: dict[str, int]) -> Indices:
    """The number of each row's name. New names get theirs in order of first mention."""
    names = Column(column.cells, column.codes[rows])
    return names.map(lambda cell: numbers.setdefault(from_text(cell), len(numbers)), np.int32)


def _by_state(table: Table, name: str, state: Indices, names: list[str]) -> Reals:
    given, values = table.filled(name), table.numbers(name, 0)
    column: Reals = np.full(len(names), real(0), real_dtype())
    column[state[given][::-1]] = values[given][::-1]
    table.complain(given & (column[state] != values), name, f"an earlier row gives this state another `{name}`")
    return column


def _loosely(name: str) -> str:
    """What is left of a name whatever a hand or a spreadsheet has done to its spelling."""
    if name[:1].isdigit() and re.fullmatch(r"[0-9]{1,15}([.,]0*)?", name):
        return str(int(re.split("[.,]", name)[0]))
    if name.isascii():
        return "".join(name.lower().replace("_", "").split())
    return re.sub(r"[\s_\u0300-\u036f\u200b]", "", unicodedata.normalize("NFKD", name).casefold())


def _misspellings(names: list[str], terminal: Mask) -> dict[int, str]:
    """A state with no rows is terminal, so a misspelt one would quietly end the episode."""
    ends = where(terminal).tolist()
    known = {_loosely(names[s]): names[s] for s in where(~terminal).tolist()} if ends else {}
    is_few = len(known) * len(ends) <= _MOST_COMPARED
    guesses = {}
    for state in ends:
        if twin := known.get(_loosely(name := names[state])):
            guesses[state] = twin
        elif is_few and not re.search("[0-9]", name) and (near := get_close_matches(name, known.values(), 1, 0.75)):
            guesses[state] = near[0]
    return guesses


def _stray_twins(names: list[str], target: Indices) -> Iterator[tuple[int, str]]:
    """A row whose own state is misspelt would quietly take its action away from the true one."""
    is_entered = np.bincount(target, minlength=len(names)) > 0
    is_entered[:1] = True
    strays = {_loosely(names[s]): s for s in where(~is_entered).tolist()}
    for name in compress(names, is_entered.tolist()) if strays else ():
        if (key := _loosely(name)) in strays:
            yield strays.pop(key), name


def write(mdp: MDP, path: StrPath) -> Iterator[Diagnostic]:
    export, objective = Export(mdp, "a table", cannot_hold=r"\s\Z|\r"), mdp.objective
    is_probability = objective.measure == "probability"
    of_states = {
        "start": mdp.start if mdp.start[0] != 1 or mdp.terminal[0] else None,
        "worth": mdp.worth if mdp.worth.any() else None,
        "goal": mdp.goal.astype(int) if mdp.goal is not None and is_probability else None,
        "opponent": None if mdp.opponent is None else mdp.opponent.astype(int),
        "final_worth": mdp.final_worth,
    }
    columns = {name: column for name, column in of_states.items() if column is not None}
    states, actions = (text_cells(own, path) for own in (export.names, mdp.actions))
    # A terminal state needs a row only if there is more to say of it than that an edge leads there.
    is_plain = np.isin(np.arange(mdp.n_states), mdp.rows.target) & ~np.any([mdp.start, *columns.values()], axis=0)
    is_plain[list(_misspellings(export.names, mdp.terminal))] = False
    ends = where(mdp.terminal & ~is_plain)

    def batches() -> Iterator[list[Texts]]:
        for state, action, target, *numbers in export.batches():
            more = (Texts.of_numbers(column[state]) for column in columns.values())
            yield [states[state], actions[action], states[target], *map(spelled_numbers, numbers), *more]
        empty = states[ends].only(ends < 0)
        yield [states[ends], *[empty] * 4, *(Texts.of_numbers(column[ends]) for column in columns.values())]

    is_cost = objective.quantity == "cost" and not objective.maximize
    header = ["state", "action", "next_state", "probability", "cost" if is_cost else "reward", *columns]
    write_columns(path, header, batches())
    held = Objective(maximize=not is_cost, quantity=header[4])
    if is_probability:
        held, objective = Objective("probability", True, "goal"), objective._replace(quantity="goal")
    yield from export.notes
    yield from options_note(objective, held, "a table")
