"""Finds the person's own words behind a proposed fact, or finds that there are none."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass

from fondly.learning.reading.claims import Claim
from fondly.learning.reading.own_words import NO, YES, Clause
from fondly.learning.reading.vocabulary import (
    DISLIKING,
    FIRST_PERSON,
    FRAMING,
    INTENDING,
    LIKING,
    POSSESSIVE,
    is_english,
    roots,
)
from fondly.learning.types import TranscriptMessage
from fondly.text.patterns import ENDED, NEGATOR, word_pattern
from fondly.text.words import words

_SHUNNING = word_pattern(r"avoids? without free intolerant allergic unable lacks? non un\w+ \w+less")
_NEGATED = re.compile(
    rf"(?:{NEGATOR.pattern}|\bused to)(?! (?:only|just|wait|believe|forget))"
    r"(?P<scope>(?: (?!without|but|since)[\w'-]+){1,5})",
    re.IGNORECASE,
)
_NOT_YET = re.compile(
    rf"(?:{INTENDING.pattern}|'d (?:love|like)|'ll)(?: \w+){{0,2}} "
    r"(?:mov|relocat|liv|work|becom|be|go|buy|get|adopt|apply|marry)(?:e|ing|ting)?\b",
    re.IGNORECASE,
)
_PASSING_THROUGH = word_pattern(
    "holiday vacation visit(?:ing|ed)? trip travell?ing staying conference flying layover"
)
_LONG_AGO = word_pattern("(?:i|we)~(?:once~)?(?:lived|worked)")
_SETTLED = word_pattern("live lives living moved based home relocated settled")
_MOST_SOURCES = 4


@dataclass(frozen=True)
class SupportingClauses:
    clause: Clause
    """The clause that says most of it."""
    others: Sequence[Clause] = ()


class EvidenceFinder:
    """The messages of one reading, sorted into what the person asserted and everything else."""

    def __init__(self, said: Sequence[TranscriptMessage], clauses: Sequence[Clause]) -> None:
        self._clauses = clauses
        asserted = {root for clause in clauses for root in clause.roots}
        earlier = {
            root for each in said if each.role == "user" and not each.unread for root in roots(each.text)
        }
        self._theirs = asserted | earlier
        self._hearsay = {root for each in said for root in roots(each.text)} - self._theirs

    def quoted(self, quote: str | None) -> list[Clause]:
        """The clauses that a model's quotation covers, or lies within."""
        wanted = _spaced(quote or "")
        if not wanted.strip():
            return []
        within = [each for each in self._clauses if wanted in _spaced(each.text)]
        if within:
            return within
        quoted_roots = set(roots(quote or ""))
        return [
            each
            for each in self._clauses
            if _spaced(each.text) in wanted
            or (wanted in _spaced(each.sentence) and each.roots & quoted_roots)
            or (each.roots and _spaced(each.sentence) in wanted)
        ]

    def grounds(self, claim: Claim, cited: Sequence[Clause], familiar: Set[str]) -> SupportingClauses | None:
        """`cited` is where the reader says it came from; `familiar` holds the words of known facts."""
        for candidates, is_cited in ((cited, True), (self._clauses, False)):
            # The latest of equals wins, since it is the one that still holds.
            ranked = sorted(candidates, key=lambda each: _overlap(claim, each))[::-1]
            for clause in ranked[:_MOST_SOURCES]:
                if _overlap(claim, clause)[0] < _overlap(claim, ranked[0])[0]:
                    break
                found = SupportingClauses(clause, self._supplying_the_rest(claim, clause, cited))
                if self._supports(claim, found, familiar, is_cited) and _is_faithful(claim, clause):
                    return found
        return None

    def _supplying_the_rest(self, claim: Claim, first: Clause, cited: Sequence[Clause]) -> list[Clause]:
        missing = set(claim.core - _heard(first))
        others: list[Clause] = []
        nearby = [each for each in self._clauses if each.message is first.message]
        for clause in (*cited, *nearby, *reversed(self._clauses)):
            if missing & clause.roots and len(others) < _MOST_SOURCES:
                missing -= clause.roots
                others.append(clause)
        return others

    def _supports(self, claim: Claim, grounds: SupportingClauses, familiar: Set[str], cited: bool) -> bool:
        clause = grounds.clause
        heard = {root for each in (clause, *grounds.others) for root in _heard(each)}
        shared = claim.core & heard
        framed = set(roots(clause.asked or "")) if shared else set()
        unsaid = claim.core - heard - framed
        # Words that only the assistant, a question or a pasted text supplied mustn't be what it rests on.
        if len(unsaid & self._hearsay) >= max(len(shared) + cited, 1):
            return False
        if not clause.english and is_english(claim.text):
            return cited or bool(shared)
        # Names and numbers can't be a rewording. Languages that capitalise or decline them are let off.
        relation = {claim.party.relation} if claim.party and claim.party.relation else set()
        exact = {root for name in claim.names for root in roots(name)} if clause.english else set()
        exact |= {root for root in claim.core if root.isdigit()} | relation
        if (exact & unsaid) - self._theirs - familiar:
            return False
        if cited:
            personal = FIRST_PERSON.search(clause.text) or POSSESSIVE.search(clause.text) or clause.asked
            return bool(shared) or not clause.english or bool(personal and clause.roots and not exact)
        return bool(claim.core & _heard(clause)) and len(shared) >= len(unsaid - familiar)


