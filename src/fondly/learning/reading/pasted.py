"""Finds the parts of a message that are not the person speaking for themselves."""

import re

from fondly._base.values import Span
from fondly.learning.reading.vocabulary import FIRST_PERSON, POSSESSIVE
from fondly.text.patterns import any_of, word_pattern

_DOCUMENT = any_of(
    """letter e-?mail message text note post review essay story novel poem lyrics script paragraph passage sentence
    draft bio cv r[eé]sum[eé] profile article excerpt extract quote transcript dialogue monologue tweet
    comment reply template example chapter line speech complaint ticket application following"""
)
_TASK = any_of(
    """proof-?read translate rewrite rephrase reword paraphrase summari[sz]e edit correct polish shorten
    critique traduce traduis traduire corrige [uü]bersetze korrigiere traduci traduza"""
)
_HANDS_OVER = re.compile(
    rf"\b(?:{_DOCUMENT}s?|{_TASK}|here (?:it is|goes|you go)|(?:check|fix|read|improve|make) (?:this|it)"
    r"|how do (?:you|i) say"
    r"|(?<!\bi )(?<!\bi just )(?:wrote|writes|said|says|sent|reads|texted|posted|replied|asked|told me))\b"
    r"[^:\n.!?]{0,80}(?::(?!\d|//)|(?P<dash> [-–—] )|[.?!]? *\n)|(?:翻译|翻訳|переведи)[^:：\n]{0,30}[:：]"
    rf"|\bhere(?:'s|’s| is) (?:an?|the) {_DOCUMENT} (?:from|by) [^:\n.]{{1,40}}\."
    r"|\bfix the (?:grammar|spelling)\."
    r"|\bhere(?:'s|’s| is) the (?!thing|deal|situation|problem|context)[^:\n.]{1,60}:(?= *\n)",
    re.IGNORECASE,
)
_ASKS_FOR_WORK = re.compile(
    rf"\b(?:{_TASK}|(?:make|fix) this)\b"
    rf"|\b(?:this|these|the following|below)\b[^.?!\n]{{0,30}}\b{_DOCUMENT}|\bhere(?:'s|’s| is)\b"
    r"|\b(?:sent|wrote|forwarded|received|got)\b[^.?!\n]{0,20}\bthis\b",
    re.IGNORECASE,
)
_LETTER = re.compile(
    r"^[ \t]*(?:dear [^\n,]{1,40}[,:\n]|to whom it may concern|(?:from|subject): |-+ ?(?:forwarded|original) message)",
    re.IGNORECASE | re.MULTILINE,
)
_ROLE_PLAY = re.compile(
    r"(?:^|(?<=[.!?,] )|(?<=\blet's )|(?<=\blets ))(?:pretend|role-?play|imagine (?:that|i|you|we)|play a game)\b"
    r"|\bin (?:this|the|our|my) (?:story|game|scene|role-?play|scenario),? i\b",
    re.IGNORECASE | re.MULTILINE,
)
_BLOCK = re.compile(r'```.*?(?:```|\Z)|""".*?(?:"""|\Z)|^[ \t]*>[^\n]*', re.DOTALL | re.MULTILINE)
_QUOTATION = re.compile(
    r'(?<!\d)"[^"]*"|“[^“”]*”|„[^„“”]*[“”]|«[^«»]*»|「[^「」]*」|(?<!\w)[\'‘](?:[^\'‘’\n]|(?<=\w)[\'’](?=\w))+[\'’](?!\w)'
)
_INVITES = word_pattern(r"paste send~(?:it|me~the|the) share~(?:it|the) go~ahead show~me let(?:'s|~me)~see")
_WORKED_ON = re.compile(rf"\b(?:{_DOCUMENT}|{_TASK}|paste)\b", re.IGNORECASE)
_TITLED = re.compile(r"\b(?:is|was|called|titled|named|read|reading|watched|watching|loves?|likes?) $")
_LONGEST_TITLE = 6


def announces_paste(request: str, invitation: str) -> bool:
    """Whether the person's `request` and the assistant's answer mean that their next message is a document."""
    return bool(_INVITES.search(invitation) and _WORKED_ON.search(f"{request[-300:]} {invitation[-300:]}"))


def foreign_spans(text: str, *, announced: bool) -> list[Span]:
    """Quotations, code, pasted documents and role play. The spans may overlap."""
    enclosed = [match.span() for match in _BLOCK.finditer(text)]
    enclosed += [match.span() for match in _QUOTATION.finditer(text) if not _is_title(match)]
    starts = {start for start, _ in enclosed}
    opened = [match.start() for pattern in (_LETTER, _ROLE_PLAY) if (match := pattern.search(text))]
    for match in _HANDS_OVER.finditer(text):
        # A line that merely mentions a letter hands nothing over.
        if (match[0].endswith("\n") or match["dash"]) and not _ASKS_FOR_WORK.search(
            text, max(0, match.start() - 60), match.end()
        ):
            continue
        # A document in quotation marks ends with them; any other runs to the end of the message.
        if starts.isdisjoint(range(match.end(), match.end() + 4)):
            opened.append(match.end())
            break
    if announced and not opened and not enclosed:
        opened.append(0)
    return [*enclosed, (min(opened), len(text))] if opened else enclosed


def _is_title(quotation: re.Match[str]) -> bool:
    text, start = quotation[0], quotation.start()
    if len(text) > 60 or len(text.split()) > _LONGEST_TITLE:
        return False
    if _TITLED.search(quotation.string, max(0, start - 12), start):
        return True
    return (
        text.isascii()
        and len(text.split()) <= 3
        and not (FIRST_PERSON.search(text) or POSSESSIVE.search(text))
    )
