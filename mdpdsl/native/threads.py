"""Native calls release the GIL, so ordinary threads run them side by side."""

import os
import threading
from collections.abc import Callable
from contextvars import copy_context
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

A = TypeVar("A")
B = TypeVar("B")
R = TypeVar("R")

_WORKER = "mdpdsl-worker"
_WORK_PER_PART = 200_000
_MOST_PARTS = 8


@cache
def _pool(process: int) -> "ThreadPoolExecutor":
    """One for each process, because a forked child inherits no threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_PARTS), thread_name_prefix=_WORKER)


def interruptible(call: Callable[[], R], keep: object = None) -> R:
    """Wait for a native call in a way that Ctrl-C can end. `keep` stays alive until the call returns."""
    if threading.current_thread() is not threading.main_thread():
        return call()
    return meanwhile(lambda: (call(), keep)).result()[0]


def meanwhile(call: Callable[[], R]) -> "Future[R]":
    return _pool(os.getpid()).submit(call)


def parts(n: int, work: int) -> list[tuple[int, int]]:
    """Ranges that cover 0..n. They follow the work alone, so results do not depend on the number of cores."""
    count = 1
    while count < _MOST_PARTS and 2 * count * _WORK_PER_PART <= work:
        count *= 2
    return list(pairwise(n * part // count for part in range(count + 1)))


def each_part(call: Callable[[A, B], R], pairs: list[tuple[A, B]]) -> list[R]:
    # A worker that waited for other workers could wait for ever.
    if len(pairs) <= 1 or threading.current_thread().name.startswith(_WORKER):
        return [call(*pair) for pair in pairs]
    context = copy_context()  # which holds NumPy's error settings
    return list(_pool(os.getpid()).map(lambda pair: context.copy().run(call, *pair), pairs))
