"""A solution as text, as JSON or as a CSV file."""

import json
import math
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from mdpdsl.cli.options import Listing
from mdpdsl.cli.state_records import json_records, table_columns
from mdpdsl.cli.tables import has_map, maps, shown, table
from mdpdsl.cli.terminal import FAULT, note, showing_progress, tidy_on_interrupt
from mdpdsl.diagnostics import CallError
from mdpdsl.formats.tables import as_text, check_table_name, write_columns, write_table
from mdpdsl.model.mdp import MDP
from mdpdsl.solvers.solution import Solution, StateResult
from mdpdsl.text import count, number, printable, some_of

MOST_LISTED = 200
_MOST_TRACED_STATES, _MOST_TRACED_ROUNDS = 200, 1000
_MOST_TIES = 6
_MOST_TABLED_STEPS = 2_000_000  # rows, which must all be held to line them up


def plain(value: Any) -> Any:
    """A number as JSON holds it."""
    if value is None or math.isfinite(value):
        return value if value is None else float(value) + 0.0
    return None if math.isnan(value) else str(float(value))


def heading(mdp: MDP) -> str:
    return "\n".join(map(printable, filter(None, [mdp.title, mdp.size(), str(mdp.objective)])))


def _print_list(key: str, pieces: Iterator[str]) -> None:
    sys.stdout.write(f', "{key}": [')
    sys.stdout.writelines(pieces)
    sys.stdout.write("]")


