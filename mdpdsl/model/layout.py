"""The map of a grid model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Layout(NamedTuple):
    """`symbols[cells[y - 1, x - 1]]` stands at (x, y)."""

    symbols: tuple[str, ...]
    cells: NDArray[np.int32]

    @property
    def width(self) -> int:
        return int(self.cells.shape[1])

    @property
    def height(self) -> int:
        return int(self.cells.shape[0])

    def symbol(self, x: int, y: int) -> str:
        return self.symbols[int(self.cells[y - 1, x - 1])]
