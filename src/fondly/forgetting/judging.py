"""Judges which clauses give something away: each by itself first, and then in the light of those around it."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from fondly._base.values import Span
from fondly.forgetting.heads import Head, Signals, chance, load_heads
from fondly.forgetting.meaning import Meaning, Read, likeness
from fondly.text.words import content_terms

Kind = Literal["fact", "subject", "name"]

# A clause that is kept undoes the forgetting, so one goes at less than even odds.
GOES = 0.35
_RIVALS = 16
# The cosine that unrelated facts reach, so that having none counts for nothing.
_UNRELATED = 0.25
_LIKELIEST = 8
_ATTENTION = 8


@dataclass(frozen=True)
class Said:
    """A message, with those of its clauses that are to be judged."""

    id: str
    text: str
    clauses: Sequence[Span]
    by_agent: bool = False
    follows: str | None = None
    """The id of the message before it."""

    def clause(self, span: Span) -> str:
        return self.text[span[0] : span[1]]


Sure = Callable[["Judge", Said, Span], bool]


@dataclass
class Judge:
    target: Meaning
    """A fact, a name or a subject."""
    rivals: Sequence[Meaning]
    """Facts that stay. What is more like one of them, such as a sister's job, is no sign of the target."""
    read: Read
    kind: Kind = "fact"
    heads: dict[str, Head] = field(default_factory=load_heads)
    _signals: dict[tuple[str, bool], Signals] = field(default_factory=dict)

    @property
    def telling(self) -> frozenset[str]:
        """The target's terms that no rival has."""
        return self.target.terms.difference(*(each.terms for each in self.rivals)) or self.target.terms

    @cached_property
    def _names(self) -> set[str]:
        return self.target.names.union(*(each.names for each in self.rivals))

    def meaning(self, text: str) -> Meaning:
        """The encoder knows Leipzig but not "leipzig", so a name gets the capital that it has in the facts."""

        def recased(word: re.Match[str]) -> str:
            is_name = word[0].islower() and not self._names.isdisjoint(content_terms(word[0]))
            return word[0].capitalize() if is_name else word[0]

        return self.read(re.sub(r"\w+", recased, text))

    def signals(self, text: str, by_agent: bool = False) -> Signals:
        if (text, by_agent) not in self._signals:
            self._signals[text, by_agent] = self._measure(self.meaning(text), by_agent)
        return self._signals[text, by_agent]

    def alone(self, text: str, by_agent: bool = False) -> float:
        """The chance that a clause gives the target away."""
        return chance(self.heads[f"{self.kind} alone"], self.signals(text, by_agent))

    def in_context(self, messages: Sequence[Said], sure: Sure) -> Iterator[tuple[Said, Span, float]]:
        """The same for each clause of each message. Those that are `sure` to go vouch for their neighbours."""
        head = self.heads[f"{self.kind} in context"]
        for said, span, signals in self.context_signals(messages, sure):
            yield said, span, 1.0 if sure(self, said, span) else chance(head, signals)

    def context_signals(self, messages: Sequence[Said], sure: Sure) -> Iterator[tuple[Said, Span, Signals]]:
        judged = {
            said.id: [
                _Judged(
                    self.meaning(text := said.clause(span)),
                    self.signals(text, said.by_agent),
                    1.0 if sure(self, said, span) else self.alone(text, said.by_agent),
                )
                for span in said.clauses
            ]
            for said in messages
        }
        every = (each for row in judged.values() for each in row)
        likeliest = sorted(every, key=lambda each: -each.chance)[:_LIKELIEST]
        follows = {said.id: said.follows or "" for said in messages}
        for said in messages:
            previous = judged.get(follows[said.id], [])
            earlier = judged.get(follows.get(follows[said.id], ""), [])
            for place, span in enumerate(said.clauses):
                yield said, span, _in_context(judged[said.id], place, previous, earlier, likeliest)

    def _measure(self, clause: Meaning, by_agent: bool) -> Signals:
        own = likeness(clause, self.target)
        others = [likeness(clause, each) for each in self.rivals]
        beaten = {
            name: max([0, *(each[name] - max(own[name], _UNRELATED) for each in others)]) for name in own
        }
        telling = self.telling
        probes, asked = clause.probes, self.target.probes
        someone = probes["someone"] * (
            1 - float((self.target.tokens @ clause.someone).max()) ** 2 * asked["someone"]
        )
        particulars = self.target.names.union(filter(str.isdigit, self.target.terms))
        least = float((clause.keywords @ self.target.keywords.T).max(0).min())
        return {
            **own,
            **{f"beaten_{name}": value for name, value in beaten.items()},
            "rivalled": max([_UNRELATED, *(each["cosine"] for each in others)]),
            "telling_name": not clause.terms.isdisjoint(telling & self.target.names),
            "name_alone": bool(self.target.names & clause.terms) and not particulars <= clause.terms,
            "least_covers": least,
            "same_topic": (same_topic := float(clause.topics @ self.target.topics)),
            "topic_unrivalled": max(
                same_topic - max((float(clause.topics @ each.topics) for each in self.rivals), default=0), 0
            ),
            # As one allergy is to another.
            "half_said": own["covers"] * (own["covers"] - least),
            "half_worded": (0 < own["terms"] < 1) * (1 - least),
            "telling": len(clause.terms & telling) / max(len(telling), 1),
            **{name: probes[name] for name in ("first", "second", "third")},
            "someone_else": someone,
            "someone_opens": max(probes["opens_with_someone"] - asked["someone"], 0),
            "someone_alike": someone * own["cosine"],
            "someone_surplus": max(probes["someone"] - asked["someone"], 0) * own["cosine"],
            "first_alike": probes["first"] * own["cosine"] * (1 - by_agent),
            "second_alike": probes["second"] * own["cosine"] * by_agent,
            "third_alike": probes["third"] * own["cosine"],
            "by_agent": by_agent,
            "length": math.log(min(len(clause.tokens), 12)),
        }


