"""Cuts a long text into the passages by which it is recalled and forgotten.

The cuts are a stored format: memories' ids and forgotten spans name them. So they follow these fixed patterns
and not `sentences`, whose cuts may move with a release of its library.
"""

import re
from collections.abc import Iterable

from fondly._base.values import Span

PASSAGE_CHARACTERS = 500
_SHORTEST = 160
# Where to cut, best first: a paragraph, a line, a sentence, a clause, a word.
_BREAKS = [
    re.compile(pattern)
    for pattern in (r"\n\s*\n", r"\n", r"[.!?…][\"'”’)\]]*\s+|[。！？।؟]\s*", r"[,;:]\s+|[，；、]", r"\s+")
]


def split_passages(text: str) -> list[Span]:
    """Adjoining spans that cover the text, each of at most `PASSAGE_CHARACTERS`."""
    spans: list[Span] = []
    start = 0
    while len(text) - start > PASSAGE_CHARACTERS:
        # Stopping short of the end keeps the last passage from being a stub.
        end = _last_break(
            text, start + _SHORTEST, min(start + PASSAGE_CHARACTERS, len(text) - _SHORTEST // 2)
        )
        spans.append((start, end))
        start = end
    if start < len(text):
        spans.append((start, len(text)))
    return spans


def overlaps(span: Span, others: Iterable[Span]) -> bool:
    return any(span[0] < end and start < span[1] for start, end in others)


def _last_break(text: str, earliest: int, latest: int) -> int:
    for pattern in _BREAKS:
        ends = [match.end() for match in pattern.finditer(text, earliest, latest)]
        if ends:
            return ends[-1]
    return latest
