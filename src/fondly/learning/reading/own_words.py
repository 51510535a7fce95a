"""Tells the person's own words from what they only pass on, by shapes that hold in any language."""

import re
from collections.abc import Iterator, Sequence

from fondly._base.values import Span
from fondly.learning.types import TranscriptMessage
from fondly.recall.rendering import BLOCK
from fondly.text.secrets import answered_secrets, find_secrets, mask_secrets
from fondly.text.sentences import last_question
from fondly.text.tokens import estimate_tokens

_SET_APART = re.compile(r'```.*?(?:```|\Z)|""".*?(?:"""|\Z)|^[ \t]*>[^\n]*', re.DOTALL | re.MULTILINE)
_QUOTATION = re.compile(
    r'(?<!\d)"[^"]*"|“[^“”]*”|„[^„“”]*[“”]|«[^«»]*»|「[^「」]*」'
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w))+['’](?!\w)"
)
# A short line that greets someone and opens a paragraph, or an email's header.
_LETTER = re.compile(
    r"(?:\n[ \t]*\r?\n|(?<=[:：?？])[ \t]*\r?\n)[ \t]*"
    r"(?:(?:[^\s,]{1,20} ){0,3}[^\s,]{1,20}[,，、][ \t]*\r?\n|\w{1,12}: [^\n]{0,80}@)"
)
# Anything shorter is a name or a title.
_LEAST_QUOTED_TOKENS = 7


def passed_on(text: str) -> Iterator[Span]:
    """Quotations, code, pasted letters, and recalled text that an application put in. The spans may overlap."""
    yield from (found.span() for pattern in (_SET_APART, BLOCK) for found in pattern.finditer(text))
    for found in _QUOTATION.finditer(text):
        if estimate_tokens(found[0]) >= _LEAST_QUOTED_TOKENS and found[0] != text.strip():
            yield found.span()
    if letter := _LETTER.search(text):
        yield letter.start(), len(text)


def secret_spans(said: Sequence[TranscriptMessage], position: int) -> list[Span]:
    """A bare `4821` is a secret when the message before asked for a PIN."""
    text = said[position].text
    question = question_before(said, position)
    return find_secrets(text) if question is None else answered_secrets(question, text)


def question_before(said: Sequence[TranscriptMessage], position: int) -> str | None:
    if position == 0 or said[position].role != "user" or said[position - 1].role != "assistant":
        return None
    question = last_question(said[position - 1].text)
    return mask_secrets(question) if question else None


def blanked(text: str, spans: Sequence[Span], filler: str = " ") -> str:
    """The text without these spans, and with all else at its old offset."""
    letters = list(text)
    for start, end in spans:
        letters[start:end] = filler * (end - start)
    return "".join(letters)