def judges_of(targets: Sequence[str], staying: Sequence[str], read: Read, kind: Kind = "fact") -> list[Judge]:
    """Of many facts that stay, the rivals are those that share most words, and then the first."""
    terms = {each: set(content_terms(each)) for each in staying}
    judges = []
    for target in map(read, targets):
        closest = sorted((-len(terms[each] & target.terms), at) for at, each in enumerate(staying))[:_RIVALS]
        judges.append(Judge(target, [read(staying[at]) for _, at in closest], read, kind))
    return judges


@dataclass(frozen=True, eq=False)
class _Judged:
    meaning: Meaning
    signals: Signals
    chance: float

    def cosine(self, other: "_Judged") -> float:
        return float(self.meaning.vector @ other.meaning.vector)


def _in_context(
    message: Sequence[_Judged],
    place: int,
    previous: Sequence[_Judged],
    earlier: Sequence[_Judged],
    likeliest: Sequence[_Judged],
) -> Signals:
    """`previous` is the message before, and `earlier` the one before that."""
    clause = message[place]
    by_agent, third = clause.signals["by_agent"], clause.meaning.probes["third"]
    answers = 0.0
    if previous:
        # A reply takes up the clause that it is most like.
        attention = np.exp([_ATTENTION * clause.cosine(each) for each in previous])
        answers = float(attention @ [each.chance for each in previous] / attention.sum())
    before = message[place - 1] if place else None
    beside = [message[at] for at in (place - 1, place + 1) if 0 <= at < len(message)]
    lately = max((each.chance for each in (message[max(place - 2, 0) : place] or previous)), default=0)
    return clause.signals | {
        "answers": answers * by_agent,
        "goes_on": answers * (1 - by_agent) * previous[0].signals["by_agent"] if previous else 0,
        "refers_back": lately * third,
        "last_spoken_of": _last_spoken_of([*earlier, *previous, *message[:place]])
        * third
        * (1 - clause.meaning.probes["someone"]),
        "same_place": _same_place(message, place, previous) * by_agent,
        "like_neighbour": max((each.chance * max(clause.cosine(each), 0) for each in beside), default=0),
        "like_likeliest": max(
            (each.chance * clause.cosine(each) for each in likeliest if each is not clause), default=0
        ),
        "after_someone_else": before.signals["someone_else"] if before else 0,
    }


def _last_spoken_of(clauses: Sequence[_Judged]) -> float:
    """The chance that "he" or "she" would now mean the target. Talk of someone else takes the word over."""
    held = 0.0
    for each in clauses:
        held = max(each.chance, held * (1 - each.meaning.probes["someone"] ** 2))
    return held


def _same_place(message: Sequence[_Judged], place: int, previous: Sequence[_Judged]) -> float:
    """A reply tends to take things up in the order in which they were said."""
    return previous[place * len(previous) // len(message)].chance if previous else 0
