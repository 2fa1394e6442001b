"""Storm's explicit format, `.drn`."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from mdpdsl.compiler.limits import Limits
from mdpdsl.diagnostics import Diagnostic, Source, Span, SpecError
from mdpdsl.files import StrPath, written_whole
from mdpdsl.formats.edge_list import EdgeList, Edges
from mdpdsl.formats.exporting import options_note, spelled_numbers
from mdpdsl.lang.commas import comma_hint
from mdpdsl.lang.ir import Program
from mdpdsl.machine.operators import real, real_dtype
from mdpdsl.model.mdp import MDP
from mdpdsl.model.objective import Objective
from mdpdsl.model.rows import run_numbers
from mdpdsl.model.states import NumberedStates
from mdpdsl.weaving import Texts, woven

_STATES_AT_ONCE = 5000
_NUMBER = r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]{1,3})?(?:/[0-9]+)?"
_GAP = r"[^\S\n]"
_REWARDS = rf"(?:{_GAP}*\[{_GAP}*({_NUMBER}){_GAP}*(,[^]\n]*)?\])?"
_LINE = re.compile(
    rf"\s*+(?:([0-9]{{1,9}}){_GAP}*:{_GAP}*({_NUMBER})(?![^\s/])|(?i:action){_GAP}+([^\s[]+){_REWARDS}"
    rf"|(?i:state){_GAP}+([0-9]{{1,9}})\b{_REWARDS}(?!{_GAP}*\[)(.*)|//.*|(.+)|\Z)"
)


def write(mdp: MDP, path: StrPath) -> Iterator[Diagnostic]:
    objective = mdp.objective
    if mdp.opponent_states.any() or (mdp.final_worth is not None and mdp.final_worth.any() and mdp.horizon is not None):
        what = "an opponent" if mdp.opponent_states.any() else "a worth at the horizon"
        raise SpecError.of(
            f"a `.drn` file cannot hold {what}, so Storm would get other values", help="write `.mdp`, `.csv` or `.npz`"
        )
    rows, action, reward = mdp.textbook_form()
    labels = np.full(mdp.n_states, "", object)
    for label, marked in (("init", mdp.start > 0), ("terminal", mdp.terminal), ("goal", mdp.goal)):
        labels[marked if marked is not None else []] += f" {label}"
    words = [re.sub(r"[\s[\]]", "_", name) for name in mdp.actions or ["0"]]
    actions = Texts.of([f"\taction {word} [" for word in words])
    heads = woven("state ", Texts.of_numbers(np.arange(mdp.n_states)), " [0]", Texts.of(labels.tolist()), "\n")
    sizes = f"@nr_states\n{mdp.n_states}\n@nr_choices\n{rows.n_choices}"
    head = f"@type: MDP\n@parameters\n\n@reward_models\nreward\n{sizes}\n@model\n"
    with written_whole(path) as file:
        file.write(head.encode())
        for low in range(0, mdp.n_states, _STATES_AT_ONCE):
            states, first_choice = slice(low, low + _STATES_AT_ONCE), rows.first_choice[low : low + _STATES_AT_ONCE + 1]
            choices, first = (
                slice(first_choice[0], first_choice[-1]),
                rows.first_edge[first_choice[0] : first_choice[-1] + 1],
            )
            # Storm wants the targets of a choice in rising order.
            owner = run_numbers(first).astype(np.int64)
            edges = first[0] + np.argsort(owner << 32 | rows.target[first[0] : first[-1]], kind="stable")
            targets, chances = Texts.of_numbers(rows.target[edges]), spelled_numbers(rows.probability[edges])
            lines = woven("\t\t", targets, " : ", chances, "\n").in_runs(first - first[0])
            lines = woven(actions[action[choices]], spelled_numbers(reward[choices]), "]\n", lines)
            file.write(bytes(woven(heads[states], lines.in_runs(first_choice - first_choice[0]))))
    ours = options_note(
        objective._replace(quantity="goal") if objective.measure == "probability" else objective, Objective(), ""
    )
    hint = f"ask Storm `{storm_question(mdp)}`" + "".join(f", or {note.help} in mdpdsl" for note in ours)
    yield Diagnostic("a `.drn` file does not hold the objective", None, hint, "warning")
    if len(np.unique(mdp.start[mdp.start > 0])) > 1:
        hint = "weigh the values of the `init` states by `mdp.start`"
        yield Diagnostic("a `.drn` file does not hold the start probabilities", None, hint, "warning")


def storm_question(mdp: MDP) -> str:
    objective, aim = mdp.objective, "max" if mdp.objective.maximize else "min"
    bound = "" if mdp.horizon is None else f"<={mdp.horizon}"
    if objective.measure == "probability":
        return f'P{aim}=? [F{bound} "goal"]'
    if objective.measure == "average":
        return f"R{aim}=? [LRA]"
    if objective.must_end and not bound and mdp.discount == 1:
        return f'R{aim}=? [F "terminal"]'
    return f"R{aim}=? [C{bound}{f'discount={mdp.discount!r}' if mdp.discount < 1 else ''}]"


def read(source: Source, limits: Limits) -> Program:
    """Of an MDP or a DTMC: the first reward model, and the labels `init`, `terminal` and `goal`."""
    kind, body = (
        re.search(r"^@type:\s*(.*\S)", source.text, re.MULTILINE),
        re.search(r"^@model\b", source.text, re.MULTILINE),
    )
    if not kind or not body:
        raise SpecError.of("this is not a `.drn` file, since it lacks `@type` or `@model`", Span(source, 0, 0))
    if kind[1].upper() not in ("MDP", "DTMC"):
        raise SpecError.of(
            f"this is a model of type {kind[1]}", Span(source, *kind.span(1)), "only MDPs and DTMCs are read"
        )
    labels: list[list[str]] = []
    actions, rows, places = dict[str, int](), list[tuple[Any, ...]](), list[int]()
    seen, action, of_state, reward = Counter[str](), -1, real(0), real(0)
    models = re.search(r"^@reward_models\b([^@]*)", source.text[: body.start()], re.MULTILINE)
    has_several = models is not None and len(re.sub("//.*", "", models[1]).split()) > 1
    bare = None  # the last state or action, while no edge has followed it
    for line in _LINE.finditer(source.text.replace("−", "-"), body.end()):
        target, chance, name, own, own_too, state, paid, paid_too, words, stray = line.groups()
        try:
            if (own_too or paid_too) and not has_several:
                raise ValueError
            if bare and (state or (name and action >= 0)):
                break
            if target and action >= 0:
                bare = None
                if "terminal" not in labels[-1]:
                    rows.append((len(labels) - 1, action, int(target), _value(chance), reward))
                    places.append(line.start(1))
            elif name and labels:
                seen[name] += 1
                action = actions.setdefault(name if seen[name] == 1 else f"{name}({seen[name]})", len(actions))
                reward, bare = of_state + _value(own), line
            elif state and int(state) == len(labels):
                labels.append(words.partition("//")[0].split())
                seen, action, of_state = Counter(), -1, _value(paid)
                bare = None if "terminal" in labels[-1] else line
            elif target or name or state or stray:
                raise ValueError
        except (ValueError, ZeroDivisionError):
            span = _span(source, line)
            raise SpecError.of(
                f"expected `state {len(labels)}`, an `action` of a state, or `target : probability` below one",
                span,
                comma_hint(span),
            ) from None
    if bare or not labels:
        place_of_end = _span(source, bare or body)
        raise SpecError.of("no `target : probability` follows this line", place_of_end, "is the file cut short?")

    def place(edge: int, _: str = "") -> Span:
        return Span(
            source, places[edge], len(source.text) if (end := source.text.find("\n", places[edge])) < 0 else end
        )

    types = (np.int32,) * 3 + (real_dtype(),) * 2
    edges = Edges(*(np.array([row[i] for row in rows], type) for i, type in enumerate(types)))
    counted = re.search(r"^@nr_states\s+([0-9]{1,12})", source.text, re.MULTILINE)
    if counted and int(counted[1]) != len(labels):
        raise SpecError.of(f"the file holds {len(labels):,} states, and not this many", Span(source, *counted.span(1)))
    for edge in np.flatnonzero(edges.target >= len(labels))[:1]:
        raise SpecError.of(f"there is no state {edges.target[edge]}", place(edge))
    first, goal = (np.array([label in own for own in labels]) for label in ("init", "goal"))
    start = first.astype(int).astype(real_dtype()) * real(1) / int(first.sum()) if first.any() else None
    edge_list = EdgeList(NumberedStates(len(labels)), list(actions), edges, place)
    return edge_list.program(Objective(discount=real(1)), limits, start, goal=goal if goal.any() else None)


def _span(source: Source, line: re.Match[str]) -> Span:
    return Span(source, line.end() - len(line[0].lstrip()), line.end())


def _value(text: str | None) -> Any:
    top, _, bottom = (text or "0").partition("/")
    return real(top) / int(bottom) if bottom else real(top)
