"""From text to columns of a million values, with as little Python for each value as can be."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpdsl.native.kernels import kernel
from mdpdsl.native.threads import each_part

Characters = NDArray[Any]
_SPACE, _APART = ord(" "), ord("\r")  # no Source has a carriage return
_WORTH_THREADS, _WORTH_JSON = 100_000, 20_000
_NUMERALS = str.maketrans("", "", "0123456789.eE+-,")


def characters_of(text: str) -> Characters:
    """A number for each character, so that offsets are those of the text."""
    if text.isascii():
        return np.frombuffer(text.encode(), np.uint8)
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def floats_of(cells: list[str]) -> NDArray[np.float64]:
    """Raises ValueError if any is not a number. JSON's parser is over twice as fast as Python's, but stricter."""
    if len(cells) > _WORTH_JSON and (listed := f"[{','.join(cells)}]").translate(_NUMERALS) == "[]":
        import orjson

        with suppress(orjson.JSONDecodeError):
            if len(numbers := orjson.loads(listed)) == len(cells):
                return np.array(numbers, float)
    return np.array(cells, float)


class Column(NamedTuple):
    """Row i holds `cells[codes[i]]`. The cells are in order of first mention."""

    cells: list[str]
    codes: NDArray[np.int32]

    def holds(self, wanted: Iterable[object]) -> NDArray[np.bool_]:
        """By row, from a truth value for each of the cells."""
        return np.fromiter(wanted, bool, len(self.cells))[self.codes]

    def map(self, meaning: Callable[[str], Any], dtype: Any) -> NDArray[Any]:
        """By row. Only cells that some row holds are asked for their meaning: once each, and in their order."""
        used = np.flatnonzero(np.bincount(self.codes, minlength=len(self.cells)) > 0)
        meanings = np.zeros(len(self.cells), dtype)
        meanings[used] = [meaning(self.cells[code]) for code in used.tolist()]
        return meanings[self.codes]

    @property
    def filled(self) -> NDArray[np.bool_]:
        return self.holds(self.cells)


class _Pool(NamedTuple):
    characters: Characters
    first: NDArray[np.int32]
    slots: NDArray[np.int32]
    mask: int


def columns_of(characters: Characters, bounds: list[tuple[Any, Any]]) -> list[Column]:
    """For each pair of arrays of starts and ends. Space around a cell is left out."""

    def pooled(column: int, _: int) -> tuple[bytes, NDArray[np.int32]]:
        starts, ends = (np.ascontiguousarray(bound, np.int32) for bound in bounds[column])
        n, room = len(starts), 1 << (2 * len(starts)).bit_length()
        size, codes = int((ends - starts).sum()) + n, np.empty(n, np.int32)
        pool = _Pool(np.empty(size, characters.dtype), np.zeros(n + 1, np.int32), np.zeros(room, np.int32), room - 1)
        distinct = _number.costing(3 * size)(characters, starts, ends, n, pool, codes)
        return pool.characters[: pool.first[distinct]].tobytes(), codes

    each = [(i, i) for i in range(len(bounds))]
    pools = each_part(pooled, each) if len(characters) > _WORTH_THREADS else [pooled(*pair) for pair in each]
    texts = (text.decode("ascii" if characters.itemsize == 1 else "utf-32-le", "surrogatepass") for text, _ in pools)
    return [Column(_cells(text), codes) for text, (_, codes) in zip(texts, pools, strict=True)]


def _cells(pooled: str) -> list[str]:
    cells = pooled.split(chr(_APART))[:-1]
    has_other_space = not pooled.isascii() or any(space in pooled for space in "\t\n\v\f\x1c\x1d\x1e\x1f")
    return list(map(str.strip, cells)) if has_other_space else cells


@kernel(passes=0)
def _number(text: Characters, starts: Any, ends: Any, n: int, pool: _Pool, codes: NDArray[np.int32]) -> int:
    distinct = 0
    for row in range(n):
        start, length, at, scrambled = starts[row], ends[row] - starts[row], pool.first[distinct], 0
        while length and text[start] == _SPACE:
            start, length = start + 1, length - 1
        while length and text[start + length - 1] == _SPACE:
            length -= 1
        for i in range(length):
            pool.characters[at + i] = text[start + i]
            scrambled = (scrambled * 1_000_003 + text[start + i]) & 0xFFFFFFFFF
        slot = (scrambled * 40_499_893 >> 13 ^ scrambled) & pool.mask
        while pool.slots[slot]:
            other, same = pool.first[pool.slots[slot] - 1], 0
            if pool.first[pool.slots[slot]] - other == length + 1:
                while same < length and pool.characters[other + same] == text[start + same]:
                    same += 1
                if same == length:
                    break
            slot = (slot + 1) & pool.mask
        if not pool.slots[slot]:
            distinct += 1
            pool.characters[at + length], pool.first[distinct], pool.slots[slot] = _APART, at + length + 1, distinct
        codes[row] = pool.slots[slot] - 1
    return distinct
