"""Code that numbers keys of a few words in order of first sight."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpdsl.machine.code import (
    Buffer,
    Code,
    Const,
    Operand,
    Procedure,
    Var,
    any_of,
    both,
    op,
    repeat,
    require,
    seq,
    when,
    while_,
)
from mdpdsl.machine.engine import Pause

_MOST_DIRECT = 2**25  # keys, up to which each has a slot of its own and none need be hashed
_LARGE = 500_000
_AHEAD = 16
_COUNT, _INDEXED = 0, 1


class Key:
    """A key being built or read. One of a single word stays in a register."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._only, self._words = Var(lasting=True), Buffer("int64", width)

    def __getitem__(self, word: Operand) -> Code:
        return self._only if self.width == 1 else self._words[word]

    def put(self, word: Operand, value: Operand) -> Code:
        return self._only.set(value) if self.width == 1 else self._words.put(word, value)

    def each_word(self, body: Callable[[Code], Code]) -> Code:
        return seq(*(body(Const(i)) for i in range(self.width))) if self.width <= 4 else repeat(self.width, body)

    def copy(self, other: "Key") -> Code:
        return self.each_word(lambda i: self.put(i, other[i]))


class KeyTable:
    """`number()` looks up `key`, and adds it if it is new.

    `make_room(needed, wanted)` is told before the table grows, and answers how far it may.
    """

    def __init__(self, width: int, space: int | None, make_room: Callable[[int, int], int]) -> None:
        self.key, self._width, self._make_room = Key(width), width, make_room
        self.is_direct = width == 1 and space is not None and space <= _MOST_DIRECT
        self._keys = Buffer("int64", 0)
        self._slots = Buffer("int32", space if space and self.is_direct else 1)  # a key's number plus 1, or 0
        self._counters = Buffer("int64", 2)
        # In a hashed slot the bits above the number hold more of the hash, so that most other keys need no look.
        self._slot, self._tag = Var(lasting=True), Var(lasting=True)
        self._entry = self._slots[self._slot] if self.is_direct else self._slots[self._slot] & (self._slots.room - 1)
        self.count = self._counters[_COUNT]
        self.number = Procedure(self._number())

    def __len__(self) -> int:
        return int(self._counters.array[_COUNT])

    def keys(self) -> NDArray[np.int64]:
        return self._keys.array[: len(self) * self._width].reshape(-1, self._width)

    def finish(self) -> NDArray[np.int64]:
        self._slots.take(0)
        return self._keys.take(len(self) * self._width).reshape(-1, self._width)

    def seed(self, keys: NDArray[Any]) -> None:
        self._grow(max(len(keys), 1))
        self._keys.array[: keys.size] = keys.ravel()
        self._counters.array[_COUNT] = len(keys)

    def _grow(self, needed: int) -> None:
        if needed * self._width > len(self._keys.array):
            self._keys.grow(self._width * self._make_room(needed, 4 * needed if len(self) else max(needed + 1, 64)))
        if not self.is_direct and 3 * needed > 2 * len(self._slots.array):
            # Once it is large, a table that fits the processor's cache is worth more than one that seldom grows.
            self._slots.array = np.zeros(
                min(1 << (needed * (2 if needed > _LARGE else 4) + 64).bit_length(), 2**31), np.int32
            )
            self._counters.array[_INDEXED] = 0

    def load(self, number: Code, key: Key) -> Code:
        return key.each_word(lambda i: key.put(i, self._keys[number * self._width + i]))

    def catch_up(self) -> Code:
        """Give a slot to each key that has none, as after growing. It must run before any lookup."""
        done = self._counters[_INDEXED]
        ahead = when(done + _AHEAD < self.count, self.load(done + _AHEAD, self.key), self.prefetch(self.key))
        place = seq(self.load(done, self.key), self._probe(), self._slots.put(self._slot, self._tag + done + 1))
        return while_(done < self.count, ahead, place, self._counters.put(_INDEXED, done + 1))

    def prefetch(self, key: Key) -> Code:
        """Make ready to look this key up soon."""
        return seq(self._first_slot(key), self._slots.prefetch(self._slot))

    def _first_slot(self, key: Key) -> Code:
        slot, room = self._slot, self._slots.room
        if self.is_direct:
            return slot.set(key[0])
        return seq(
            slot.set(0),
            key.each_word(lambda i: slot.set(op("scramble", op("^", slot, key[i])))),
            slot.set(op(">>", slot, 32)),
            self._tag.set(slot & (0 - room)),
            slot.set(slot & (room - 1)),
        )

    def _probe(self) -> Code:
        """Find the key's slot, or the empty one where it belongs."""
        key, slot, slots, differs = self.key, self._slot, self._slots, Var()
        if self.is_direct:
            return self._first_slot(key)
        stored = (self._entry - 1) * self._width
        is_other = seq(
            differs.set(0),
            key.each_word(lambda i: differs.set(differs | self._keys[stored + i].ne(key[i]))),
            differs,
        )
        return seq(
            self._first_slot(key),
            while_(
                both(slots[slot], any_of([op("^", slots[slot], self._tag) >= slots.room, is_other])),
                slot.set((slot + 1) & (slots.room - 1)),
            ),
        )

    def _number(self) -> Code:
        count, key, counters = self.count, self.key, self._counters
        add = when(
            ~self._slots[self._slot],
            require(count * self._width < self._keys.room, Pause(self._grow), count + 1),
            seq() if self.is_direct else require((count + 1) * 3 <= self._slots.room * 2, Pause(self._grow), count + 1),
            key.each_word(lambda i: self._keys.put(count * self._width + i, key[i])),
            counters.put(_COUNT, count + 1),
            counters.put(_INDEXED, count),
            self._slots.put(self._slot, self._tag + count),
        )
        return seq(self._probe(), add, self._entry - 1)
