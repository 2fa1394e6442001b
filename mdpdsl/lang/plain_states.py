"""The states of a listing that are only names and constant terms, read in bulk.

A long listing is nearly all such states, and the parser would take fifteen times as long over them. Any state that is
more than that, or is at fault, is left to the parser.
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from mdpdsl.columns import Column, characters_of, columns_of, floats_of
from mdpdsl.diagnostics import Diagnostic, Source, Span, SpecError
from mdpdsl.lang.arithmetic import SLACK
from mdpdsl.lang.parser import PLAIN_NAME, PLAIN_TERM, parse
from mdpdsl.lang.probabilities import ROUNDING
from mdpdsl.lang.syntax import KEYWORDS, Node, without_quotes
from mdpdsl.machine.operators import is_exact, real, real_dtype
from mdpdsl.model.outcomes import Outcomes
from mdpdsl.model.rows import Indices, Mask, Reals, offsets, run_numbers, run_sums, where

_OTHER, _BLANK, _STATE, _ACTION, _EDGE, _SHORT, _TERMINAL = range(7)
_KINDS = {"state": _STATE, "action": _ACTION}
_NAME = rf'{PLAIN_NAME}|"(?=[^"]*[^\s"])(?:[^"\\]|\\.)*"'
_TAIL = re.compile(rf"(?:(state|action)\s+)?({_NAME})\s*(?:(?<=[\w\"]):\s*(?=#|$))?(?:#.*)?")
_HEAD = re.compile(rf"action\s+({_NAME})(?:\s+(1))?|(?!(?i:{'|'.join(KEYWORDS)})\b)({PLAIN_TERM})")
_IS_TERM = re.compile(PLAIN_TERM).fullmatch
_NUMBER_CHARACTERS = str.maketrans("", "", "0123456789.eE+-")
_UNITS = 1e15
HERE, UNKNOWN = -1, -2  # as the number of a target


class Choices(NamedTuple):
    state: Indices
    action: Indices
    outcomes: Outcomes


def _is_name(word: str) -> bool:
    return word[0] == '"' or word.isascii() or word.isidentifier()


class PlainStates:
    def __init__(self, source: Source) -> None:
        self._source = source
        text = characters_of(source.text)
        ends = np.append(where(text == ord("\n")), np.int32(len(text)))
        self._starts = starts = np.append(np.int32(0), ends[:-1] + 1)
        tips = where(text[1:] == ord(">"))
        arrows = np.append(tips[text[tips] == ord("-")], np.int32(len(text)))
        arrows = np.minimum(arrows[np.searchsorted(arrows, starts)], ends)
        has_arrow, colons = arrows < ends, np.append(np.int32(-1), where(text == ord(":")))
        arrows = np.where(has_arrow, arrows, starts)
        colons = colons[np.searchsorted(colons, arrows) - 1]
        has_colon = colons >= starts
        colons = np.where(has_colon, colons, arrows)
        bounds = [(starts, colons), (colons + has_colon, arrows), (arrows + 2 * has_arrow, ends)]
        self._chances, self._rewards, self._tails = columns_of(text, bounds)
        self._kinds = self._classified(has_arrow, has_colon)
        self._find_states()

    def _classified(self, has_arrow: Mask, has_colon: Mask) -> Indices:
        """The kind of each line. It also finds the names, and cuts a short action's name from its probability."""
        self._names, kinds = [""] * len(self._tails.cells), np.full(len(self._tails.cells), _OTHER, np.int8)
        for i, cell in enumerate(self._tails.cells):
            if (found := _TAIL.fullmatch(cell)) and _is_name(found[2]):
                self._names[i] = without_quotes(found[2])
                kinds[i] = _KINDS.get(found[1], _OTHER if ":" in cell[found.end(2) :].partition("#")[0] else _EDGE)
            elif not cell or cell[0] == "#" or cell.startswith("terminal "):
                kinds[i] = _TERMINAL if cell[:1] == "t" else _BLANK
        cells, self._short_names = self._chances.cells, dict[int, str]()
        heads = np.full(len(cells), _EDGE, np.int8)
        self._odd_chances, self._odd_rewards = _odd(cells), _odd(self._rewards.cells)
        for i in self._odd_chances:
            found = _HEAD.fullmatch(cell := cells[i])
            if found and found[1] and _is_name(found[1]):
                heads[i], self._short_names[i], cells[i] = _SHORT, without_quotes(found[1]), found[2] or ""
            elif cell and not (found and found[3]):
                heads[i] = _BLANK if cell[0] == "#" else _OTHER
        is_term = np.ones(len(self._rewards.cells), bool)
        is_term[[i for i in self._odd_rewards if not _IS_TERM(self._rewards.cells[i])]] = False
        head, tail = heads[self._chances.codes], kinds[self._tails.codes]
        has_chance = self._chances.filled
        is_whole = np.where(has_colon, is_term[self._rewards.codes] & has_chance, (head != _SHORT) | ~has_chance)
        edge = np.where(((tail == _EDGE) & is_whole) | (head == _BLANK), head, _OTHER)
        return np.where(has_arrow, edge, np.where(tail == _EDGE, _OTHER, tail))

    def _find_states(self) -> None:
        kinds = self._kinds
        self._heads = heads = np.append(where((kinds == _STATE) | (kinds == _TERMINAL)), np.int32(len(kinds)))
        is_state = kinds[heads[:-1]] == _STATE
        # An action below a `terminal` line still belongs to the state above that.
        spoils = np.diff(offsets(kinds == _OTHER)[heads]) + ~is_state * (np.diff(offsets(kinds != _BLANK)[heads]) - 1)
        owner = np.cumsum(is_state)
        self._blocks = where(is_state & (np.bincount(owner, spoils)[owner] == 0))
        self.names = [self._names[code] for code in self._tails.codes[heads[self._blocks]].tolist()]

    def _offset(self, block: int) -> int:
        line = self._heads[block]
        return int(self._starts[line]) if line < len(self._starts) else len(self._source.text)

    def text_of(self, state: int) -> Span:
        block = int(self._blocks[state])
        return Span(self._source, self._offset(block), self._offset(block + 1))

    def name_of(self, state: int) -> Span:
        node = next(parse(self.text_of(state), []))
        return node.args[0].span  # type: ignore[no-any-return]

    def statements(self, found: list[Diagnostic]) -> Iterator[Node]:
        """All of the spec, with each run of plain states as one node that has their numbers."""
        done, firsts = 0, where(np.diff(self._blocks, prepend=-2) != 1).tolist()
        for low, high in zip(firsts, [*firsts[1:], len(self.names)], strict=False):
            span = self.text_of(low)._replace(end=self.text_of(high - 1).end)
            yield from parse(Span(self._source, done, span.start), found)
            yield Node("plain_states", span, (range(low, high),))
            done = span.end
        yield from parse(Span(self._source, done, len(self._source.text)), found)

    def choices(
        self, numbers: Indices, find: Callable[[str], int], term: Callable[[str], Any], actions: dict[str, int]
    ) -> tuple[Choices, Indices]:
        """The choices of the sound states, and which of the plain states are not sound.

        `numbers` has each plain state's number in the model, and `find` a target's. New actions join `actions`.
        """
        state_of_block = np.full(len(self._heads), -1, np.int32)
        state_of_block[self._blocks + 1] = np.arange(len(self._blocks))
        state = np.repeat(state_of_block, np.diff(self._heads, prepend=0))
        lines = where((state >= 0) & (self._kinds != _BLANK))
        kinds, state = self._kinds[lines], state[lines]
        opens = (kinds == _ACTION) | (kinds == _SHORT) | ((kinds == _EDGE) & (np.roll(kinds, 1) == _STATE))
        is_edge = kinds >= _EDGE
        first, owner, edges = offsets(is_edge)[np.append(where(opens), len(lines))], state[opens], lines[is_edge]
        action = self._actions(lines[opens], kinds[opens], actions)
        target = Column(self._names, self._tails.codes[edges]).map(find, np.int32)
        target = np.where(target == HERE, numbers[state[is_edge]], target)
        chance, reward = (
            _values(Column(column.cells, column.codes[edges]), odd, term, blank)
            for column, odd, blank in ((self._chances, self._odd_chances, 1), (self._rewards, self._odd_rewards, 0))
        )
        choice = run_numbers(first)
        if "otherwise" in self._chances.cells:
            is_rest = self._chances.holds(cell == "otherwise" for cell in self._chances.cells)[edges]
            rest = _remainders(np.where(is_rest, 0, chance), first)[choice]
            # A small remainder needs the care of the parser's way.
            is_only = run_sums(is_rest.astype(np.int32), first)[choice] == 1
            with np.errstate(invalid="ignore"):
                chance = np.where(is_rest & is_only & (rest > 0.01), rest, chance)
        with np.errstate(invalid="ignore"):
            totals, is_sound = run_sums(chance, first), (chance > ROUNDING) & (reward == reward) & (target != UNKNOWN)
            is_faulty = np.bincount(owner, minlength=len(self.names)) == 0
            is_faulty[state[is_edge][~is_sound]] = is_faulty[owner[~(np.abs(totals - 1) <= SLACK)]] = True
            is_off = ~is_faulty[owner] & (np.abs(totals - 1) > (0 if is_exact() else ROUNDING))
        keys = np.sort(owner.astype(np.int64) << 32 | action)
        is_faulty[keys[1:][keys[1:] == keys[:-1]] >> 32] = True
        outcomes = Outcomes(
            first, target, chance / np.where(is_off, totals, 1)[choice] if is_off.any() else chance, reward
        )
        if not is_faulty.any():
            return Choices(numbers[owner], action, outcomes), where(is_faulty)
        kept = where(~is_faulty[owner])
        return Choices(numbers[owner[kept]], action[kept], outcomes.of(kept)), where(is_faulty)

    def _actions(self, lines: Indices, kinds: Indices, actions: dict[str, int]) -> Indices:
        """Edges straight under a state are the action `next`."""
        n_names = len(self._names)
        short = np.where(kinds == _SHORT, n_names + self._chances.codes[lines], -1)
        used, which = np.unique(np.where(kinds == _ACTION, self._tails.codes[lines], short), return_inverse=True)
        names = [
            "next" if i < 0 else self._names[i] if i < n_names else self._short_names[i - n_names]
            for i in used.tolist()
        ]
        return np.array([actions.setdefault(name, len(actions)) for name in names], np.int32)[which]


