"""Cuts a document into passages that each make sense alone."""

import re
from collections.abc import Iterator

from fondly.text.passages import split_passages

_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.{0,160})")
_CODE_FENCE = ("```", "~~~")
_HEADINGS_KEPT = 2


def cut(text: str) -> list[str]:
    """Each passage opens with the headings that it stands under. One that repeats is kept once."""
    passages = (
        f"{headings}\n{body[start:end].strip()}".strip()
        for headings, body in _sections(text)
        for start, end in split_passages(body) or [(0, 0)]
    )
    return [each for each in dict.fromkeys(passages) if each]


def _sections(text: str) -> Iterator[tuple[str, str]]:
    trail: list[tuple[int, str]] = []
    lines: list[str] = []
    in_code = False

    def section() -> tuple[str, str]:
        return " > ".join(words for _, words in trail[-_HEADINGS_KEPT:]), "\n".join(lines).strip()

    for line in text.split("\n"):
        in_code ^= line.lstrip().startswith(_CODE_FENCE)
        if in_code or not (heading := _HEADING.fullmatch(line)):
            lines.append(line)
            continue
        level = len(heading[1])
        # A heading with nothing under it is itself the content, unless it only leads to deeper ones.
        if any(lines) or (trail and trail[-1][0] >= level):
            yield section()
        trail = [*(each for each in trail if each[0] < level), (level, heading[2])]
        lines = []
    yield section()
