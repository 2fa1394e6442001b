"""Numba's part: a kernel as a C function that takes each array as a bare pointer."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

# With bare pointers and unchecked division, nothing is left that would call back into numba or Python.
_OPTIONS = {"error_model": "numpy"}
_RESULTS = {int: numba.int64, float: numba.float64, None: numba.void}


@cache
def _register(function: Callable[..., Any]) -> None:
    register_jitable(forceinline=True, **_OPTIONS)(function)


def llvm_text(functions: list[Callable[..., Any]], args: tuple[Any, ...]) -> tuple[str, str]:
    """The module for `functions[0]` with arguments like these, and the name of its entry."""
    for function in functions:
        _register(function)
    names: dict[str, Any] = {"kernel": functions[0]}
    formals: dict[str, Any] = {}

    def formal(numba_type: Any) -> str:
        name = f"a{len(formals)}"
        formals[name] = numba_type
        return name

    def rebuilt(arg: Any) -> str:
        if isinstance(arg, tuple):
            names[type(arg).__name__] = type(arg)
            return f"{type(arg).__name__}({', '.join(map(rebuilt, arg))})"
        if isinstance(arg, np.ndarray):
            return formal(numba.types.CPointer(numba.int8 if arg.dtype == bool else numba.from_dtype(arg.dtype)))
        return formal(numba.float64 if isinstance(arg, float) else numba.int64)

    actuals = ", ".join(map(rebuilt, args))
    entry = eval(f"lambda {', '.join(formals)}: kernel({actuals})", names)
    signature = _RESULTS[functions[0].__annotations__["return"]](*formals.values())
    built = numba.cfunc(signature, **_OPTIONS)(entry)
    return built.inspect_llvm(), built.native_name