class Report:
    """It is made before solving, so that a wrong call is refused before the work is done."""

    def __init__(self, mdp: MDP, listing: Listing) -> None:
        self.mdp, self.listing = mdp, listing
        self._extra: dict[str, Any] = {}
        self._is_exact = mdp.reward.dtype == object
        if listing.explain and not listing.states:
            raise CallError.of(
                "`--explain` needs a state to explain",
                help=f'add `--state "{mdp.states[int(mdp.start.argmax())]}"`',
            )
        if listing.all_steps and mdp.horizon is None:
            raise CallError.of("`--all-steps` needs a model with a horizon")
        if listing.output:
            check_table_name(listing.output)
        named = [mdp.states.index(name) for name in listing.states]
        self.wanted = np.array(named, np.int32) if named else np.arange(mdp.n_states, dtype=np.int32)
        is_short = mdp.n_states <= MOST_LISTED or has_map(mdp)
        prints = named or (
            not listing.summary and (listing.as_json or listing.everything or (is_short and not listing.output))
        )
        self.printed = self.wanted if prints else self.wanted[:0]
        if listing.all_steps and not listing.as_json and (mdp.horizon or 0) * len(self.printed) > _MOST_TABLED_STEPS:
            raise CallError.of(
                f"a table of every step would have more than {_MOST_TABLED_STEPS:,} rows",
                help="this limit is fixed; `--summary -o steps.csv` and `--json` have none",
            )

    def trace(self, method: str, tolerance: float) -> None:
        from mdpdsl.cli.workings import trace_text
        from mdpdsl.solvers.tracing import trace

        mdp, states = self.mdp, self.wanted
        if len(states) > _MOST_TRACED_STATES and not self.listing.everything:
            raise CallError.of(
                f"a trace of {count(len(states), 'state')} could not be read",
                help="pick some with `--state`, or pass `--all`",
            )
        rounds = []
        with showing_progress():
            every = trace(mdp, method, tolerance)
            for found in islice(every, (_MOST_TRACED_ROUNDS if not self._is_exact else 50) + 1):
                rounds.append(found._replace(values=found.values[states], choices=found.choices[states]))
        if self.listing.as_json:
            names = mdp.states.names(states)
            self._extra["trace"] = [
                {
                    "round": found.number,
                    "values": dict(zip(names, map(plain, found.values.tolist()), strict=True)),
                    "actions": {
                        name: mdp.action_name(c) for name, c in zip(names, found.choices, strict=True) if c >= 0
                    },
                }
                for found in rounds
            ]
        else:
            print(*trace_text(mdp, rounds, states, by_policy=method == "policy-iteration"), sep="\n")
        if next(every, None):
            note(f"the trace stops at {rounds[-1].number}, short of converging; the result below does not depend on it")

    def show(self, solution: Solution) -> None:
        listing = self.listing
        with showing_progress():
            self.prepare(solution)
            decided = solution.deciding(self.wanted if listing.output else self.printed)
            if listing.output:
                self._write(decided)
        if listing.as_json:
            self._print_json(decided)
        else:
            self._print_text(decided)
        sys.stdout.flush()
        for text in self.notes(solution):
            note(text)
        if not self.is_certified(solution):
            sys.exit(FAULT)

    def prepare(self, solution: Solution) -> None:
        """Do whatever may take long, while progress is shown."""

    def notes(self, solution: Solution) -> list[str]:
        return solution.notes

    def is_certified(self, solution: Solution) -> bool:
        return solution.certified

    def totals(self) -> dict[str, Any]:
        """More keys for the JSON object."""
        return {}

    def columns(self) -> dict[str, Any]:
        """More numbers for each state, by the column's name."""
        return {}

    def closing_lines(self) -> list[str]:
        return []

    def policy_of(self, state: int, result: StateResult) -> dict[str, Any]:
        """The actions that the policy takes, with their probabilities."""
        return {} if result.action is None else self.mixture(state) or {result.action: 1}

    def mixture(self, state: int) -> dict[str, Any]:
        """The same, where the policy was given."""
        return {}

    def shown_actions(self, state: int, result: StateResult) -> list[str]:
        return sorted(result.best, key=lambda action: action != result.action)

    def _print_json(self, solution: Solution) -> None:
        mdp = self.mdp
        head = {
            "n_states": mdp.n_states,
            "n_edges": mdp.n_edges,
            "n_start_states": int(np.count_nonzero(mdp.start)),
            "objective": str(mdp.objective),
            "start_value": plain(solution.start_value),
            "start_bounds": list(map(plain, solution.start_bounds)),
            **({"start_exact": str(solution.start_value)} if self._is_exact else {}),
            "certified": solution.certified,
            "notes": solution.notes,
            **self.totals(),
            **self._extra,
        }
        with showing_progress(unless=sys.stdout.isatty()):
            sys.stdout.write(json.dumps(head)[:-1])
            if self.listing.all_steps:
                _print_list("steps", self._json_steps(solution))
            if len(self.printed):
                mixture = self.mixture if self.columns() else None
                _print_list("states", json_records(solution, self.printed, self.columns(), mixture))
        print("}")

    def _json_steps(self, solution: Solution) -> Iterator[str]:
        rows, comma = self._steps(solution), ""
        while batch := list(islice(rows, 10_000)):
            records = [{"steps_left": n, "state": s, "action": a, "value": plain(v)} for n, s, a, v in batch]
            yield comma + json.dumps(records)[1:-1]
            comma = ", "

    def _steps(self, solution: Solution) -> Iterator[tuple[int, str, str | None, Any]]:
        names, actions = self.mdp.states.names(self.wanted), np.array([*self.mdp.actions, None], object)
        for left, values, policy in solution.steps():
            for row in zip(names, actions[policy[self.wanted]].tolist(), values[self.wanted].tolist(), strict=True):
                yield (left, *row)

    def _write(self, solution: Solution) -> None:
        path = self.listing.output
        assert path
        columns = ({} if solution.bias is None else {"bias": solution.bias}) | self.columns()
        with tidy_on_interrupt():
            if self.listing.all_steps:
                rows = ((left, as_text(s), as_text(a or ""), v) for left, s, a, v in self._steps(solution))
                write_table(path, ["steps_left", "state", "action", "value"], rows)
            else:
                header = ["state", "action", "value", "low", "high", "best", *columns]
                write_columns(path, header, table_columns(solution, self.wanted, columns, path))

    def _print_text(self, solution: Solution) -> None:
        mdp, listing = self.mdp, self.listing
        print(heading(mdp), end="\n\n")
        if len(self.printed):
            with showing_progress():
                text = self._states_text(solution)
            print(text, end="\n\n")
        low, high = solution.start_bounds
        proof = "" if low == high else f" (within {max(high - solution.start_value, solution.start_value - low):.1e})"
        proof = proof if solution.certified else f", between {low} and {high}"
        decimal = f" = {number(solution.start_value)}" if "/" in str(solution.start_value) else ""
        print(f"start value {shown(solution.start_value)}{decimal}{proof}")
        for line in self.closing_lines():
            print(line)
        if listing.output:
            print(f"wrote {printable(str(listing.output))}")
        elif not len(self.printed) and not listing.summary:
            example = printable(mdp.states[int(mdp.start.argmax())])
            print(f'to see more: --state "{example}", --all, --json or -o results.csv')

    def _states_text(self, solution: Solution) -> str:
        mdp, listing = self.mdp, self.listing
        if listing.explain:
            from mdpdsl.cli.workings import explanation

            return "\n\n".join("\n".join(explanation(solution, state)) for state in self.printed.tolist())
        if listing.all_steps:
            steps = [
                [str(left), state, action or "", shown(value)] for left, state, action, value in self._steps(solution)
            ]
            return table(
                [["steps left", "state", "action", "value"], *sorted(steps, key=lambda row: -int(row[0]))],
                "><<>",
            )
        results = list(zip(self.printed.tolist(), solution.results(self.printed), strict=True))
        if has_map(mdp) and not listing.states and not listing.everything:
            return maps(mdp, solution.values, [self.shown_actions(*pair) for pair in results])
        columns = ({} if solution.bias is None else {"bias": solution.bias}) | self.columns()
        rows = [
            [
                "state",
                "value",
                *(name.replace("_", " ") for name in columns),
                "action",
                *["Q-value"] * bool(listing.states),
            ]
        ]
        for state, result in results:
            row = [
                result.state,
                shown(result.value),
                *(shown(column.item(state)) for column in columns.values()),
            ]
            if not listing.states:
                rows.append([*row, self.action_cell(state, result)])
                continue
            for action, q in (result.q or {"": ""}).items():
                mark = " (chosen)" if action in self.policy_of(state, result) else " (best)" * (action in result.best)
                rows.append([*row, action + mark, shown(q)])
                row = [""] * len(row)
        return table(rows, "<>" + ">" * len(columns) + "<>")

    def action_cell(self, state: int, result: StateResult) -> str:
        chosen, *ties = self.shown_actions(state, result) or [""]
        return f"{chosen} (ties with {some_of(ties, _MOST_TIES)})" if ties else chosen
