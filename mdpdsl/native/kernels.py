"""Kernels: loops written once, which run as plain Python until native code would repay its start-up.

A kernel takes numbers, flat contiguous arrays and named tuples of those, returns a number or nothing,
and neither allocates nor raises. It only indexes its arrays, which natively are bare pointers: no `len`,
slices or negative indices. Both ways of running it give the same bits.
"""

import math
import sys
import time
from collections.abc import Callable
from functools import update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")
# From the leaves of the arguments, and how many elements they hold, to a native call.
Binder = Callable[[list[Any], int], Callable[[], Any]]

_SECONDS_PER_STEP = 1.5e-7  # what plain Python takes for each element that a kernel is handed
_SECONDS_TO_LOAD, _SECONDS_TO_LOAD_ONE_MORE = 0.04, 0.002
_SECONDS_TO_BUILD, _SECONDS_TO_BUILD_ONE_MORE = 0.4, 0.05
_BUILDER = "mdpdsl.native.numba_build"
FORCED: str | None = None  # "plain" or "native", so that tests can hold each against the other


class Kernel(Generic[P, R]):
    plain_seconds = 0.0  # spent by all kernels together: they share the cost of loading LLVM

    def __init__(self, function: Callable[P, R], passes: int) -> None:
        update_wrapper(self, function)
        self.function = function
        self._passes = passes
        self._spent = 0.0
        self._natives: dict[tuple[Any, ...], Binder | None] = {}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._run(args, 0)

    def costing(self, steps: int) -> Callable[P, R]:
        """The kernel, for a call that may take many more steps than its arrays have elements."""
        return lambda *args, **kwargs: self._run(args, steps)

    def bound(self, *args: P.args, **kwargs: P.kwargs) -> Callable[[], R]:
        """For many calls with the same arguments, which are then unpacked only once."""
        native: Callable[[], R] | None = None

        def call() -> R:
            nonlocal native
            native = native or self._native(args, 0)
            return native() if native else self._plain(args)

        return call

    def _is_worth_loading(self, expected: float) -> bool:
        if "mdpdsl.native.llvm" in sys.modules:
            return self._spent + expected > _SECONDS_TO_LOAD_ONE_MORE
        return Kernel.plain_seconds + expected > _SECONDS_TO_LOAD

    def _run(self, args: tuple[Any, ...], steps: int) -> R:
        native = self._native(args, steps)
        return native() if native else self._plain(args)

    def _native(self, args: tuple[Any, ...], steps: int) -> Callable[[], R] | None:
        flat = leaves(args)
        layout = tuple([_layout(leaf) for leaf in flat])
        if FORCED != "plain" and "O" not in layout:
            size, native = sum([leaf.size for leaf in flat if isinstance(leaf, np.ndarray)]), self._natives.get(layout)
            expected = math.inf if FORCED else _SECONDS_PER_STEP * max(steps, self._passes * size)
            build = self._spent + expected > (
                _SECONDS_TO_BUILD_ONE_MORE if _BUILDER in sys.modules else _SECONDS_TO_BUILD
            )
            if native is None and self._is_worth_loading(expected) and (build or layout not in self._natives):
                from mdpdsl.native.compiled import compiled

                native = self._natives[layout] = compiled(self.function, args, layout, build)
            if native is not None:
                return native(flat, size)
        return None

    def _plain(self, args: tuple[Any, ...]) -> R:
        started = time.perf_counter()
        plain: Callable[..., R] = self.function
        result = plain(*map(as_plain, args))
        spent = time.perf_counter() - started
        self._spent += spent
        Kernel.plain_seconds += spent
        return result


def kernel(passes: int = 1) -> Callable[[Callable[P, R]], Kernel[P, R]]:
    """Mark a kernel that goes over its arrays about so many times."""
    return lambda function: Kernel(function, passes)


def leaves(args: tuple[Any, ...]) -> list[Any]:
    flat = []
    for arg in args:
        if isinstance(arg, tuple):
            flat += leaves(arg)
        else:
            flat.append(arg)
    return flat


def _layout(leaf: Any) -> Any:
    if not isinstance(leaf, np.ndarray):
        return float if isinstance(leaf, float) else int
    if leaf.ndim != 1 or not leaf.flags.c_contiguous:
        raise TypeError("a kernel takes only flat contiguous arrays")
    return leaf.dtype.char


def as_plain(arg: Any) -> Any:
    """A memoryview yields Python's own numbers, which are faster than NumPy's and never wrap around."""
    if isinstance(arg, tuple):
        return type(arg)(*map(as_plain, arg))
    if isinstance(arg, np.ndarray):
        return arg if arg.dtype == object else arg.data
    return arg.item() if isinstance(arg, np.generic) else arg
