"""Arrays that grow."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Column:
    """An array with room to append to. It starts with a row of zeros, which stands for "no such row"."""

    def __init__(self, dtype: DTypeLike, *shape: int) -> None:
        self._room: NDArray[Any] = np.zeros((1, *shape), dtype)
        self.values = self._room

    def extend(self, added: Any) -> None:
        used, needed = len(self.values), len(self.values) + len(added)
        if needed > len(self._room):
            self._room = np.empty((needed + needed // 4 + 8, *self._room.shape[1:]), self._room.dtype)
            self._room[:used] = self.values
        self._room[used:needed] = added
        self.values = self._room[:needed]

    @property
    def nbytes(self) -> int:
        return self._room.nbytes


def best_rows(scores: NDArray[Any], count: int) -> Rows:
    """The rows of the highest scores, in row order. Of equals at the cut, the latest are kept."""
    if len(scores) <= count:
        return np.arange(len(scores))
    cut = np.partition(scores, -count)[-count]
    rows = np.flatnonzero(scores >= cut)
    if len(rows) > count:
        rows = np.sort(rows[np.argsort(scores[rows], kind="stable")[-count:]])
    return rows
