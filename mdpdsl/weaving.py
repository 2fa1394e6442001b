"""Long texts put together from columns, with no Python for each row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpdsl.native.kernels import kernel

Places = NDArray[np.int64]


@dataclass(frozen=True)
class Texts:
    """A text for each row, as a stretch of UTF-8."""

    characters: NDArray[np.uint8]
    starts: Places
    lengths: Places

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Texts":
        together = "".join(texts)
        lengths = np.fromiter(map(len, texts if together.isascii() else map(_encoded, texts)), np.int64, len(texts))
        return cls(np.frombuffer(_encoded(together), np.uint8), np.cumsum(lengths) - lengths, lengths)

    @classmethod
    def of_numbers(cls, values: NDArray[Any], infinite: Callable[[float], str] = str) -> "Texts":
        """Each with the fewest digits that give it back. `infinite` spells those that are not finite."""
        import orjson

        if values.dtype == object:
            return cls.of(list(map(str, values)))
        listed = np.frombuffer(orjson.dumps(values + values.dtype.type(0), option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)
        ends = np.append(np.flatnonzero(listed == ord(",")), len(listed) - 1)[: len(values)]
        starts = np.append(1, ends + 1)[:-1]
        lengths, odd = ends - starts, np.flatnonzero(~np.isfinite(values))
        words = cls.of(list(map(infinite, values[odd].tolist())))
        starts[odd], lengths[odd] = words.starts + len(listed), words.lengths
        return cls(np.append(listed, words.characters) if len(odd) else listed, starts, lengths)

    def __getitem__(self, rows: NDArray[Any] | slice) -> "Texts":
        return Texts(self.characters, self.starts[rows], self.lengths[rows])

    def only(self, rows: NDArray[np.bool_]) -> "Texts":
        """The other rows are empty."""
        return Texts(self.characters, self.starts, self.lengths * rows)

    def shortened(self, by: NDArray[Any] | int) -> "Texts":
        return Texts(self.characters, self.starts, np.maximum(self.lengths - by, 0))

    def in_runs(self, first: NDArray[Any]) -> "Texts":
        """Of a woven text: row i is its rows from `first[i]` up to `first[i + 1]`."""
        bounds = np.append(self.starts, len(self.characters))[first]
        return Texts(self.characters, bounds[:-1], np.diff(bounds))

    def __bytes__(self) -> bytes:
        """Of a woven text: all its rows."""
        return self.characters.tobytes()

    def __str__(self) -> str:
        return bytes(self).decode()


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def woven(*pieces: Texts | str) -> Texts:
    """Each row is that row of each piece in turn, and the rows lie one after another. A string is in every row."""
    n = next(len(piece.starts) for piece in pieces if isinstance(piece, Texts))
    columns = [Texts.of([piece])[np.zeros(n, np.int8)] if isinstance(piece, str) else piece for piece in pieces]
    lengths = np.zeros(n, np.int64)
    for column in columns:
        lengths += column.lengths
    starts = np.cumsum(lengths) - lengths
    characters, places = np.empty(lengths.sum(), np.uint8), starts.copy()
    for column in columns:
        _lay.costing(len(characters) // len(columns))(
            column.characters,
            np.ascontiguousarray(column.starts),
            np.ascontiguousarray(column.lengths),
            n,
            characters,
            places,
        )
    return Texts(characters, starts, lengths)


@kernel(passes=0)
def _lay(
    source: NDArray[np.uint8], starts: Places, lengths: Places, n: int, text: NDArray[np.uint8], places: Places
) -> None:
    for row in range(n):
        start, place = starts[row], places[row]
        for i in range(lengths[row]):
            text[place + i] = source[start + i]
        places[row] = place + lengths[row]