def _remainders(chances: Reals, first: Indices) -> Reals:
    """Short decimals are added up exactly, as the parser does, so that 0.7 leaves 0.3."""
    rests: Reals = 1 - run_sums(chances, first)
    if is_exact():
        return rests
    units = np.rint(np.clip(chances, 0, 1) * _UNITS)
    is_short = run_sums((units / _UNITS != chances).astype(np.int32), first) == 0
    return np.where(is_short, (_UNITS - run_sums(units, first)) / _UNITS, rests)


def _odd(cells: list[str]) -> list[int]:
    """The cells that are empty, or have more than a number has."""
    rest = "\n".join(cells).translate(_NUMBER_CHARACTERS)
    if len(rest) == len(cells) - 1 and cells.count("") <= 1:
        return [cells.index("")] if "" in cells else []
    leftovers = rest.split("\n")
    return list(where(np.fromiter(leftovers, bool, len(cells)) | ~np.fromiter(cells, bool, len(cells))).tolist())


def _values(column: Column, odd: list[int], term: Callable[[str], Any], blank: int) -> Reals:
    """NaN for what has no value."""

    def value(cell: str) -> Any:
        with suppress(SpecError):
            return math.nan if cell == "otherwise" else term(cell) if cell else real(blank)
        return math.nan

    with suppress(ValueError):
        if not is_exact():
            cells = list(column.cells)
            used = np.bincount(column.codes, minlength=len(cells)) > 0
            for i in odd:
                cells[i] = repr(value(cells[i])) if used[i] else "0"
            values = floats_of(cells)
            return np.where(np.isfinite(values), values + 0.0, math.nan)[column.codes]
    return column.map(value, real_dtype())
