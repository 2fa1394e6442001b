"""Models and results as HTML. Each shows a bounded part of itself, so that it is quick at any size."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpdsl.diagnostics import Diagnostic, SpecError
from mdpdsl.drawing.picture import graph_as, svg_address
from mdpdsl.learning.training import Learned
from mdpdsl.model.layout import Layout
from mdpdsl.model.mdp import MDP
from mdpdsl.model.states import VariableStates
from mdpdsl.plotting.plots import plot, values_plot
from mdpdsl.plotting.slicing import view_of
from mdpdsl.plotting.subject import Subject
from mdpdsl.solvers.evaluation import Evaluation
from mdpdsl.solvers.solution import Solution
from mdpdsl.sweeps.sweeping import Sweep
from mdpdsl.text import count, number, printable, some_of

if TYPE_CHECKING:
    from mdpdsl.plotting.sheet import Plot

_MOST_ROWS, _MOST_ITEMS, _LONGEST = 25, 12, 200
_WIDEST_MAP, _MOST_GRAPH_EDGES = 40, 100
_SMALL = 300_000  # edges; a larger model is not solved again to tell ties apart, or to compare with


def as_html(thing: object) -> str:
    if isinstance(thing, MDP):
        parts = _model(thing)
    elif isinstance(thing, Solution):
        parts = _solution(thing)
    elif isinstance(thing, Learned):
        parts = _learned(thing)
    else:
        assert isinstance(thing, Sweep)
        parts = _sweep(thing)
    # These classes keep MathJax from reading mathematics between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _model(mdp: MDP) -> list[str]:
    variables = mdp.states.variables if isinstance(mdp.states, VariableStates) else ()
    facts = {
        "size": mdp.size(),
        "objective": str(mdp.objective),
        "variables": _some(
            [f"{v.name}{'' if v.length is None else f'[{v.length}]'} in {v.spell_domain()}" for v in variables]
        ),
        "actions": _some(mdp.actions),
        "params": _some([f"{name} = {_spelled(value)}" for name, value in mdp.params.items()]),
    }
    picture = _map(mdp.layout) if mdp.layout and max(mdp.layout.cells.shape) <= _WIDEST_MAP else _graph(mdp)
    return [f"<p><b>{_text(mdp.title or 'MDP')}</b></p>", _facts(facts), *_warnings(mdp.warnings), picture]


def _map(layout: Layout) -> str:
    style = "width:2em;height:2em;padding:0;text-align:center;border:1px solid #aaa"
    cells = [
        f'<td style="{style};background:#808080"></td>'
        if symbol == "#"
        else f'<td style="{style}">{_text("" if symbol == "." else symbol)}</td>'
        for symbol in layout.symbols
    ]
    rows = "".join(f"<tr>{''.join(cells[cell] for cell in row)}</tr>" for row in layout.cells[::-1].tolist())
    return f'<table style="border-collapse:collapse">{rows}</table>'


def _graph(mdp: MDP) -> str:
    try:
        return _image(graph_as(".svg", mdp, limit=_MOST_GRAPH_EDGES).data, "The graph of states and chance nodes")
    except SpecError as error:  # a system without Graphviz's libraries should still see the rest
        return "".join(_warnings(error.diagnostics))


def _solution(solution: Solution) -> list[str]:
    mdp, is_small = solution.mdp, solution.mdp.n_edges <= _SMALL
    subject = Subject(solution, in_haste=not is_small)
    low, high = solution.start_bounds
    facts = {"start value": _spelled(solution.start_value), "bounds": f"{low} to {high}"}
    if isinstance(solution, Evaluation) and is_small:
        facts |= {"optimum": _spelled(solution.optimum.start_value), "loss": _spelled(solution.loss)}
    states = np.arange(min(mdp.n_states, _MOST_ROWS), dtype=np.int32)
    places, actions = subject.actions(states)
    rows = [
        (name, solution.values[state], _some([mdp.actions[action] for action in actions[places == state]]))
        for state, name in enumerate(mdp.states.names(states))
    ]
    return [
        _plot(values_plot(subject, view_of(mdp, {}, ())), "Values and policy"),
        _facts(facts),
        *_notes(solution.notes),
        _table(("state", "value", "action"), rows, mdp.n_states, "state"),
    ]


def _learned(learned: Learned) -> list[str]:
    facts = {
        "algorithm": learned.algorithm,
        "training": f"{count(learned.episodes, 'episode')}, {count(learned.steps, 'step')}",
    }
    if learned.rms_error is None:
        facts |= {"exact value of the policy": number(learned.learned_value), "optimum": number(learned.optimal_value)}
    else:
        facts |= {"exact start value": number(learned.learned_value), "RMS error": number(learned.rms_error, 3)}
    return [_plot(plot(learned), "The learning curve"), _facts(facts)]


def _sweep(sweep: Sweep) -> list[str]:
    header, rows = sweep.table()
    parts = [_plot(plot(sweep), "The start value across the sweep"), *_notes(sweep.notes), *_warnings(sweep.warnings)]
    if sweep.details:
        thresholds = [
            (
                found.value,
                _some(
                    [f"{state}: {'/'.join(old)} → {'/'.join(new)}" for state, old, new in found.changes],
                    found.n_changes,
                ),
            )
            for found in sweep.details[:_MOST_ROWS]
        ]
        parts.append(_table((*sweep.axes, "what changes"), thresholds, len(sweep.details), "threshold"))
    return [*parts, _table(header, rows[:_MOST_ROWS], len(rows), "point")]


def _spelled(value: Any) -> str:
    return "" if value is None else number(value) if isinstance(value, float) else str(value)


def _some(words: Sequence[str], total: int | None = None) -> str:
    shown = [word if len(word) <= _LONGEST else word[:_LONGEST] + "..." for word in words[:_MOST_ITEMS]]
    return some_of(shown, _MOST_ITEMS, len(words) if total is None else total)


def _text(value: Any) -> str:
    """Each dollar sign is in an element of its own, where no notebook will pair it with another."""
    return escape(printable(_spelled(value))).replace("$", "<span>$</span>")


def _facts(facts: dict[str, str]) -> str:
    rows = (
        f'<tr><th>{name}</th><td style="text-align:left">{_text(fact)}</td></tr>'
        for name, fact in facts.items()
        if fact
    )
    return f"<table>{''.join(rows)}</table>"


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]], total: int, noun: str) -> str:
    """Folded away below the picture."""
    summary = f"the first {len(rows)} of " * (len(rows) < total) + count(total, noun)
    head = "".join(f"<th>{_text(name)}</th>" for name in header)
    body = "".join(f"<tr>{''.join(f'<td>{_text(cell)}</td>' for cell in row)}</tr>" for row in rows)
    return f"<details><summary>{summary}</summary><table><tr>{head}</tr>{body}</table></details>"


def _notes(notes: Iterable[str]) -> list[str]:
    return [f"<p>note: {_text(note)}</p>" for note in notes]


def _warnings(warnings: Sequence[Diagnostic]) -> list[str]:
    return [f"<pre>{escape(str(warning))}</pre>" for warning in warnings[:_MOST_ROWS]]


def _plot(figure: "Plot", description: str) -> str:
    return _image(figure.as_bytes("svg"), description)


def _image(svg: bytes, description: str) -> str:
    """As an image, so that its styles and ids stay out of the page."""
    return f'<img src="{svg_address(svg)}" alt="{description}" style="max-width:100%;max-height:48em;background:white">'
