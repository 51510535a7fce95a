"""Turns a passage into what is stored of it, and a query into what is compared with that."""

import re
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import regex

from fondly.models.encoder import Encoder, Floats, Tokens, encoder_identity, load_encoder
from fondly.text.words import content_terms, fold

VECTOR_OFFSET = 64
_LONGEST_QUERY = 1200
_ENCODED_IN_A_ROW = 32
_WORD = regex.compile(r"\w+(?:['’]\w+)*|\p{Extended_Pictographic}")
_COMPOUND = re.compile(r"(?<![^\W_])[^\W_]++(?:[-_./:][^\W_]++)+")
_SEPARATOR = re.compile(r"[-_./:]")
_LETTER = regex.compile(r"\p{L}")
_LATIN = regex.compile(r"\p{Latin}")
# Their mean is what an encoder puts in every vector, whatever the text. Some put in a great deal.
_BACKGROUND = (
    "The river froze early that winter, and the ferry stopped running.",
    "Could you send me the invoice by Friday?",
    "I think we should paint the kitchen yellow.",
    "Prices rose by 3.2 percent in the second quarter.",
    "She plays the cello in a small orchestra.",
    "The function returns an error when the file is missing.",
    "Thanks a lot, that was fun!",
    "Bees find their way home by the sun.",
    "He lost the match after a long fifth set.",
    "What is the history of the old parliament?",
    "Add two eggs and stir until smooth.",
    "My doctor says the results look fine.",
)
_TRANSLATIONS = ("My dog is sleeping.", "Моя собака спит.", "我的狗在睡觉。")
_last_passage: ContextVar[dict[tuple[int, str], Tokens]] = ContextVar("last_passage")


@contextmanager
def reusing_encodings() -> Iterator[None]:
    """Within the block, a query in the same words as the last passage isn't encoded again."""
    token = _last_passage.set({})
    try:
        yield
    finally:
        _last_passage.reset(token)


class Embedding(NamedTuple):
    """A passage as it is stored. The fields are those of `storage.tables.memories.embedding_columns`."""

    encoder: int
    token_count: int
    terms: bytes
    """A 32-bit hash of each keyword."""
    vector: bytes
    """The mean of its token vectors, in seven bits a dimension."""
    tokens: bytes
    """Each token's vector, in one bit a dimension."""


@dataclass(frozen=True)
class QueryEmbedding:
    vector: Floats
    tokens: Floats
    """A unit vector for each token that is part of a word."""
    token_words: list[int]
    """Which of `words` each token belongs to."""
    words: list[list[str]]
    """The keywords in each word: none in a stop word, several in a script without spaces."""
    terms: dict[str, float]
    """Its keywords, and how much each counts before its rarity is known."""
    understood: bool
    """False for a script that the encoder can't read, in which everything looks alike to it."""


def one_line(text: str) -> str:
    return " ".join(text.split())


def keywords(text: str) -> list[str]:
    """Content words, and codes such as AB-1234 whole as well as in parts."""
    compounds = (each for each in _COMPOUND.findall(text) if "_" in each or any(map(str.isdigit, each)))
    return content_terms(text) + [fold(_SEPARATOR.sub("", each)) for each in compounds]


def term_hash(term: str) -> int:
    return zlib.crc32(term.encode())


def encoder_tag(name: str) -> int:
    return zlib.crc32(encoder_identity(name).encode())


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / (np.sqrt((vectors * vectors).sum(-1, keepdims=True)) + 1e-9)
    return scaled


def vector_scale(dimensions: int) -> float:
    """Maps four standard deviations of a unit vector's components onto seven bits."""
    return 16 * float(np.sqrt(dimensions))


def clipped_query(text: str) -> str:
    """A long message says what it wants at its start or its end."""
    half = _LONGEST_QUERY // 2
    return text if len(text) <= _LONGEST_QUERY else f"{text[:half]} {text[-half:]}"


