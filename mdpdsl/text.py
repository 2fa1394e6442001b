"""How numbers and users' words are spelled for people."""

from collections.abc import Iterable, Sequence
from typing import SupportsFloat

_BIDI_OVERRIDES = {*range(0x202A, 0x202F), *range(0x2066, 0x206A)}
_UNPRINTABLE = {*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029, 0xFFFE, 0xFFFF, *_BIDI_OVERRIDES}
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNPRINTABLE}


def printable(text: str) -> str:
    """Spell out control characters, which would otherwise steer a terminal or break a picture."""
    return text if text.isprintable() else text.translate(_ESCAPES)


def width(text: str) -> int:
    """The columns that printable text takes in a terminal."""
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return int(wcswidth(text))


def number(value: SupportsFloat, digits: int = 7) -> str:
    """A number to so many significant digits, with no exponent unless it is very large or small."""
    text = f"{float(value) + 0.0:.{digits}g}"
    return f"{float(value):.0f}" if "e+" in text and abs(float(value)) < 1e15 else text


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(words: Sequence[str], joint: str = "and", most: int = 8) -> str:
    """`a`, `b` and `c`."""
    shown = [f"`{word}`" for word in words[:most]]
    if len(words) > most:
        shown.append(f"{len(words) - most:,} more")
    return f"{', '.join(shown[:-1])} {joint} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def some_of(words: Sequence[str], most: int, total: int | None = None) -> str:
    """a, b and 5 more. `total` counts any that are not among the words."""
    rest = (len(words) if total is None else total) - len(words[:most])
    return ", ".join(words[:most]) + f" and {rest:,} more" * (rest > 0)


def names_and_values(settings: Sequence[str]) -> dict[str, str]:
    """Raises ValueError, with a sentence, for one that is not NAME=VALUE."""
    for setting in settings:
        if "=" not in setting:
            raise ValueError(f"`{setting}` is not of the form NAME=VALUE")
    return {name.strip(): value for name, _, value in (setting.partition("=") for setting in settings)}


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.6)
    return f"did you mean `{by_folded[matches[0]]}`?" if matches else None
