"""CSV files: written so that a spreadsheet keeps names as text, and read as people save them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, compress, islice, repeat
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from mdpdsl.columns import Column, floats_of
from mdpdsl.diagnostics import CallError, Diagnostic, Source, Span, SpecError
from mdpdsl.files import StrPath, written_whole
from mdpdsl.formats.cell_numbers import CellNumbers
from mdpdsl.formats.cells import Cells
from mdpdsl.machine.operators import is_exact, real, real_dtype
from mdpdsl.model.rows import Mask, Reals, where
from mdpdsl.text import listed
from mdpdsl.weaving import Texts, woven

_NEEDS_MARK = re.compile(r"'*(?:[-=+@\s]|# )")
MOST_ERRORS = 50


def as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, unless an apostrophe stands before it."""
    return f"'{name}" if _NEEDS_MARK.match(name) else name


def from_text(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _NEEDS_MARK.match(cell) else cell


def delimiter_of(path: StrPath) -> str:
    return "\t" if Path(path).suffix.lower() == ".tsv" else ","


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".tsv"):
        hint = "the name must end in `.csv` or `.tsv`; for JSON, use `--json > FILE`"
        raise CallError.of(f"cannot write a table as `{path.name}`", help=hint)


def write_table(path: StrPath, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with written_whole(path) as file, io.TextIOWrapper(file, encoding="utf-8", newline="") as text:
        writer = csv.writer(text, delimiter=delimiter_of(path), lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def text_cells(names: Iterable[str], path: StrPath) -> Texts:
    """Names as cells of that table."""
    lines = list[str]()
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=delimiter_of(path), lineterminator="\n")
    writer.writerows(zip(map(as_text, names), repeat("")))  # alone in its row, an empty cell would be quoted
    return Texts.of(lines).shortened(2)


def write_columns(path: StrPath, header: Sequence[str], batches: Iterable[Sequence[Texts]]) -> None:
    """For a long table, as batches of `text_cells` and of numbers."""
    titles, delimiter = text_cells(header, path), delimiter_of(path)
    with written_whole(path) as file:
        for first, *others in chain([[titles[i : i + 1] for i in range(len(header))]], batches):
            later: list[Texts | str] = [piece for column in others for piece in (delimiter, column)]
            file.write(bytes(woven(first, *later, "\n")))


class Table:
    """The rows below the first line that names the required columns, in any order and letter case.

    `headings` has what each column may be called, in lower case and without spaces.
    """

    def __init__(
        self, source: Source, headings: Mapping[str, Sequence[str]], required: Sequence[str], numeric: Sequence[str]
    ) -> None:
        self.source, self.found = source, list[Diagnostic]()
        self._meanings = {heading: name for name, own in headings.items() for heading in own}
        self.header, self._delimiter, self.titles = self._find_header(required)
        self._names = [self._meaning(title) for title in self.titles]
        for i, name in enumerate(self._names):
            if name and name in self._names[:i]:
                twins = listed([self.titles[self._names.index(name)], self.titles[i]])
                raise SpecError.of(f"the columns {twins} both stand for the {name}", self.header)
        wanted = [True, *map(bool, self._names[1:])]
        self._cells = Cells(source, self.header.end + 1, self._delimiter, wanted)
        columns, titles, names = self._cells.columns, list(compress(self.titles, wanted)), compress(self._names, wanted)
        is_data = np.any([self._cells.has_more, *(column.filled for column in columns)], axis=0)
        is_data &= ~columns[0].holds(cell[:2] == "# " for cell in columns[0].cells)
        if all(title in column.cells for title, column in zip(titles, columns, strict=True)):
            # A table that was pasted together, or saved page by page, has its header again.
            same = [c.holds(map(title.__eq__, c.cells)) for c, title in zip(columns, titles, strict=True)]
            is_data &= ~np.all(same, axis=0)
        self._records = where(is_data)
        self.columns = {name: Column(c.cells, c.codes[is_data]) for name, c in zip(names, columns, strict=True) if name}
        self.unknown = [title for title, name in zip(self.titles, self._names, strict=True) if title and not name]
        self._numeric = [self.columns[name].cells for name in numeric if name in self.columns]
        self._cell_numbers = CellNumbers([*self._numeric], self._delimiter)
        hint = f'a name or number that holds `{self._delimiter}` goes in double quotes, as in `"(1,2)"`'
        self.complain(
            self._cells.has_more[is_data],
            None,
            f"this row has more cells than the header, which has {len(wanted)}",
            hint,
        )
        self.stop_if_faulty()

    def __len__(self) -> int:
        return len(self._records)

    def _meaning(self, title: str) -> str | None:
        """A unit in brackets is no part of a heading."""
        title = re.sub("[’′]", "'", title.casefold())
        ways = (title, re.sub(r"\s*[(\[].*", "", title))
        return next(filter(None, (self._meanings.get(re.sub(r"[^\w']|_", "", way)) for way in ways)), None)

    def _find_header(self, required: Sequence[str]) -> tuple[Span, str, list[str]]:
        lines = [Span(self.source, *found.span()) for found in islice(re.finditer(r".*\S.*", self.source.text), 100)]
        best: tuple[int, Span, list[str]] = (0, lines[0] if lines else Span(self.source, 0, 0), list(required))
        for line in lines:
            for delimiter in ",;\t|":
                with suppress(csv.Error):
                    titles = [
                        title.strip()
                        for title in next(csv.reader([line.text[:100_000]], delimiter=delimiter, skipinitialspace=True))
                    ]
                    names = set(map(self._meaning, titles))
                    if not (missing := [name for name in required if name not in names]):
                        return line, delimiter, titles
                    best = max(best, (len(names - {None}), line, missing), key=lambda guess: guess[0])
        hint = f"the header must name the columns {listed(required)}, with commas, semicolons or tabs between them"
        raise SpecError.of(f"the table has no column {listed(best[2], 'or')}", best[1], hint)

    def span(self, row: int, name: str | None) -> Span:
        """The place of a row, or of its cell in the named column."""
        return self._cells.span(
            int(self._records[row]), self._names.index(name) if name and name in self._names else None
        )

    def title(self, name: str) -> str:
        return self.titles[self._names.index(name)] if name in self._names else ""

    def complain(self, rows: Mask, name: str | None, message: str, hint: str | None = None) -> None:
        self.found += [Diagnostic(message, self.span(row, name), hint) for row in where(rows)[:MOST_ERRORS].tolist()]

    def stop_if_faulty(self) -> None:
        if any(problem.severity == "error" for problem in self.found):
            raise SpecError(self.found)

    def filled(self, name: str) -> Mask:
        return self.columns[name].filled if name in self.columns else np.zeros(len(self), bool)

    @cached_property
    def _may_have_commas(self) -> bool:
        return self._delimiter == ";" or any("," in text or "_" in text for text in map("".join, self._numeric))

    def numbers(self, name: str, blank: int) -> Reals:
        """A column's numbers, with `blank` for an empty cell or a missing column."""
        if name not in self.columns:
            return np.full(len(self), real(blank), real_dtype())
        (cells, codes), is_percent = self.columns[name], "%" in self.title(name)
        if not (self._may_have_commas or is_percent or is_exact()):
            with suppress(ValueError):
                values = floats_of([cell or str(blank) for cell in cells] if "" in cells else cells)
                if np.isfinite(values).all():
                    return values[codes]
        values = np.full(len(cells), real(blank), real_dtype())
        used, first_rows = np.unique(codes, return_index=True)
        for code, row in zip(used.tolist(), first_rows.tolist(), strict=True):
            try:
                values[code] = self._cell_numbers.value(cells[code], is_percent) if cells[code] else values[code]
            except ValueError as error:
                if len(self.found) < MOST_ERRORS:
                    self.found.append(Diagnostic(f"the {name} `{cells[code][:60]}` {error}", self.span(row, name)))
        return values[codes]
