"""Settings that stay constant or are annealed in the course of training."""

import math
from typing import Any, NamedTuple

from mdpdsl.diagnostics import CallError


class Schedule(NamedTuple):
    """From `first` to `last` in a straight line."""

    first: float
    last: float


def at(schedule: Schedule, progress: float) -> float:
    return schedule.first + (schedule.last - schedule.first) * progress


def schedule(given: Any, name: str, most: float = 1.0) -> Schedule:
    """A number, a pair of them, or the text of either: `0.1` or `1..0.05`."""
    try:
        ends = [
            float(end)
            for end in (
                given.split("..") if isinstance(given, str) else given if isinstance(given, tuple | list) else [given]
            )
        ]
    except (TypeError, ValueError):
        ends = []
    if len(ends) not in (1, 2) or not all(0 <= end <= most and math.isfinite(end) for end in ends):
        allowed = "0 or more" if most == math.inf else f"from 0 to {most:g}"
        raise CallError.of(
            f"the {name} must be {allowed}, but it is `{given}`", help="give a number, or anneal it as in `1..0.05`"
        )
    return Schedule(ends[0], ends[-1])
