"""The machine's nodes. Python's operators on them build more nodes; truth values are 0 and 1.

Nothing is recursive, so every variable has one fixed place. Operands are evaluated left to right.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mdpdsl.machine.operators import INT, OPERATORS, REAL, UNBOUNDED, VOID, Operator, is_exact, real

Operand: TypeAlias = "Code | int | float"


class Code:
    __slots__ = ("bound", "kind", "size")
    kind: str
    size: int  # nodes, counting a shared one each time that it appears
    bound: int  # no whole number that it yields is larger in size

    def __add__(self, other: Operand) -> "Code":
        return op("+", self, other)

    def __sub__(self, other: Operand) -> "Code":
        return op("-", self, other)

    def __rsub__(self, other: Operand) -> "Code":
        return op("-", other, self)

    def __mul__(self, other: Operand) -> "Code":
        return op("*", self, other)

    def __truediv__(self, other: Operand) -> "Code":
        return op("/", self, other)

    def __mod__(self, other: Operand) -> "Code":
        return op("%", self, other)

    def __and__(self, other: Operand) -> "Code":
        return op("&", self, other)

    def __or__(self, other: Operand) -> "Code":
        return op("|", self, other)

    def __invert__(self) -> "Code":
        return op("==", self, 0)

    def __lt__(self, other: Operand) -> "Code":
        return op("<", self, other)

    def __le__(self, other: Operand) -> "Code":
        return op("<=", self, other)

    def __gt__(self, other: Operand) -> "Code":
        return op("<", other, self)

    def __ge__(self, other: Operand) -> "Code":
        return op("<=", other, self)

    def eq(self, other: Operand) -> "Code":
        return op("==", self, other)

    def ne(self, other: Operand) -> "Code":
        return op("!=", self, other)


class Const(Code):
    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.kind, self.size = (INT if isinstance(value, int) else REAL), 1
        self.value: Any = int(value) if self.kind == INT else real(value)
        self.bound = abs(self.value) if self.kind == INT else UNBOUNDED


class Var(Code):
    """A `lasting` variable keeps its value from one call of a procedure to the next."""

    __slots__ = ("lasting",)

    def __init__(self, kind: str = INT, lasting: bool = False, bound: int = UNBOUNDED) -> None:
        self.kind, self.size, self.lasting, self.bound = kind, 1, lasting, bound

    def set(self, value: Operand) -> Code:
        return Node("set", VOID, (of_kind(self.kind, value),), self)

    def add(self, step: Operand) -> Code:
        return self.set(self + step)


class Node(Code):
    """Any other code. `form` is op, if, seq, while, set, load, store, prefetch, room, call or fail."""

    __slots__ = ("form", "parts", "subject")

    def __init__(self, form: str, kind: str, parts: tuple[Code, ...], subject: Any = None) -> None:
        self.form, self.kind, self.parts, self.subject = form, kind, parts, subject
        self.size = 1 + sum(part.size for part in parts)
        if form == "op" and kind == INT and subject.bound:
            self.bound = min(subject.bound(*(part.bound for part in parts)), UNBOUNDED)
        else:
            yielded = parts[1:] if form == "if" else parts[-1:] if form == "seq" else ()
            self.bound = max((part.bound for part in yielded), default=UNBOUNDED)


class Buffer:
    """An array that code reads and writes, unchecked. Between runs it may be swapped for a larger one."""

    def __init__(self, dtype: DTypeLike, length: int = 64) -> None:
        self.kind = REAL if np.dtype(dtype).kind == "f" else INT
        self.array: NDArray[Any] = np.zeros(length, object if self.kind == REAL and is_exact() else dtype)

    def __getitem__(self, index: Operand) -> Code:
        return Node("load", self.kind, (of_kind(INT, index),), self)

    def put(self, index: Operand, value: Operand) -> Code:
        return Node("store", VOID, (of_kind(INT, index), of_kind(self.kind, value)), self)

    def prefetch(self, index: Operand) -> Code:
        """Start to bring an element into the processor's cache."""
        return Node("prefetch", VOID, (of_kind(INT, index),), self)

    @property
    def room(self) -> Code:
        return Node("room", INT, (), self)

    def take(self, length: int) -> NDArray[Any]:
        """Hand over the first elements for good. Code refers to itself, so only the cycle collector would free them."""
        taken, self.array = self.array[:length], self.array[:0].copy()
        return taken

    def grow(self, length: int) -> None:
        if length > len(self.array):
            larger = np.zeros(length, self.array.dtype)
            if self.array.dtype == object or self.array.any():  # zeros that are never written take no memory
                larger[: len(self.array)] = self.array
            self.array = larger


