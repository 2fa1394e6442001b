"""Runs code in the interpreter, then as quickly compiled code, then optimised: each once it would repay its cost."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from mdpdsl import progress
from mdpdsl.machine.code import Code, Stop
from mdpdsl.machine.interpreter import Interpreter, OutOfTime
from mdpdsl.machine.operators import is_exact

if TYPE_CHECKING:
    from mdpdsl.machine.emitter import Native

INTERPRETED_SECONDS = 0.02
_COMPILE_SECONDS_PER_NODE = 4e-6
_OPTIMISE_SECONDS_PER_LINE = 7e-5
_SAVED_BY_OPTIMISING = 0.4
_FAIR_SAMPLE = 0.01  # seconds; a shorter run is mostly overhead
_UNSEEN_WORK = 0.2  # beyond what is known to remain, as a share of the work so far


class Pause(NamedTuple):
    """A reason to stop that is no fault: `mend` gets the operands, makes room, and the code runs again."""

    mend: Callable[..., None]


class Engine:
    """The code may be cut off at any call or turn of a loop and started again, and must bear that."""

    def __init__(self, main: Code, busy: bool = False, ahead: Callable[[], float] = lambda: 0.0) -> None:
        """`busy` says that the work is known to be large, and `ahead` how many times the work so far is still to do."""
        self._main, self._ahead = main, ahead
        self._native_seconds = 0.0
        self._interpreter: Interpreter | None = None
        self._native: Native | None = None
        patience = INTERPRETED_SECONDS and INTERPRETED_SECONDS + _COMPILE_SECONDS_PER_NODE * main.size
        self._seconds = math.inf if is_exact() else 0.0 if busy else patience

    def run(self) -> None:
        while True:
            try:
                return self._run_once()
            except Stop as stop:
                if not isinstance(stop.reason, Pause):
                    raise
                stop.reason.mend(*stop.values)

    def _run_once(self) -> None:
        if self._seconds > 0:
            self._interpreter = self._interpreter or Interpreter(self._main)
            started = time.perf_counter()
            try:
                return self._interpreter.run(self._seconds)
            except OutOfTime:
                pass
            finally:
                self._seconds -= time.perf_counter() - started
        if self._native is None:
            with progress.task("compiling the model to native code"):
                from mdpdsl.machine.emitter import Native

                self._native = Native(self._main)
        saving = _SAVED_BY_OPTIMISING * self._native_seconds * (max(self._ahead(), 0) + _UNSEEN_WORK)
        if self._native_seconds > _FAIR_SAMPLE and saving > _OPTIMISE_SECONDS_PER_LINE * self._native.n_lines:
            self._native.compile(effort=1)
            self._native_seconds = -math.inf
        started = time.perf_counter()
        try:
            return self._native.run()
        finally:
            self._native_seconds += time.perf_counter() - started
