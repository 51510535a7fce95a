"""What reading a document gives, whatever its format."""

import re
import unicodedata
from dataclasses import dataclass

from fondly._base.values import made_storable
from fondly.errors import InvalidInput

_LINE_END = re.compile(r"\r{1,2}\n|[\r\f\v\x85\u2028\u2029]")
# Colour codes, control characters, soft hyphens, zero-width spaces, byte-order marks, and the tag
# characters that spell out hidden text (but not those of a flag).
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\u2060\ufeff]")
_TAGS = re.compile("(\U0001f3f4[\U000e0061-\U000e007a]{3,6}\U000e007f)|[\U000e0000-\U000e007f]+")
_ODD_SPACE = re.compile(r"[\xa0\u2007\u202f]")
_LIGATURE = re.compile(r"[\ufb00-\ufb06]")
_TIDIED_AT_ONCE = 2**16


@dataclass(frozen=True)
class Document:
    text: str
    title: str | None = None
    """What it calls itself."""
    unread_pages: tuple[int, ...] = ()
    """Of a PDF: those whose words are in pictures, counted from 1."""
    cut_short: bool = False


class Unreadable(InvalidInput):
    code = "unreadable_file"


def require_room(characters: int, most: int) -> None:
    if characters > most:
        raise InvalidInput.about(
            "text", f"must be at most {most:,} characters. Split it into several entries"
        )


def tidy(text: str) -> str:
    """One spelling for text that looks the same, however it was saved."""
    pieces, start = [], 0
    # A pattern holds the interpreter until it has finished, so other threads get a turn between pieces.
    while start < len(text):
        end = text.find("\n", start + _TIDIED_AT_ONCE) + 1 or len(text)
        pieces.append(_tidy_lines(text[start:end]))
        start = end
    return re.sub(r"\n\n\n+", "\n\n", "".join(pieces)).strip()


def _tidy_lines(text: str) -> str:
    text = _TAGS.sub(r"\1", _INVISIBLE.sub("", _LINE_END.sub("\n", made_storable(text))))
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), _ODD_SPACE.sub(" ", text))
    return "\n".join(line.rstrip() for line in unicodedata.normalize("NFC", text).split("\n"))


def name_pages(pages: tuple[int, ...] | list[int]) -> str:
    """As in "page 2" or "pages 2-4, 9"."""
    among = set(pages)
    runs = zip(
        (page for page in pages if page - 1 not in among),
        (page for page in pages if page + 1 not in among),
        strict=True,
    )
    listed = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
    return f"page{'s' * (len(pages) > 1)} {listed}"