class Procedure:
    def __init__(self, body: Code) -> None:
        self.body = body

    def __call__(self) -> Code:
        return Node("call", self.body.kind, (), self)


class Stop(Exception):
    """A run reached a `fail`. `reason` is whatever was given to it, and `values` are its operands."""

    def __init__(self, reason: Any, values: list[Any]) -> None:
        self.reason, self.values = reason, values


NOTHING = Node("seq", VOID, ())


def code(value: Operand) -> Code:
    return value if isinstance(value, Code) else Const(value)


def of_kind(kind: str, value: Operand) -> Code:
    """The operand, widened to a real if one is wanted."""
    found = code(value)
    if found.kind == kind:
        return found
    assert (found.kind, kind) == (INT, REAL)
    return op("real", found)


def op(name: str, *operands: Operand) -> Code:
    kind = REAL if any(code(operand).kind == REAL for operand in operands) else INT
    parts = tuple(of_kind(kind, operand) for operand in operands)
    operator: Operator = OPERATORS[name, kind]
    values = [part.value for part in parts if isinstance(part, Const)]
    if len(values) == len(parts):
        try:
            return Const(operator.python(*values))
        except (ArithmeticError, ValueError, TypeError):
            pass  # a guard keeps this from ever running
    last = parts[-1]
    if kind == INT and isinstance(last, Const) and last.value == {"+": 0, "-": 0, "*": 1, "/": 1}.get(name):
        return parts[0]
    return Node("op", operator.result, parts, operator)


def seq(*steps: Code) -> Code:
    """Each in turn. The value is the last one's."""
    kept = [step for step in steps[:-1] if step is not NOTHING and not isinstance(step, Const)]
    if not kept:
        return steps[-1] if steps else NOTHING
    return Node("seq", steps[-1].kind, (*kept, steps[-1]))


def choose(test: Code, yes: Operand, no: Operand) -> Code:
    kinds = {code(yes).kind, code(no).kind}
    branches = (code(yes), code(no)) if len(kinds) == 1 else (of_kind(REAL, yes), of_kind(REAL, no))
    if isinstance(test, Const):
        return branches[0 if test.value else 1]
    return Node("if", branches[0].kind, (test, *branches))


def when(test: Code, *steps: Code) -> Code:
    return choose(test, seq(*steps, NOTHING), NOTHING)


def either(test: Code, yes: list[Code], no: list[Code]) -> Code:
    return choose(test, seq(*yes, NOTHING), seq(*no, NOTHING))


def switch(index: Code, cases: Sequence[Code], first: int = 0) -> Code:
    """The case at `index`, which counts from `first` and may be read several times."""
    if len(cases) == 1 or all(case is NOTHING for case in cases):
        return cases[0]
    half = len(cases) // 2
    return either(
        index < first + half, [switch(index, cases[:half], first)], [switch(index, cases[half:], first + half)]
    )


def all_of(tests: Sequence[Code]) -> Code:
    half = len(tests) // 2
    return both(all_of(tests[:half]), all_of(tests[half:])) if half else tests[0] if tests else Const(1)


def any_of(tests: Sequence[Code]) -> Code:
    half = len(tests) // 2
    return choose(any_of(tests[:half]), 1, any_of(tests[half:])) if half else tests[0] if tests else Const(0)


def both(first: Code, second: Code) -> Code:
    """`and`: the second is evaluated only if the first holds."""
    return choose(first, second, 0)


def while_(test: Code, *steps: Code) -> Code:
    return Node("while", VOID, (test, seq(*steps)))


def repeat(count: Operand, body: Callable[[Code], Code]) -> Code:
    """The body for each index from 0 up to, and without, `count`."""
    index = Var()
    return using(count, lambda n: seq(index.set(0), while_(index < n, body(index), index.add(1))))


def using(value: Operand, body: Callable[[Code], Code]) -> Code:
    """Evaluate `value` once, for a body that reads it any number of times."""
    found = code(value)
    if isinstance(found, Const):
        return body(found)
    held = Var(found.kind, bound=found.bound)
    return seq(held.set(found), body(held))


def using_all(values: list[Code], body: Callable[..., Code]) -> Code:
    held = [value if isinstance(value, Const) else Var(value.kind, bound=value.bound) for value in values]
    steps = [place.set(value) for place, value in zip(held, values, strict=True) if isinstance(place, Var)]
    return seq(*steps, body(*held))


def require(test: Code, reason: Any, *values: Operand) -> Code:
    """Stop the run unless the test holds."""
    return choose(test, NOTHING, Node("fail", VOID, tuple(map(code, values)), reason))
