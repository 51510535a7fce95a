"""The checks that every proposed fact passes, whichever reader proposed it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from fondly._base.ids import new_id
from fondly._base.values import made_storable
from fondly._base.workers import runs_on
from fondly.facts.topics import TOPICS
from fondly.learning.reading.claims import Claim
from fondly.learning.reading.comparing import (
    contradicts,
    marks_a_change,
    may_confirm,
    may_retire,
    refines,
    repeats,
)
from fondly.learning.reading.dating import dated
from fondly.learning.reading.grounding import EvidenceFinder, SupportingClauses
from fondly.learning.reading.own_words import Clause, own_clauses, secret_spans
from fondly.learning.reading.splitting import parts
from fondly.learning.types import Change, Evidence, KnownFact, Proposal, TranscriptMessage
from fondly.text.secrets import MASK, looks_secret

LONGEST_FACT = 500
_SUBJECT = re.compile(r"^(?:[-*•] +)?(?:(?:the )?(?:end )?(?:user|person)(?:['’]s)? (?=\w))?", re.IGNORECASE)
_THE_ASSISTANT = re.compile(r"(?:the )?(?:assistant|agent|ai)(?:['’]s| is| has| \w+s)\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Standing:
    claim: Claim
    from_customer: bool
    source: Clause | None = None
    """Where it was said, if it was added in this reading."""


@runs_on("encoding")
class FactChecker:
    """Turns proposals into changes, in order, each checked against the facts as the earlier ones left them."""

    def __init__(self, said: Sequence[TranscriptMessage], known: Sequence[KnownFact], timezone: str) -> None:
        self.clauses = own_clauses(said)
        self.changes: list[Change] = []
        self._zone = ZoneInfo(timezone)
        self._finder = EvidenceFinder(said, self.clauses)
        self._standing = {
            each.id: _Standing(Claim(each.text, each.topic), each.from_customer) for each in known
        }
        self.familiar = {root for each in self._standing.values() for root in each.claim.roots}
        self._secrets = {
            each.text[start:end]
            for position, each in enumerate(said)
            for start, end in secret_spans(said, position)
        }

    def related(self) -> list[str]:
        """Ids of the standing facts, first those most likely to be touched by the person's words."""
        heard = {root for clause in self.clauses for root in clause.roots}
        claims = {fact_id: each.claim for fact_id, each in self._standing.items()}
        return sorted(
            claims,
            key=lambda each: (
                -len(claims[each].roots & heard) / (len(claims[each].roots) or 1)
                - bool(claims[each].slots) / 2
            ),
        )

    @runs_on("encoding")
    def consider_all(self, proposals: Sequence[Proposal]) -> None:
        """In the order in which they were said, so that the latest word stands however a model lists them."""
        positions = {id(clause): position for position, clause in enumerate(self.clauses)}

        def position(proposal: Proposal) -> int:
            cited = self._finder.quoted(proposal.quote)
            grounds = self._finder.grounds(Claim(_tidied(proposal.text or "")), cited, self.familiar)
            return positions[id(grounds.clause)] if grounds else len(positions)

        for proposal in sorted(proposals, key=position):
            self.consider(proposal)

    @runs_on("encoding")
    def consider(self, proposal: Proposal, source: Clause | None = None) -> bool:
        """Records what survives of a proposal, and says whether anything did."""
        cited = [source] if source else self._finder.quoted(proposal.quote)
        confirmed = self._standing.get(proposal.confirms or "")
        if not (proposal.text or "").strip() and confirmed is None:
            return self._remove(proposal.replaces or (), cited, quoted=bool(proposal.quote))
        text = _tidied(proposal.text or "") or (confirmed.claim.text if confirmed else "")
        if not self._may_be_kept(text):
            return False
        topic = proposal.topic if proposal.topic in TOPICS else None
        grounds = self._finder.grounds(Claim(text, topic), cited, self.familiar)
        if grounds is None:
            return False
        sources = " ".join(each.sentence for each in (grounds.clause, *grounds.others))
        text = dated(text, sources, grounds.clause.message.created_at.astimezone(self._zone).date())
        if not self._may_be_kept(text):
            return False
        whole = Claim(text[0].upper() + text[1:], topic)
        if self._known_as(whole, proposal.confirms, grounds.clause):
            self._record(whole, proposal, grounds)
        else:
            for part in parts(whole):
                self._record(part, replace(proposal, confirms=None), grounds)
        return True

    def _may_be_kept(self, text: str) -> bool:
        if not any(each.isalnum() for each in text) or len(text) > LONGEST_FACT or _THE_ASSISTANT.match(text):
            return False
        return not (MASK in text or looks_secret(text) or any(secret in text for secret in self._secrets))

    def _known_as(self, claim: Claim, confirms: str | None, clause: Clause) -> str | None:
        same = next((key for key, old in self._standing.items() if repeats(claim, old.claim)), None)
        vouched = self._standing.get(confirms or "")
        return same or (confirms if vouched and may_confirm(claim, vouched.claim, clause) else None)

    def _outdated(self, claim: Claim, asked: Sequence[str] | None, clause: Clause) -> list[str]:
        def said_together(earlier: Clause | None) -> bool:
            """Two jobs in one breath are both meant, as are two that a capable model finds in one message."""
            if earlier is None or earlier.message is not clause.message:
                return False
            return earlier is clause or (asked is not None and not marks_a_change(clause))

        def is_outdated(key: str, old: _Standing) -> bool:
            if asked is not None and old.source is None:
                return key in asked and may_retire(claim, old.claim, clause)
            # A model can't name a fact that was added after it was asked, so the rules speak for it.
            return refines(claim, old.claim) or (
                not said_together(old.source) and contradicts(claim, old.claim, clause)
            )

        return [key for key, old in self._standing.items() if not old.from_customer and is_outdated(key, old)]

    def _record(self, claim: Claim, proposal: Proposal, grounds: SupportingClauses) -> None:
        clause, (evidence, *elsewhere) = grounds.clause, _evidence(grounds)
        same = self._known_as(claim, proposal.confirms, clause)
        retired = [key for key in self._outdated(claim, proposal.replaces, clause) if key != same]
        if same is None:
            same = new_id("fact")
            self._standing[same] = _Standing(claim, from_customer=False, source=clause)
            self.familiar |= claim.roots
            self.changes.append(Change(same, evidence, claim.text, claim.topic, tuple(retired)))
        else:
            self.changes.append(Change(new_id("fact"), evidence, replaces=tuple(retired), confirms=same))
        # A change has one piece of evidence, so a fact drawn from several messages is confirmed by the rest.
        self.changes += [Change(new_id("fact"), each, confirms=same) for each in elsewhere]
        for key in retired:
            del self._standing[key]

    def _remove(self, ids: Sequence[str], cited: Sequence[Clause], *, quoted: bool) -> bool:
        before = len(self.changes)
        for key in ids:
            old = self._standing.get(key)
            if old is None or old.from_customer:
                continue
            clauses = cited if quoted else self.clauses
            if clause := next((each for each in clauses if may_retire(None, old.claim, each)), None):
                self.changes.append(
                    Change(new_id("fact"), _evidence(SupportingClauses(clause))[0], replaces=(key,))
                )
                del self._standing[key]
        return len(self.changes) > before


def _tidied(text: str) -> str:
    text = _SUBJECT.sub("", " ".join(made_storable(text).split()))
    return f"{text}." if text[-1:].isalnum() and text[-1].isascii() else text


def _evidence(grounds: SupportingClauses) -> list[Evidence]:
    """Neighbouring sentences become one span; the main clause's comes first."""
    spans: list[Evidence] = []
    for clause in (grounds.clause, *grounds.others):
        start, end = (clause.message.offset + at for at in clause.span)
        for position, each in enumerate(spans):
            gap = max(start - each.span[1], each.span[0] - end)
            if each.message_id == clause.message.id and gap <= 2:
                spans[position] = replace(each, span=(min(start, each.span[0]), max(end, each.span[1])))
                break
        else:
            spans.append(Evidence(clause.message.id, (start, end), clause.message.created_at))
    return spans
