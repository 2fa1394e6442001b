"""Which states can be reached from which."""

import numpy as np

from mdpdsl.model.rows import Indices, Mask, Rows, queue_of
from mdpdsl.native.kernels import kernel


def distances(rows: Rows, sources: Mask) -> Indices:
    """The fewest steps from the sources to each state, or -1."""
    distance = np.where(sources, 0, -1).astype(np.int32)
    queue = queue_of(sources)
    _spread(rows.first_edge[rows.first_choice], rows.target, distance, queue, int(np.count_nonzero(sources)))
    return distance


@kernel()
def _spread(first: Indices, target: Indices, distance: Indices, queue: Indices, size: int) -> None:
    head = 0
    while head < size:
        s = queue[head]
        head += 1
        for e in range(first[s], first[s + 1]):
            if distance[target[e]] < 0:
                distance[target[e]] = distance[s] + 1
                queue[size] = target[e]
                size += 1
