"""Finds the links in a message."""

import re

_LINK = re.compile(
    r"(?:https?://|(?<![\w@./-])www\.(?=\w))(?:(?!\]\()[^\s<>\"`“”«»|\\\u3000-\u3003\u3008-\u3011，；：！？（）])+",
    re.IGNORECASE,
)
_PUNCTUATION = ".,;:!?'’*…"
_BRACKETS = {")": "(", "]": "[", "}": "{"}
_LONGEST = 2048


def find_links(text: str) -> list[str]:
    """Each page once, in order, without the punctuation or Markdown around it."""
    pages: dict[str, str] = {}
    for found in _LINK.findall(text):
        if len(found) <= _LONGEST:
            link = _trimmed(found)
            link = f"https://{link}" if link.lower().startswith("www.") else link
            pages.setdefault(link.partition("#")[0], link)
    return list(pages.values())


def without_links(text: str) -> str:
    return _LINK.sub(" ", text)


def _trimmed(link: str) -> str:
    while True:
        last = link[-1]
        unpaired = last in _BRACKETS and link.count(last) > link.count(_BRACKETS[last])
        if last not in _PUNCTUATION and not unpaired:
            return link
        link = link[:-1]
