"""Cuts a long text into the passages by which it is recalled, and takes spans out of a text.

The cuts are a stored format: memories' ids name them. So they follow these fixed patterns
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


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that touch made one."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def outside(span: Span, cuts: Iterable[Span]) -> list[Span]:
    """The parts of a span that no cut covers."""
    at, last = span
    parts = []
    for start, end in merged(cuts):
        if start < last and at < end:
            parts.append((at, max(at, start)))
            at = end
    return [(start, end) for start, end in [*parts, (at, last)] if start < end]


def closed_up(parts: Iterable[str]) -> str:
    """What is left of a text, with no more white space at a cut than stood on one side of it."""
    text = ""
    for part in parts:
        before, after = text[len(text.rstrip()) :], part[: len(part) - len(part.lstrip())]
        gap = max(before, after, key=lambda space: (space.count("\n"), bool(space)))
        text = text.rstrip() + gap + part.lstrip()
    return text.strip()


def _last_break(text: str, earliest: int, latest: int) -> int:
    for pattern in _BREAKS:
        ends = [match.end() for match in pattern.finditer(text, earliest, latest)]
        if ends:
            return ends[-1]
    return latest