def _spaced(text: str) -> str:
    return f" {' '.join(words(text))} "


def _heard(clause: Clause) -> frozenset[str]:
    """A yes or a no takes on the words of the question."""
    if clause.asked and (YES.match(clause.text) or NO.match(clause.text)):
        return clause.roots | frozenset(roots(clause.asked))
    return clause.roots


def _overlap(claim: Claim, clause: Clause) -> tuple[int, int]:
    return len(claim.core & _heard(clause)), len(claim.roots & clause.roots)


def _is_faithful(claim: Claim, clause: Clause) -> bool:
    if not clause.english or not is_english(claim.text):
        return True
    return (
        _keeps_the_subject(claim, clause)
        and _keeps_the_sign(claim, clause)
        and _is_so_now(claim, clause.text)
    )


def _keeps_the_subject(claim: Claim, clause: Clause) -> bool:
    if clause.party is not None:
        return bool(clause.party.roots & claim.roots if clause.party.roots else claim.party)
    if claim.party and claim.party.relation and not claim.party.roots & clause.roots:
        return not re.match(r"(?i)i(?:'m| am| live| work)\b", clause.text)
    return True


def _keeps_the_sign(claim: Claim, clause: Clause) -> bool:
    """A no hasn't become a yes, nor a liking a dislike."""
    text = clause.text
    dislikes = bool(DISLIKING.search(text))
    likes = bool(LIKING.search(DISLIKING.sub("", text)))
    if (claim.stance > 0 and dislikes and not likes) or (claim.stance < 0 and likes and not dislikes):
        return bool(claim.ended or ENDED.search(text))
    if claim.denied:
        return not claim.core <= clause.roots or any(
            pattern.search(clause.sentence) for pattern in (NEGATOR, ENDED, _SHUNNING, NO)
        )
    if claim.stance < 0 or any(pattern.search(claim.text) for pattern in (NEGATOR, ENDED, _SHUNNING)):
        return True
    negated = {root for match in _NEGATED.finditer(text) for root in roots(match["scope"])}
    negated -= set(roots(_NEGATED.sub("", text)))
    if clause.asked and NO.match(text):
        negated |= set(roots(clause.asked)) - clause.roots
    return not (claim.core - FRAMING and claim.core - FRAMING <= negated)


def _is_so_now(claim: Claim, text: str) -> bool:
    """The past, a visit or a wish hasn't become the present state."""
    if claim.denied:
        return True
    if _LONG_AGO.search(text) and re.match("(?:Lives|Works) ", claim.text):
        return False
    if "home" in claim.slots and _PASSING_THROUGH.search(text) and not _SETTLED.search(text):
        return False
    settled = claim.slots or re.match(r"(?:Has|Owns|Is) an? ", claim.text)
    wish = _NOT_YET.search(text)
    if settled and wish and not INTENDING.search(claim.text):
        wished_for = re.split(r"\b(?:for|with|near) my\b", text[wish.end() :])[0]
        return not claim.core <= set(roots(wished_for))
    return True
