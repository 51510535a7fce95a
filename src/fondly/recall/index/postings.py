"""Which rows hold each keyword."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fondly.recall.encoding.embeddings import FIRST_KEYWORD, term_hash
from fondly.recall.index.columns import Rows

_ROW_BITS = np.uint64(32)
_ROW_MASK = np.uint64(2**32 - 1)
_LONGEST_TAIL = 8192


class Postings:
    """Sorted (hash, row) pairs. New pairs wait in a short tail, so that appending doesn't sort them all."""

    def __init__(self) -> None:
        self._main = self._tail = np.empty(0, np.uint64)

    def extend(self, first_row: int, terms: Sequence[bytes]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Returns how many keywords each row has, and how many of them no earlier row has."""
        counts = np.fromiter(map(len, terms), np.intp, len(terms)) // 4
        hashes = np.frombuffer(b"".join(terms), "<u4").astype(np.uint64)
        rows = np.repeat(np.arange(first_row, first_row + len(terms), dtype=np.uint64), counts)
        pairs = np.sort(hashes << _ROW_BITS | rows)
        tags = int(pairs.searchsorted(np.uint64(FIRST_KEYWORD) << _ROW_BITS))
        counts -= np.bincount((pairs[:tags] & _ROW_MASK).view(np.int64) - first_row, minlength=len(terms))
        new_counts = np.bincount(self._first_holders(pairs[tags:]) - first_row, minlength=len(terms))
        self._tail = _merged(self._tail, pairs)
        if len(self._tail) > _LONGEST_TAIL:
            self._main, self._tail = _merged(self._main, self._tail), np.empty(0, np.uint64)
        return counts, new_counts

    def find(self, terms: Sequence[str]) -> list[Rows]:
        starts = np.array([term_hash(term) for term in terms], np.uint64) << _ROW_BITS
        bounds = np.stack([starts, starts | _ROW_MASK], axis=1)
        in_main, in_tail = self._main.searchsorted(bounds).tolist(), self._tail.searchsorted(bounds).tolist()
        return [
            (np.concatenate([self._main[a:b], self._tail[c:d]]) & _ROW_MASK).view(np.int64)
            for (a, b), (c, d) in zip(in_main, in_tail, strict=True)
        ]

    @property
    def nbytes(self) -> int:
        return self._main.nbytes + self._tail.nbytes

    def _first_holders(self, pairs: NDArray[np.uint64]) -> Rows:
        """For each keyword of these sorted pairs that isn't listed yet, the first row that holds it."""
        hashes = pairs >> _ROW_BITS
        firsts = np.concatenate([pairs[:1], pairs[1:][hashes[1:] != hashes[:-1]]])
        for listed in (self._main, self._tail):
            firsts = firsts[listed.searchsorted(firsts & ~_ROW_MASK) == listed.searchsorted(firsts)]
        return (firsts & _ROW_MASK).view(np.int64)


def _merged(old: NDArray[np.uint64], new: NDArray[np.uint64]) -> NDArray[np.uint64]:
    # A stable sort finds the two sorted runs and merges them in one pass.
    return np.sort(np.concatenate([old, new]), kind="stable") if len(old) else new
