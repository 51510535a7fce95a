"""Cuts a document into passages that each make sense alone."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress

from fondly.text.markdown import blocks
from fondly.text.passages import split_passages

_LONGEST_HEADING = 160
_LONGEST_HEADER_ROW = 400
_ROWS_SAMPLED = 50
_TABLE = re.compile(r"^(.*)\n(?=.*\|)[ :|]*+-[ :|-]*+$(?:\n.*\|.*)++", re.MULTILINE)
_SHEET = re.compile(r"(?:sep=.?\n)?(\w.*|\".*|[,;].*)\n(?s:.+)")


def cut(text: str) -> list[str]:
    """Each passage opens with the headings that it stands under. One that repeats is kept once."""
    passages = (f"{path}\n{piece}".strip("\n") for path, body in _sections(text) for piece in _pieces(body))
    return [each for each in dict.fromkeys(passages) if each]


def _pieces(body: str) -> Iterator[str]:
    """One that starts inside a table opens with its header row."""
    tables = [each for each in _TABLE.finditer(body) if len(each[1]) <= _LONGEST_HEADER_ROW][::-1]
    if not tables and (sheet := _sheet(body)):
        tables = [sheet]
    for start, end in split_passages(body) or [(0, 0)]:
        while tables and tables[-1].end() <= start:
            tables.pop()
        header = f"{tables[-1][1]}\n" if tables and tables[-1].end(1) <= start else ""
        yield header + body[start:end].lstrip("\n").rstrip()


def _sheet(body: str) -> re.Match[str] | None:
    """All of it, with its header row as the first group, if it is a table as spreadsheets save one."""
    found = _SHEET.fullmatch(body)
    if not found or len(found[1]) > _LONGEST_HEADER_ROW:
        return None
    lines = body[found.start(1) :].split("\n", _ROWS_SAMPLED)[:_ROWS_SAMPLED]
    # Tidying takes the tabs of a row's last, empty cells, so a row may be shorter than the header.
    for separator in "\t;,":
        with suppress(csv.Error):
            header, *rows = map(len, csv.reader(lines, delimiter=separator))
            fitting = sum(row == header or (separator == "\t" and 1 < row < header) for row in rows)
            if header > 1 and len(rows) > 3 and fitting >= 0.9 * len(rows):
                return found
    return None


def _sections(text: str) -> Iterator[tuple[str, str]]:
    lines = text.split("\n")
    trail: list[tuple[int, str]] = []
    opened = 0

    def section(end: int) -> tuple[str, str]:
        return " > ".join(words for _, words in trail), "\n".join(lines[opened:end]).strip("\n")

    for start, end, level, words in _headings(text):
        # A heading with nothing under it is itself the content, unless it only leads to deeper ones.
        if any(lines[opened:start]) or (trail and trail[-1][0] >= level):
            yield section(start)
        trail = [*(each for each in trail if each[0] < level), (level, words[:_LONGEST_HEADING])]
        opened = end if len(words) <= _LONGEST_HEADING else start
    yield section(len(lines))


def _headings(text: str) -> Iterator[tuple[int, int, int, str]]:
    tokens = blocks(text)
    for at, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            words = tokens[at + 1].content
            # Several lines above a rule are a paragraph that lacks its blank line.
            if words and "\n" not in words:
                yield token.map[0], token.map[1], int(token.tag[1]), words
