"""What the library is busy with. Work reports here; whoever wants to show it polls `current`."""

from collections.abc import Iterator
from contextlib import contextmanager

_tasks: list["Task"] = []


class Task:
    def __init__(self, name: str) -> None:
        self.name = name
        self.detail = ""


@contextmanager
def task(name: str) -> Iterator[Task]:
    started = Task(name)
    _tasks.append(started)
    try:
        yield started
    finally:
        _tasks.remove(started)


def report(detail: str) -> None:
    """Say how far the innermost task has come."""
    for innermost in _tasks[-1:]:
        innermost.detail = detail


def current() -> str:
    return "".join(f"{t.name}: {t.detail}" if t.detail else t.name for t in _tasks[-1:])
