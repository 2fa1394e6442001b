"""Simulations and what was learned, as text or as JSON."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpdsl.cli.reporting import MOST_LISTED, heading, plain
from mdpdsl.cli.tables import has_map, maps, shown, table
from mdpdsl.cli.terminal import note, showing_progress
from mdpdsl.model.mdp import MDP
from mdpdsl.text import count, printable

if TYPE_CHECKING:
    from mdpdsl.learning.paths import ScoredPath
    from mdpdsl.learning.simulation import Simulation, Step
    from mdpdsl.learning.training import Learned

_MOST_STEPS_SHOWN = 100
_MOST_Q_COLUMNS = 8


def _trajectory(mdp: MDP, start: str, steps: "list[Step]", length: int) -> str:
    if not steps:
        return f"the episode begins and ends in {printable(start)}"
    paid = "cost" if mdp.objective.quantity == "cost" else "reward"
    rows = [
        [str(t), *step[:2], shown(step.reward), step.next_state] for t, step in enumerate(steps[:_MOST_STEPS_SHOWN], 1)
    ]
    rest = f"\n... and {count(length - len(rows), 'more step')}" if length > len(rows) else ""
    return table([["step", "state", "action", paid, "next state"], *rows], "><<><") + rest


def _finish(as_json: bool, record: dict[str, Any], lines: list[str], notes: list[str]) -> None:
    print(json.dumps(record | {"notes": notes}) if as_json else "\n".join(lines), flush=True)
    for text in notes:
        note(text)


def show_path(mdp: MDP, path: "ScoredPath", as_json: bool) -> None:
    record = {
        "return": path.total,
        "probability": path.probability,
        "trajectory": [s._asdict() for s in path.trajectory],
    }
    chance = "" if path.probability is None else f", probability {shown(path.probability)}"
    lines = [
        _trajectory(mdp, path.start, path.trajectory, len(path.trajectory)),
        "",
        f"return {shown(path.total)}{chance}",
    ]
    _finish(as_json, record, lines, path.notes)


def show_simulation(mdp: MDP, run: "Simulation", as_json: bool) -> None:
    record: dict[str, Any] = {
        "episodes": len(run.returns),
        **{name: plain(getattr(run, name)) for name in ("mean_return", "standard_error", "standard_deviation")},
        "mean_length": float(run.lengths.mean()),
        "cut_off": int(run.cut_off.sum()),
    }
    if len(run.returns) == 1:
        record["trajectory"] = [step._asdict() for step in run.trajectory]
        lines = [
            _trajectory(mdp, run.start, run.trajectory, int(run.lengths[0])),
            "",
            f"return {shown(run.mean_return)}",
        ]
    else:
        spread = dict(
            zip(
                ("least", "5%", "median", "95%", "most"),
                np.quantile(run.returns, [0, 0.05, 0.5, 0.95, 1]).tolist(),
                strict=True,
            )
        )
        record["quantiles"] = {name: plain(value) for name, value in spread.items()}
        length = shown(record["mean_length"], 4)
        lines = [
            f"{count(len(run.returns), 'episode')}, of {length} step{'s' * (length != '1')} on average",
            f"mean return {shown(run.mean_return, 6)}",
        ]
        if np.isfinite(run.mean_return):
            lines[-1] += f", standard error {shown(run.standard_error, 2)}"
            quantiles = ", ".join(f"{name} {shown(value, 4)}" for name, value in spread.items())
            lines.append(f"standard deviation {shown(run.standard_deviation, 4)}; {quantiles}")
    _finish(as_json, record, lines, run.notes)


def show_learned(learned: "Learned", as_json: bool, summary: bool, output: Path | None) -> None:
    with showing_progress():
        scores = {
            name: getattr(learned, name)
            for name in ("learned_value", "optimal_value", "value_against_random", "rms_error")
        }
    if not as_json:
        is_short = (learned.mdp.n_states <= MOST_LISTED or has_map(learned.mdp)) and not summary
        parts = [
            heading(learned.mdp),
            _curve(learned),
            *([_learned_states(learned)] if is_short else []),
            _verdict(learned),
        ]
        print(*parts, sep="\n\n", end=f"\nwrote {printable(str(output))}\n" if output else "\n")
        return
    record = {
        "algorithm": learned.algorithm,
        "episodes": learned.episodes,
        "steps": learned.steps,
        **{name: plain(value) for name, value in scores.items() if value is not None},
        "seed_values": list(map(plain, learned.seed_values)),
        "curve": [
            {name: x if isinstance(x, int) else plain(x) for name, x in point._asdict().items()}
            for point in learned.curve
        ],
    }
    print(json.dumps(record if summary else record | {"states": _state_records(learned)}))


def _state_records(learned: "Learned") -> list[dict[str, Any]]:
    mdp, values = learned.mdp, learned.values.tolist()
    records: list[dict[str, Any]] = [
        {"state": name, "value": plain(value)} for name, value in zip(mdp.states, values, strict=True)
    ]
    if learned.exact_values is not None:
        return [
            record | {"exact_value": plain(x)} for record, x in zip(records, learned.exact_values.tolist(), strict=True)
        ]
    q, chosen = learned.choice_values.tolist(), learned.choices.tolist()
    for state, record in enumerate(records):
        record["action"] = mdp.action_name(chosen[state]) if chosen[state] >= 0 else None
        record["q"] = {mdp.action_name(choice): plain(q[choice]) for choice in mdp.choices(state)}
    return records


def _curve(learned: "Learned") -> str:
    has_band = len(learned.seed_values) > 1
    header = [
        "episodes",
        "steps",
        "mean return",
        "greedy value" if learned.schedule else "estimate",
        "lowest",
        "highest",
    ]
    rows = [[f"{p.episodes:,}", f"{p.steps:,}", *(shown(x, 5) if x == x else "" for x in p[2:])] for p in learned.curve]
    return table([row[: 6 if has_band else 4] for row in (header, *rows)], ">")


def _learned_states(learned: "Learned") -> str:
    mdp, records = learned.mdp, _state_records(learned)
    if has_map(mdp):
        return maps(mdp, learned.values, [[record["action"]] if record.get("action") else [] for record in records])
    actions = mdp.actions if learned.schedule and mdp.n_actions <= _MOST_Q_COLUMNS else ()
    rows = [["state", "action" if learned.schedule else "exact", "learned", *(f"Q({action})" for action in actions)]]
    for record in records:
        numbers = [record["value"], *(record["q"].get(action) for action in actions)]
        second = record["action"] or "" if learned.schedule else shown(record["exact_value"], 5)
        rows.append([record["state"], second, *("" if x is None else shown(x, 5) for x in numbers)])
    return table(rows, "<<>")


def _verdict(learned: "Learned") -> str:
    value, best = learned.learned_value, learned.optimal_value
    if learned.rms_error is not None:
        estimate = f"the start is estimated at {shown(learned.curve[-1].value)}, and is worth {shown(value)}"
        return f"{estimate}\nroot mean square error {shown(learned.rms_error, 3)}"
    share = abs(value - best) / abs(best) if best and np.isfinite([value, best]).all() else np.inf
    gap = f" ({share:.2%} short)" if share < 10 else ""
    subject = "the greedy policy is" if len(learned.seed_values) == 1 else "on average the greedy policies are"
    if learned.value_against_random is None:
        return f"{subject} worth {shown(value)}, and the optimum is {shown(best)}{gap}"
    against = f"{shown(value)} against best play and {shown(learned.value_against_random)} against random play"
    return f"{subject} worth {against}\nthe game is worth {shown(best)}"
