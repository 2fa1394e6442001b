"""A kernel's native form, kept on disk as object code.

Numba builds it once. It then needs nothing of numba's to run, so later processes skip numba's import and
start-up, which cost ten times as much as loading LLVM.
"""

import ctypes
import hashlib
import sys
import threading
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from mdpdsl import progress
from mdpdsl.files import cached, keep
from mdpdsl.native import llvm
from mdpdsl.native.kernels import Binder
from mdpdsl.native.threads import interruptible

_C_TYPES = {int: ctypes.c_int64, float: ctypes.c_double, None: None}
_LARGE = 2_000_000  # elements, past which a call may last long enough to be worth interrupting
_building = threading.Lock()


def compiled(
    function: Callable[..., Any], args: tuple[Any, ...], layout: tuple[Any, ...], build: bool
) -> Binder | None:
    """The native form for arguments like these, or None if it would have to be built and may not be."""
    with _building:
        object_code = _object_code(function, args, layout, build)
        if object_code is None:
            return None
        loaded = llvm.Loaded(object_code)
    c_types: list[Any] = [_C_TYPES.get(kind, ctypes.c_void_p) for kind in layout]
    entry = ctypes.CFUNCTYPE(_C_TYPES[function.__annotations__["return"]], *c_types)(loaded.address)

    def bind(flat: list[Any], size: int) -> Callable[[], Any]:
        words = [
            leaf.ctypes.data if isinstance(leaf, np.ndarray) else leaf if isinstance(leaf, float) else int(leaf)
            for leaf in flat
        ]
        keep = (flat, loaded)
        return lambda: interruptible(partial(entry, *words), keep) if size > _LARGE else entry(*words)

    return bind


def _object_code(
    function: Callable[..., Any], args: tuple[Any, ...], layout: tuple[Any, ...], build: bool
) -> bytes | None:
    functions = _with_helpers(function)
    modules = {thing.__module__ for thing in (*functions, *_tuple_types(args))}
    recipe = repr((llvm.host(), layout, [_source_digest(module) for module in sorted(modules)]))
    name = f"{function.__name__}-{hashlib.sha256(recipe.encode()).hexdigest()[:20]}.o"
    if stored := cached(name):
        return stored
    if not build:
        return None
    with progress.task(f"compiling the kernel `{function.__name__}` (once only)"):
        from mdpdsl.native.numba_build import llvm_text

        object_code = llvm.assemble(*llvm_text(functions, args))
    keep(name, object_code)
    return object_code


def _tuple_types(args: tuple[Any, ...]) -> list[type]:
    return [found for arg in args if isinstance(arg, tuple) for found in (type(arg), *_tuple_types(arg))]


def _with_helpers(function: Callable[..., Any]) -> list[Callable[..., Any]]:
    """The function and every plain function that it calls."""
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    return [
        function,
        *(f for helper in named if type(helper) is type(function) for f in _with_helpers(helper)),
    ]


@cache
def _source_digest(module: str) -> str:
    return hashlib.sha256(Path(sys.modules[module].__file__ or "").read_bytes()).hexdigest()
