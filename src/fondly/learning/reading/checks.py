"""The checks that every proposed fact passes. They hold in any language, and past them a model's judgement stands."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

from fondly._base.ids import new_id
from fondly._base.values import made_storable
from fondly._base.workers import runs_on
from fondly.facts.topics import TOPICS, classify
from fondly.facts.types import LONGEST_ABOUT, LONGEST_FACT
from fondly.learning.reading.comparing import MAY_END, compare
from fondly.learning.reading.dating import dated
from fondly.learning.reading.evidence import EvidenceFinder, Place
from fondly.learning.reading.lasting import LASTING, lastingness
from fondly.learning.reading.meaning import Meanings, share_a_word
from fondly.learning.reading.own_words import question_before, secret_spans
from fondly.learning.types import Change, Evidence, KnownFact, Proposal, Reason, Refusal, TranscriptMessage
from fondly.text.clauses import clause_spans
from fondly.text.passages import overlaps
from fondly.text.patterns import in_any_language
from fondly.text.secrets import MASK, looks_secret

_THE_USER, _AND = (in_any_language(name, after=" ") for name in ("the_user", "clause_openers"))
_SUBJECT = re.compile(rf"^(?:[-*•] +)?(?:{_THE_USER}(?=\w)(?!{_AND}))?", re.IGNORECASE)
_ONLY_A_QUESTION_MARK = re.compile(r"[^\w.!。\n]*[?？؟]")
_CLOSING_MARKS = re.compile(r"[.!。！]*")
# Cosines. Each is under what right proposals reach, since it is there to stop a slip and not to overrule.
_SUPPORTED = _RELATED = 0.15
_MAY_STATE = LASTING / 2  # A probability, low for the same reason.


class Refused(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


@runs_on("encoding")
class FactChecker:
    """Turns proposals into changes, in order, each checked against the facts as the earlier ones left them."""

    def __init__(self, said: Sequence[TranscriptMessage], known: Sequence[KnownFact], timezone: str) -> None:
        self.said = said
        self.standing = {each.id: each for each in known}
        self._ended: dict[str, KnownFact] = {}
        self.changes: list[Change] = []
        self.refusals: list[Refusal] = []
        self.meanings = Meanings()
        self._zone = ZoneInfo(timezone)
        self._finder = EvidenceFinder(said, self.meanings)
        self._secrets = {
            each.text[start:end]
            for position, each in enumerate(said)
            for start, end in secret_spans(said, position)
        }

    @runs_on("encoding")
    def consider_all(self, proposals: Sequence[Proposal]) -> None:
        """In the order in which they were said, however a model lists them."""
        placed = [(each, self._place_of(each)) for each in proposals]
        for proposal, place in sorted(placed, key=lambda each: each[1] or (len(self.said),)):
            self.consider(proposal, place)

    @runs_on("encoding")
    def consider(self, proposal: Proposal, place: Place | None) -> None:
        """Records what survives of a proposal, and why the rest didn't."""
        try:
            if self._holds_a_secret(f"{proposal.text or ''}\n{proposal.about or ''}"):
                raise Refused("secret")
            if place is None:
                raise Refused("not_said")
            self._check_source(place)
            self._record(proposal, place)
        except Refused as refused:
            self._refuse(proposal, place, refused.reason)

    def _check_source(self, place: Place) -> None:
        message = self.said[place.position]
        if not message.is_news:
            raise Refused("already_read" if message.role == "user" else "other_speaker")
        if self._finder.is_passed_on(place):
            raise Refused("passed_on")
        if (
            _ONLY_A_QUESTION_MARK.match(message.text, place.span[1])
            or message.text[place.span[1] - 1] in "?？؟"
        ):
            # "What should I get for my daughter Mia?" states something all the same.
            clauses = [
                message.text[slice(*each)]
                for each in clause_spans(message.text)
                if overlaps(each, [place.span])
            ]
            if max(map(lastingness, clauses), default=0) < _MAY_STATE:
                raise Refused("question")

    def _record(self, proposal: Proposal, place: Place) -> None:
        message, text = self.said[place.position], tidied(proposal.text or "")
        quote = message.text[slice(*place.span)]
        # What is left of a fact names it too, after the news has ended it.
        named = self._named(proposal.replaces, self._ended.values())
        outdated = [old for old in named if self._bears_on(old, message, text, quote)]
        confirmed = next(iter(self._named([proposal.confirms])), None)
        if confirmed in named or (confirmed and not self._bears_on(confirmed, message, text, quote)):
            confirmed = None
        if not text and any(old.from_customer for old in outdated):
            # Such a fact stays, so the person's newer word needs a fact of its own.
            return self.consider(replace(proposal, text=quote), place)
        end = _CLOSING_MARKS.match(message.text, place.span[1])
        span = (message.offset + place.span[0], message.offset + (end.end() if end else place.span[1]))
        change = Change(
            new_id("fact"),
            Evidence(message.id, span, message.created_at),
            replaces=tuple(old.id for old in outdated),
            confirms=confirmed.id if confirmed else None,
        )
        if text:
            self._check_statement(text, place, outdated)
        if text and not confirmed:
            change = self._with_statement(change, text, proposal, place)
        if len(outdated) < len(named) or not (text or confirmed or outdated):
            self._refuse(proposal, place, "unrelated")
        if text or confirmed or outdated:
            self.changes.append(change)
        for old in outdated:
            if not old.from_customer:
                self._ended[old.id] = self.standing.pop(old.id, old)
        return None

    def _check_statement(self, text: str, place: Place, outdated: Sequence[KnownFact]) -> None:
        if len(text) > LONGEST_FACT:
            raise Refused("too_long")
        message = self.said[place.position]
        sources = [
            message.text,
            message.text[slice(*place.span)],
            question_before(self.said, place.position) or "",
        ]
        # What is left of a fact that partly changed comes from that fact.
        sources += [old.text for old in outdated]
        if not any(share_a_word(text, each) for each in sources) and not any(
            self.meanings.nearness(text, each) >= _SUPPORTED for each in sources if each
        ):
            raise Refused("not_said")

    def _with_statement(self, change: Change, text: str, proposal: Proposal, place: Place) -> Change:
        message, filing = self.said[place.position], classify(text)
        topic = proposal.topic if proposal.topic in TOPICS else filing.topic
        about = _as_about(message.guest or proposal.about)
        if message.guest and about and not share_a_word(about, text):
            text = f"{about}: {text}"
        said_at = message.created_at.astimezone(self._zone)
        text, occurs_at = dated(text, message.text[slice(*place.span)], said_at, proposal.date, topic)
        if len(text) > LONGEST_FACT:
            raise Refused("too_long")
        self.standing[change.id] = KnownFact(change.id, text, topic, False, about, place.position)
        change = replace(change, text=text, topic=topic, about=about, occurs_at=occurs_at)
        return replace(change, weighty=filing.weighty, yearly=filing.yearly)

    def _named(self, references: Sequence[str | None], ended: Iterable[KnownFact] = ()) -> list[KnownFact]:
        """A model names a known fact by its id, and one that it has just proposed by its text."""
        texts = {tidied(each) for each in references if each}
        return [old for old in (*self.standing.values(), *ended) if old.id in references or old.text in texts]

    def _place_of(self, proposal: Proposal) -> Place | None:
        named = " ".join(old.text for old in self._named([proposal.confirms, *proposal.replaces]))
        # The words nearest to a fact that is only named are those that it was first learnt from.
        return self._finder.find(proposal.quote or "", proposal.text or named, only_own=not proposal.text)

    def _bears_on(self, old: KnownFact, message: TranscriptMessage, *words: str) -> bool:
        if message.guest and old.about != _as_about(message.guest):
            return False
        return any(self._is_related(old, each) for each in words if each)

    def _is_related(self, old: KnownFact, words: str) -> bool:
        """Two towns' names can make "Moved to Porto" seem far from "Lives in Leeds", so nearness isn't all."""
        return (
            share_a_word(old.text, words)
            or self.meanings.nearness(old.text, words) >= _RELATED
            or (old.topic not in (None, "other") and classify(words).topic == old.topic)
            or compare(self.meanings, old.text, words).ends >= MAY_END
        )

    def _holds_a_secret(self, text: str) -> bool:
        return MASK in text or looks_secret(text) or any(secret in text for secret in self._secrets)

    def _refuse(self, proposal: Proposal, place: Place | None, reason: Reason) -> None:
        message = self.said[place.position] if place else next(each for each in self.said if each.is_news)
        # The words of a fact that is refused as a secret may hold it in a form that masking misses.
        text, quote = (
            None if not each or reason == "secret" or self._holds_a_secret(each) else each
            for each in (proposal.text, proposal.quote)
        )
        self.refusals.append(Refusal(message.id, text, quote, reason))


def _as_about(name: str | None) -> str | None:
    return " ".join(made_storable(name or "").split())[:LONGEST_ABOUT] or None


def tidied(text: str) -> str:
    text = _SUBJECT.sub("", " ".join(made_storable(text).split()))
    if not any(each.isalnum() for each in text):
        return ""
    text = text[0].upper() + text[1:]
    return f"{text}." if text[-1].isalnum() and text[-1].isascii() else text
