"""Keeps what people write from passing for the tags that frame a prompt."""

import unicodedata

import regex

_TAGS = (
    "facts|note|summary|memories|context|knowledge|page|message|now"
    "|conversation|earlier_summary|known_facts|notes|before|after"
)
_OPENING = regex.compile(r"[<＜﹤]")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{M}]+")
# A name that mixes Latin letters with Cyrillic or Greek ones can look like any of ours.
_TAG = regex.compile(
    rf"\s*/?\s*(?:(?:{_TAGS})(?![\w-])|(?=\w*[a-z])\w*[\p{{Cyrillic}}\p{{Greek}}]\w*\s*>)", regex.IGNORECASE
)
_NAME_CHARACTERS = 200


def as_seen(text: str) -> str:
    """Without what a reader can't see, and with wide and styled letters made plain."""
    return text if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKD", text))


def defuse(text: str) -> str:
    """The same text, except that none of our tags can open or close in it."""

    def opening(found: regex.Match[str]) -> str:
        skipped = _INVISIBLE.match(text, found.end())
        start = skipped.end() if skipped else found.end()
        return "‹" if _TAG.match(as_seen(text[start : start + _NAME_CHARACTERS])) else found[0]

    return _OPENING.sub(opening, text)


def fence(tag: str, text: str) -> str:
    """Marks text as data. Nothing inside can close the fence or open another."""
    return f"<{tag}>\n{defuse(text)}\n</{tag}>"
