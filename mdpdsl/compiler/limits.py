"""How large a model may grow."""

from typing import NamedTuple

from mdpdsl.diagnostics import SpecError

_INDEX_LIMIT = 2**31 - 2
_ALWAYS_FITS = 2_000_000
_BYTES_TO_SOLVE = {"states": 600, "edges": 80}


class Limits(NamedTuple):
    """None stands for what the machine's memory is likely to hold."""

    states: int | None = None
    edges: int | None = None

    def room(self, what: str, needed: int, wanted: int, hint: str = "") -> int:
        """As much of `wanted` as is allowed, if that is at least `needed`."""
        most = getattr(self, what)
        if most is None and wanted > _ALWAYS_FITS:
            import psutil

            most = psutil.virtual_memory().total // _BYTES_TO_SOLVE[what]
        most = _INDEX_LIMIT if most is None else min(most, _INDEX_LIMIT)
        if needed > most:
            raise SpecError.of(
                f"the model has more than {most:,} {what}",
                help=f"{hint}`--max-{what}` (`max_{what}=`) raises the limit",
            )
        return min(wanted, most)
