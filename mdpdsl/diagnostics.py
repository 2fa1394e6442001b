"""Faults and warnings about a model, and the places in its text that they point at."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Self
from unicodedata import normalize

from mdpdsl.text import printable, width

_CONTEXT = 80  # characters shown on each side of a mark in a very long line


class Source(NamedTuple):
    name: str
    text: str

    @classmethod
    def of(cls, name: str, text: str) -> Self:
        """With no byte-order mark, plain line ends and composed accents."""
        text = normalize("NFC", text.removeprefix("\ufeff"))
        return cls(name, text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)

    @property
    def whole(self) -> "Span":
        return Span(self, 0, len(self.text))

    def __repr__(self) -> str:
        return f"Source({self.name!r})"


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def excerpt(self) -> list[str]:
        """The place, the source line and a mark under it."""
        line, _, _ = self.source.text[self.start - self.column + 1 :].partition("\n")
        first, last = self.column - 1, self.column - 1 + min(self.end - self.start, 2 * _CONTEXT)
        before = line[:first] if first <= _CONTEXT else "..." + line[first - _CONTEXT : first]
        after = line[last : last + _CONTEXT] + "..." * (len(line) > last + _CONTEXT)
        before, marked, after = (printable(s.replace("\t", "    ")) for s in (before, line[first:last], after))
        gutter = " " * len(str(self.line))
        return [
            f"{gutter}--> {printable(self.source.name)}:{self.line}:{self.column}",
            f"{gutter} |",
            f"{self.line} | {before}{marked}{after}".rstrip(),
            f"{gutter} | {' ' * width(before)}{'^' * max(1, width(marked.rstrip()))}",
        ]


class Diagnostic(NamedTuple):
    message: str
    span: Span | None = None
    help: str | None = None
    severity: Literal["error", "warning"] = "error"
    limit: str | None = None  # the one that was passed, if an option sets it: states, edges, work or bytes

    def __str__(self) -> str:
        lines = [f"{self.severity}: {printable(self.message)}"]
        if self.span:
            lines += self.span.excerpt()
        if self.help:
            gutter = " " * len(str(self.span.line)) if self.span else " "
            lines.append(f"{gutter} = help: {printable(self.help)}")
        return "\n".join(lines)


def how_to_raise(limit: str) -> str:
    return f"`--max-{limit}` (`max_{limit}=`) raises the limit"


def in_reading_order(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    return tuple(sorted(dict.fromkeys(diagnostics), key=lambda found: found.span.start if found.span else -1))


class SpecError(Exception):
    """A fault in a model. `diagnostics` holds all that was found, warnings too."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = in_reading_order(diagnostics)
        super().__init__(self.diagnostics)

    @classmethod
    def of(cls, message: str, span: Span | None = None, help: str | None = None) -> Self:
        return cls([Diagnostic(message, span, help)])

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class CallError(SpecError, ValueError):
    """The model may be sound, but what was asked of it is not: an unknown param, state or method."""
