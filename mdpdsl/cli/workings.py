"""Showing the work: the rounds of an iteration, and one state's backup with its numbers filled in."""

from collections.abc import Iterator

import numpy as np

from mdpdsl.cli.tables import has_map, maps, shown, table
from mdpdsl.model.mdp import MDP
from mdpdsl.model.rows import Indices
from mdpdsl.solvers.solution import Solution
from mdpdsl.solvers.tracing import Round
from mdpdsl.text import printable

_MOST_TERMS = 30


def trace_text(mdp: MDP, rounds: list[Round], states: Indices, by_policy: bool) -> Iterator[str]:
    """A map for each round, or else one table with a row for each. The rounds hold just these states."""
    word, measure = ("round", "switches") if by_policy else ("sweep", "change")
    if has_map(mdp) and np.array_equal(states, np.arange(mdp.n_states)):
        for number, values, choices, change in rounds:
            yield f"{word} {number}" + (f" ({measure}: {shown(change, 4)})" if number else "")
            yield (maps(mdp, values, [[mdp.action_name(choice)] if choice >= 0 else [] for choice in choices]) + "\n")
        return
    rows = [[word, *mdp.states.names(states), measure]]
    for number, values, choices, change in rounds:
        actions = [f" {mdp.action_name(choice)}" if choice >= 0 else "" for choice in choices]
        cells = [shown(value) + action for value, action in zip(values.tolist(), actions, strict=True)]
        rows.append([str(number), *cells, shown(change, 4) if number else ""])
    yield table(rows, "><") + "\n"


def explanation(solution: Solution, state: int) -> Iterator[str]:
    mdp, result = solution.mdp, solution[state]
    name, objective = printable(result.state), mdp.objective
    if not result.q or (objective.measure == "probability" and mdp.goal is not None and mdp.goal[state]):
        reason = "no step is left" if mdp.horizon == 0 else "the goal is reached" if result.q else "it is terminal"
        yield f"V({name}) = {shown(result.value)}, since {reason}"
        return
    is_average = solution.bias is not None
    ahead = solution.following.values if solution.bias is None else solution.bias
    letter, scale = (
        "bias" if is_average else "V",
        "" if objective.discount == 1 else f"{shown(objective.discount, 15)} * ",
    )
    outcomes = mdp.outcomes(np.array([state], np.int32))
    if mdp.horizon is not None:
        yield f"with {mdp.horizon} steps left; each V on the right has one step fewer"
    for i, (action, q) in enumerate(result.q.items()):
        run = slice(outcomes.first[i], outcomes.first[i + 1])
        chances, rewards, targets = (
            outcomes.probability[run],
            outcomes.reward[run] * (objective.measure != "probability"),
            outcomes.target[run],
        )
        terms = chances * (rewards + objective.discount * ahead[targets])
        likeliest = np.sort(np.argsort(-chances.astype(float), kind="stable")[:_MOST_TERMS])
        rows: list[list[str]] = []
        for k in likeliest.tolist():
            p, pay = (
                shown(chances.item(k)),
                "" if objective.measure == "probability" else f"{shown(rewards.item(k))} + ",
            )
            rows.append([
                "  +" if rows else "  =",
                f"{p} * ({pay}{scale}{letter}({mdp.states[targets[k]]}))",
                f"= {p} * ({pay}{scale}{shown(ahead.item(targets[k]))})",
                f"= {shown(terms.item(k))}",
            ])  # fmt: skip
        if len(terms) > len(likeliest):
            rest = np.delete(terms, likeliest).sum(keepdims=True).item(0)
            rows.append(["  +", f"{len(terms) - len(likeliest):,} less likely outcomes", "", f"= {shown(rest)}"])
        total = f"{shown(terms.sum(keepdims=True).item(0))}, at a gain of {shown(q)}" if is_average else shown(q)
        yield f"{'gain + bias' if is_average else 'Q'}({name}, {printable(action)})"
        yield table(rows, "<")
        yield f"  = {total}{'   <- best' * (action in result.best)}\n"
    yield f"V({name}) = {shown(result.value)}"