class Embedder:
    def __init__(self, encoder: Encoder, tag: int) -> None:
        self.encoder = encoder
        self.tag = tag
        self._centre = np.mean([encoder.encode(text).vectors.mean(0) for text in _BACKGROUND], axis=0)
        english, *others = (self._pooled(encoder.encode(text)) for text in _TRANSLATIONS)
        self._multilingual = all(english @ other > 0.4 for other in others)

    def passage(self, text: str, heading: str | None = None) -> Embedding:
        """`heading`, a speaker or a title, colours the vectors but adds no keywords."""
        return next(self.passages_and_tokens([(text, heading)]))[0]

    def passages_and_tokens(
        self, headed: Sequence[tuple[str, str | None]]
    ) -> Iterator[tuple[Embedding, Floats]]:
        """Also the encoder's own vectors for each text, from which emotions are read."""
        # The encoder empties the processor's caches, so other work is quicker when they don't alternate.
        for start in range(0, len(headed), _ENCODED_IN_A_ROW):
            batch = [
                (text, f"{heading}: " if heading else "", one_line(text))
                for text, heading in headed[start : start + _ENCODED_IN_A_ROW]
            ]
            encoded = [self.encoder.encode(prefix + line) for _, prefix, line in batch]
            yield from [self._coded(*each, tokens) for each, tokens in zip(batch, encoded, strict=True)]

    def _coded(self, text: str, prefix: str, line: str, tokens: Tokens) -> tuple[Embedding, Floats]:
        whole = prefix + line
        (last := _last_passage.get({})).clear()
        last[self.tag, whole] = tokens
        worded = [start < end and not _is_mark(whole[start:end]) for start, end in tokens.spans]
        kept = tokens.vectors[worded] if any(worded) else tokens.vectors[:1]
        scaled = self._pooled(tokens) * vector_scale(self.encoder.dimensions) + (VECTOR_OFFSET + 0.5)
        code = Embedding(
            encoder=self.tag,
            token_count=self.encoder.count_tokens(line)
            if tokens.cut_short
            else sum(end > len(prefix) for _, end in tokens.spans),
            terms=np.array(sorted({term_hash(term) for term in keywords(text)}), "<u4").tobytes(),
            vector=scaled.clip(0, 127).astype(np.uint8).tobytes(),
            tokens=np.packbits(kept > self._centre, axis=1).tobytes(),
        )
        return code, tokens.vectors[[not 0 < end <= len(prefix) for _, end in tokens.spans]]

    def query(self, text: str) -> QueryEmbedding:
        text = clipped_query(text)
        tokens = _last_passage.get({}).get((self.tag, text)) or self.encoder.encode(text)
        found = list(_WORD.finditer(text))
        starts = [word.start() for word in found]
        places, token_words = [], []
        for place, (start, end) in enumerate(tokens.spans):
            word = bisect_right(starts, end - 1) - 1
            if start < end and word >= 0 and end <= found[word].end() and not _is_mark(text[start:end]):
                places.append(place)
                token_words.append(word)
        mostly_latin = text.isascii() or 2 * len(_LATIN.findall(text)) >= len(_LETTER.findall(text))
        return QueryEmbedding(
            vector=self._pooled(tokens),
            tokens=unit(tokens.vectors[places] - self._centre),
            token_words=token_words,
            words=[content_terms(word[0]) for word in found],
            terms=dict.fromkeys(keywords(text), 1.0),
            understood=self._multilingual or mostly_latin,
        )

    def _pooled(self, tokens: Tokens) -> Floats:
        return unit(tokens.vectors.mean(0) - self._centre)


def load_embedder(name: str) -> Embedder:
    return _embedder(load_encoder(name), encoder_tag(name))


_embedder = cache(Embedder)


def _is_mark(token: str) -> bool:
    return len(token) == 1 and token.isascii() and not token.isalnum()
