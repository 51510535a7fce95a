"""Encoded passages in memory, and the three ways of comparing a query with them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fondly.models.encoder import Floats
from fondly.models.onnx import integer_product
from fondly.recall.encoding.embeddings import TAG_LEVELS, VECTOR_OFFSET, tag, unit, vector_scale
from fondly.recall.index.columns import Column, Rows, best_rows
from fondly.recall.index.postings import Postings

EXACT_ROWS = 4096
"""Up to this size every cosine is exact. Beyond it, sign bits choose the rows that get an exact one."""
_REFINED_ROWS = 768
_CENTRE_SAMPLE = 256
_CENTRE_PRIOR = 40
_BYTES_OBJECT = 41


class PassageIndex:
    """Rows count from 1, in the order they were added; row 0 is "none", and matches nothing.

    A group is a conversation or a document: its passages are each other's neighbours.
    It is not thread-safe; `IndexCache` lends it to one thread at a time.
    """

    def __init__(self, dimensions: int) -> None:
        self.dimensions = dimensions
        self.postings = Postings()
        self.groups = [""]
        self.group_numbers: dict[str, int] = {}
        self._last_of_group = [0]
        self.group = Column(np.intp)
        self.previous = Column(np.intp)
        self.following = Column(np.intp)
        self.term_count = Column(np.float32)
        self.new_term_count = Column(np.float32)
        """How many of a row's keywords no earlier row has."""
        self._scale = vector_scale(dimensions)
        self._width = -(-dimensions // 8)
        self._vectors = Column(np.uint8, dimensions)
        self._vectors.values[0] = VECTOR_OFFSET
        self._signs = [Column(np.uint64) for _ in range(-(-dimensions // 64))]
        self._tokens = [bytes(self._width)]
        self._listed_bytes = 0
        self._centre: Floats | None = None

    def __len__(self) -> int:
        return len(self._tokens) - 1

    @property
    def nbytes(self) -> int:
        columns = [self.group, self.previous, self.following, self.term_count, self.new_term_count]
        columns += [self._vectors, *self._signs]
        return sum(column.nbytes for column in columns) + self.postings.nbytes + self._listed_bytes

    def extend(
        self,
        groups: Sequence[str],
        terms: Sequence[bytes],
        vectors: Sequence[bytes],
        tokens: Sequence[bytes],
    ) -> None:
        """Appends passages, given as columns of their `Embedding`s."""
        first = len(self._tokens)
        self._link(first, groups)
        counts, new_counts = self.postings.extend(first, terms)
        self.term_count.extend(counts)
        self.new_term_count.extend(new_counts)
        matrix = np.frombuffer(b"".join(vectors), np.uint8).reshape(-1, self.dimensions)
        self._vectors.extend(matrix)
        for column, words in zip(self._signs, self._sign_words(matrix >= VECTOR_OFFSET).T, strict=True):
            column.extend(words)
        self._tokens.extend(tokens)
        self._listed_bytes += sum(map(len, tokens)) + _BYTES_OBJECT * len(tokens)
        self._centre = None

    def chance_of(self, kind: str) -> Floats:
        """For every row, how likely it is to say this kind of thing."""
        chances = np.zeros(len(self) + 1, np.float32)
        for level, rows in enumerate(self.postings.find([tag(kind, at) for at in range(1, TAG_LEVELS)]), 1):
            chances[rows] = (level + 0.5) / TAG_LEVELS
        return chances

    def last_of_group(self, group: str, count: int) -> list[int]:
        """Latest first."""
        rows = [self._last_of_group[self.group_numbers.get(group, 0)]]
        while rows[-1] and len(rows) <= count:
            rows.append(int(self.previous.values[rows[-1]]))
        return rows[:-1]

    @property
    def centre(self) -> Floats:
        """What all these passages have in common. It is shrunk while they are few."""
        if self._centre is None:
            sample = self._vectors.values[1 :: len(self) // _CENTRE_SAMPLE + 1]
            total = sample.sum(0, dtype=np.float32) - VECTOR_OFFSET * len(sample)
            self._centre = total / np.float32(self._scale * (len(sample) + _CENTRE_PRIOR))
        return self._centre

    def centred(self, vector: Floats) -> Floats:
        return unit(vector - self.centre)

    def scan(self, vector: Floats) -> Floats:
        """Every row's cosine, which in a large index is an estimate for all but the nearest."""
        if len(self) <= EXACT_ROWS:
            return self._cosines(self._vectors.values, vector)
        differing = np.zeros(len(self) + 1, np.int16)
        for column, word in zip(self._signs, self._sign_words(vector[None] >= 0)[0], strict=True):
            differing += np.bitwise_count(column.values ^ word)
        agreement = self.dimensions // 2 - differing
        estimates: Floats = agreement.astype(np.float32) * np.float32(2.5 / self.dimensions)
        nearest = best_rows(estimates, _REFINED_ROWS)
        estimates[nearest] = self.cosines(nearest, vector)
        estimates[0] = 0
        return estimates

    def cosines(self, rows: Rows, vector: Floats) -> Floats:
        """Of each row with a unit vector."""
        return self._cosines(self._vectors.values.take(rows, axis=0), vector)

    def likeness(self, rows: Rows) -> Floats:
        """The cosine of each pair of rows."""
        stored = self._vectors.values.take(rows, axis=0)
        product = integer_product(stored, (stored.view(np.int8) - VECTOR_OFFSET).T.copy(), VECTOR_OFFSET)
        return np.multiply(product, 1 / self._scale**2, dtype=np.float32)

    def vectors(self, rows: Rows) -> Floats:
        return (self._vectors.values[rows].astype(np.float32) - VECTOR_OFFSET) / np.float32(self._scale)

    def token_matches(self, rows: Rows, tokens: Floats) -> Floats:
        """For each row and each query token, about the cosine of the row's most similar token."""
        if not len(tokens) or not len(rows):
            return np.zeros((len(rows), len(tokens)), np.float32)
        packed = [self._tokens[row] for row in rows.tolist()]
        counts = np.fromiter(map(len, packed), np.intp, len(packed)) // self._width
        bits = np.unpackbits(np.frombuffer(b"".join(packed), np.uint8)).reshape(-1, self._width * 8)
        whole = self._whole(tokens)
        best = np.maximum.reduceat(
            integer_product(bits[:, : self.dimensions], whole), counts.cumsum() - counts
        )
        # With bits for signs, the product with ±1 is twice the product with the bits, less the sum.
        matches: Floats = ((2 * best - whole.sum(0)) / np.abs(whole).sum(0, dtype=np.float32)).astype(
            np.float32
        )
        matches[rows == 0] = 0
        return matches

    def _cosines(self, stored: NDArray[np.uint8], vector: Floats) -> Floats:
        product = integer_product(stored, self._whole(vector[None]), VECTOR_OFFSET)[:, 0]
        return np.multiply(product, 0.5 / self._scale**2, dtype=np.float32)

    def _whole(self, vectors: Floats) -> NDArray[np.int8]:
        scaled = np.rint(vectors * (2 * self._scale))
        return np.ascontiguousarray(np.minimum(np.maximum(scaled, -127), 127).T, np.int8)

    def _sign_words(self, positive: NDArray[np.bool_]) -> NDArray[np.uint64]:
        packed = np.zeros((len(positive), 8 * len(self._signs)), np.uint8)
        packed[:, : self._width] = np.packbits(positive, axis=1)
        return packed.view(np.uint64)

    def _link(self, first: int, groups: Sequence[str]) -> None:
        known, last = self.group_numbers, self._last_of_group
        for group in dict.fromkeys(groups):
            if group not in known:
                known[group] = len(self.groups)
                self.groups.append(group)
                last.append(0)
        numbers = [known[group] for group in groups]
        previous = []
        for row, number in enumerate(numbers, first):
            previous.append(last[number])
            last[number] = row
        self.group.extend(numbers)
        self.previous.extend(previous)
        self.following.extend(np.zeros(len(numbers), np.intp))
        self.following.values[self.previous.values[first:]] = np.arange(first, first + len(numbers))
        self.following.values[0] = 0
