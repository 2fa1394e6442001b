"""Names and what they stand for. A definition is worked out when first used, so their order is free."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeAlias, TypeVar

from mdpdsl.diagnostics import Diagnostic, Span, SpecError
from mdpdsl.lang.ir import Expr, StateVariable
from mdpdsl.lang.syntax import RESERVED, Node

# Stands for a failure that another error accounts for, so that no part of a spec is ever dropped in silence.
UNEXPLAINED = Diagnostic("part of this spec could not be checked")
T = TypeVar("T")
U = TypeVar("U")


class Definition(Generic[T]):
    def __init__(self, name: Node, work_out: Callable[[], T]) -> None:
        self.name = name
        self.used = False
        self._work_out = work_out
        self._result: list[T] = []
        self._failure: SpecError | None = None
        self._busy = False

    def get(self, use: Span | None = None) -> T:
        self.used |= use is not None
        if self._busy:
            raise SpecError.of(f"`{self.name.text}` is defined in terms of itself", use or self.name.span)
        if not self._result and not self._failure:
            self._busy = True
            try:
                self._result.append(self._work_out())
            except SpecError as error:
                self._failure = error
            finally:
                self._busy = False
        if self._failure:
            raise SpecError(self._failure.diagnostics)
        return self._result[0]


class Function:
    """A `let` with parameters. It is checked once for each combination of argument types."""

    def __init__(self, node: Node, scope: "Scope") -> None:
        self.name, formals, self.body = node.args
        self.formals: tuple[Node, ...] = formals.args
        self.scope = scope
        self.versions: dict[object, Callable[[list[Expr], Span], Expr]] = {}
        self.busy = False


# None is a name whose own line is at fault: using it fails, but adds no error.
Entry: TypeAlias = Expr | Definition[Expr] | Definition[StateVariable] | Function | None
Scope: TypeAlias = ChainMap[str, Entry]


def declared(name: Node) -> str:
    """The text of a name that is being given a meaning."""
    if name.text in RESERVED or name.text.casefold() in ("true", "false"):
        raise SpecError.of(f"`{name.text}` has a meaning of its own in expressions", name.span, "choose another name")
    return name.text


@contextmanager
def collecting(found: list[Diagnostic]) -> Iterator[None]:
    """Note the errors of one part of a spec, and go on to the next."""
    try:
        yield
    except SpecError as error:
        found += error.diagnostics or [UNEXPLAINED]


def each_of(check: Callable[[T], U], parts: Iterable[T]) -> list[U]:
    """Check every part, and only then fail with the errors of them all."""
    results, found, failed = [], list[Diagnostic](), False
    for part in parts:
        try:
            results.append(check(part))
        except SpecError as error:
            found += error.diagnostics
            failed = True
    if failed:
        raise SpecError(found)
    return results
