"""Native calls release the GIL, so ordinary threads run them side by side."""

import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

A = TypeVar("A")
B = TypeVar("B")
R = TypeVar("R")

_WORK_PER_PART = 200_000
_MOST_PARTS = 8
_THREADS = min(os.cpu_count() or 1, _MOST_PARTS)
_in_a_part: ContextVar[bool] = ContextVar("in_a_part", default=False)


@cache
def _pool(process: int) -> "ThreadPoolExecutor":
    """One for each process, because a forked child inherits no threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_THREADS, thread_name_prefix="mdpdsl-worker")


def _meanwhile(call: Callable[[], R]) -> "Future[R]":
    return _pool(os.getpid()).submit(call)


def interruptible(call: Callable[[], R], keep: object = None) -> R:
    """Wait for a native call in a way that Ctrl-C can end. `keep` stays alive until the call returns."""
    if threading.current_thread() is not threading.main_thread() or _in_a_part.get():
        return call()
    return _meanwhile(lambda: (call(), keep)).result()[0]


def parts(n: int, work: int) -> list[tuple[int, int]]:
    """Ranges that cover 0..n. They follow the work alone, so results do not depend on the number of cores."""
    count = 1
    while count < _MOST_PARTS and 2 * count * _WORK_PER_PART <= work:
        count *= 2
    return list(pairwise(n * part // count for part in range(count + 1)))


def each_part(call: Callable[[A, B], R], pairs: list[tuple[A, B]]) -> list[R]:
    """The calling thread does its share. Parts within a part are done in turn."""
    if len(pairs) <= 1 or _in_a_part.get():
        return [call(*pair) for pair in pairs]
    left, results = deque(enumerate(pairs)), dict[int, R]()

    def next_part() -> tuple[int, tuple[A, B]] | None:
        with suppress(IndexError):
            return left.popleft()
        return None

    def work() -> None:
        _in_a_part.set(True)
        try:
            for place, pair in iter(next_part, None):
                results[place] = call(*pair)
        finally:
            left.clear()

    # A context also holds NumPy's error settings.
    helpers = [_meanwhile(partial(copy_context().run, work)) for _ in range(min(len(pairs), _THREADS) - 1)]
    copy_context().run(work)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[place] for place in range(len(pairs))]
