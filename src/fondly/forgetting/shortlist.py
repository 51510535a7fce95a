"""Chooses, from a history of any length, the clauses that are worth the encoder's time."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from itertools import chain, zip_longest

from fondly._base.values import Span
from fondly.conversations.types import StoredMessage
from fondly.text.clauses import clause_spans
from fondly.text.words import terms

# How many clauses are judged because they are near in meaning or in words, and how many only for being recent.
_LIKELY = 200
_RECENT = 60
_OF_ONE_MESSAGE = 30
# With this share of a target's words, each counted by its rarity, a clause is judged however many others are.
_ALWAYS = 0.5


class Shortlist:
    def __init__(self, messages: Sequence[StoredMessage], wanted: Iterable[Set[str]]) -> None:
        """`wanted` has the terms of each thing that is being forgotten."""
        self._messages = {each.id: each for each in messages}
        targets = [each for each in wanted if each]
        sought = set[str]().union(*targets)
        self._held = {each.id: sought.intersection(terms(each.unforgotten_text)) for each in messages}
        holders = Counter(chain.from_iterable(self._held.values()))
        rarity = {term: math.log(1 + len(messages) / (1 + holders[term])) + 1e-6 for term in sought}
        self._shares = [
            {term: rarity[term] / sum(map(rarity.__getitem__, each)) for term in each} for each in targets
        ]

    def choose(
        self, nearest: Sequence[str], needed: Callable[[StoredMessage], bool]
    ) -> dict[str, list[Span]]:
        """By message id. `nearest` are the ids that recall found near in meaning, best first."""
        share = {id: self.share(held) for id, held in self._held.items() if held}
        chosen = {
            id: self.clauses(each, whole=is_needed)
            for id, each in self._messages.items()
            if (is_needed := needed(each)) or share.get(id, 0) >= _ALWAYS
        }
        by_words = sorted(share, key=lambda id: -share[id])
        likely = (id for pair in zip_longest(nearest, by_words) for id in pair if id in self._messages)
        newest = sorted(self._messages, key=lambda id: self._messages[id].created_at, reverse=True)
        for ids, room in ((likely, _LIKELY), (newest, _RECENT)):
            for id in ids:
                if room > 0 and id not in chosen:
                    chosen[id] = self.clauses(self._messages[id])
                    room -= len(chosen[id])
        return chosen

    def clauses(self, message: StoredMessage, *, whole: bool = False) -> list[Span]:
        """Of a long message: its opening, its end, and the clauses that hold a wanted word or come next."""
        text = message.unforgotten_text
        spans = [span for span in clause_spans(text) if any(map(str.isalnum, text[slice(*span)]))]
        if whole or len(spans) <= _OF_ONE_MESSAGE:
            return spans
        shares = [self.share(set(terms(text[start:end]))) for start, end in spans]
        worth = [max(shares[max(place - 1, 0) : place + 1]) for place in range(len(spans))]
        ranked = sorted(range(len(spans)), key=lambda at: (-worth[at], min(at, len(spans) - at)))
        return sorted(
            spans[at] for rank, at in enumerate(ranked) if rank < _OF_ONE_MESSAGE or worth[at] >= _ALWAYS
        )

    def share(self, held: Collection[str]) -> float:
        return max(
            (sum(share for term, share in each.items() if term in held) for each in self._shares), default=0
        )
