"""The reader for small models. A fitted head picks the clauses, the model words them, and both judge what changed."""

from dataclasses import replace
from typing import NamedTuple

from fondly._base.values import Span
from fondly._base.workers import Workers, runs_on
from fondly.facts.topics import classify
from fondly.learning.reading import judging
from fondly.learning.reading.checks import FactChecker
from fondly.learning.reading.comparing import MAY_END, compare
from fondly.learning.reading.evidence import Place
from fondly.learning.reading.lasting import LASTING, lastingness
from fondly.learning.reading.meaning import share_a_word
from fondly.learning.reading.remarks import Remark, asks, find_remarks
from fondly.learning.reading.restating import Statement, can_restate, restate
from fondly.learning.types import KnownFact, Proposal
from fondly.models.chat import EmbeddedModel, Usage
from fondly.text.words import content_terms, fold

# Probabilities.
_SURELY_LASTING = 0.5
_SURELY_ENDS, _REST_ENDS = 0.7, 0.3
_MAY_REPEAT = 0.6
_MOST_COMPARED = 24
_MOST_ASKED_ABOUT = 3
_TERMS_OF_ONE_THING = 2
_TOPICS_OF_OTHERS = ("family", "partner", "pet")
_TRAILING = ",;:，、； "


class Suspects(NamedTuple):
    repeated: list[KnownFact]
    ended: list[KnownFact]
    surely_ended: list[KnownFact]
    """The likeliest one at most, since the head confuses one cat with another."""


class StepwiseReader:
    def __init__(self, workers: Workers, embedded: EmbeddedModel, checker: FactChecker) -> None:
        self._workers = workers
        self._embedded = embedded
        self._checker = checker
        self._usage = Usage()

    async def read(self) -> Usage:
        # All the wording comes first, so that its examples stay in the model's cache.
        remarks = await self._workers.run(find_remarks, self._checker.said, self._checker.standing.values())
        for remark, statements in [(each, await self._worded(each)) for each in remarks]:
            for statement in statements:
                await self._propose(statement, Place(remark.position, self._source(statement, remark)))
        return self._usage

    async def _worded(self, remark: Remark) -> list[Statement]:
        said = self._checker.said[remark.position].text[slice(*remark.span)].rstrip(_TRAILING)
        if remark.request:
            is_fiction, usage = await judging.is_fiction(self._embedded, f"{remark.request} {said}")
            self._usage += usage
            if is_fiction:
                return []
        statements = None
        if can_restate(remark.language):
            sure = remark.lastingness >= _SURELY_LASTING and not asks(said)
            statements, usage = await restate(
                self._embedded, said, remark.asked, remark.language, may_pass=not sure
            )
            self._usage += usage
        if remark.is_short_answer:
            return [each for each in statements or () if await self._workers.run(_is_lasting, each.text)]
        if statements is None:
            return [Statement(said)] if not asks(said) or remark.lastingness >= _SURELY_LASTING else []
        return statements

    def _source(self, statement: Statement, remark: Remark) -> Span:
        text = self._checker.said[remark.position].text
        own = [each for each in remark.clauses if share_a_word(statement.text, text[slice(*each)])]
        return (own[0][0], own[-1][1]) if own else remark.span

    async def _propose(self, statement: Statement, place: Place) -> None:
        message, new = self._checker.said[place.position], statement.text
        quote = message.text[slice(*place.span)]
        suspects = await self._workers.run(self._suspects, new, place.position)
        same = [old.id for old in suspects.repeated if await self._verdict(old, new) == "same"]
        ended = [
            old
            for old in suspects.ended
            if old.id not in same
            and (old in suspects.surely_ended or await self._verdict(old, new) == "changed")
        ]
        about = await self._workers.run(_about, statement)
        proposals = [Proposal(new, None, quote, [old.id for old in ended], next(iter(same), None), about)]
        for old in ended:
            if not old.from_customer and (kept := await self._remainder(old, new)):
                proposals.append(Proposal(kept, old.topic, quote, [old.id], about=old.about))
        for proposal in proposals:
            await self._workers.run(self._checker.consider, proposal, place)

    @runs_on("encoding")
    def _suspects(self, new: str, position: int) -> Suspects:
        checker, guest = self._checker, self._checker.said[position].guest
        own = [old for old in checker.standing.values() if fold(_guest_of(old)) == fold(guest or "")]
        nearest = checker.meanings.nearest_first(own, [new])[:_MOST_COMPARED]
        chances = {old: compare(checker.meanings, _statement_of(old), new) for old in nearest}
        repeated = [old for old in nearest if chances[old].repeats >= _MAY_REPEAT]
        ended = [old for old in nearest if chances[old].ends >= MAY_END and old.source != position]
        ended = sorted(ended, key=lambda old: -chances[old].ends)[:_MOST_ASKED_ABOUT]
        return Suspects(repeated[:1], ended, [old for old in ended[:1] if chances[old].ends >= _SURELY_ENDS])

    async def _verdict(self, old: KnownFact, new: str) -> str:
        if _statement_of(old) == new:
            return "same"
        verdict, usage = await judging.verdict(self._embedded, _statement_of(old), new)
        self._usage += usage
        return verdict

    async def _remainder(self, old: KnownFact, new: str) -> str | None:
        if len(content_terms(_statement_of(old))) <= _TERMS_OF_ONE_THING:
            return None
        kept, usage = await judging.remainder(self._embedded, _statement_of(old), new)
        self._usage += usage
        if kept and (await self._workers.run(compare, self._checker.meanings, kept, new)).ends >= _REST_ENDS:
            return None if await self._verdict(replace(old, text=kept), new) == "changed" else kept
        return kept


@runs_on("encoding")
def _about(statement: Statement) -> str | None:
    """The model also puts towns and things in brackets, after a note on the user."""
    if statement.about and statement.of_the_user and classify(statement.text).topic not in _TOPICS_OF_OTHERS:
        return None
    return statement.about


def _guest_of(fact: KnownFact) -> str:
    """The checks put a guest's name in front of what this reader words for them."""
    return fact.about if fact.about and fact.text.startswith(f"{fact.about}: ") else ""


def _statement_of(fact: KnownFact) -> str:
    return fact.text.removeprefix(f"{_guest_of(fact)}: ")


@runs_on("encoding")
def _is_lasting(statement: str) -> bool:
    return lastingness(statement) >= LASTING
