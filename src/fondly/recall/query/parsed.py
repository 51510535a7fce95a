"""A query as ranking takes it: read, encoded, and set in its conversation."""

import difflib
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from fondly.models.encoder import Floats
from fondly.recall.encoding.embeddings import Embedder, QueryEmbedding
from fondly.recall.index.columns import Rows
from fondly.recall.index.history import History
from fondly.recall.query.intent import Intent
from fondly.recall.types import Strategy
from fondly.storage.columns import to_microseconds

_NAME_WEIGHT = 0.15
_MOST_SPEAKER_TERMS = 16


@dataclass(frozen=True)
class ParsedQuery:
    text: str
    intent: Intent
    embedding: QueryEmbedding
    now: datetime
    zone: ZoneInfo
    embedder: Embedder
    mood: Floats | None = None
    """The unpleasant feelings that the person has now."""
    forced: Strategy | None = None
    hidden: Rows = field(default_factory=lambda: np.empty(0, np.intp))
    """Rows that are in the prompt already, or outside the bounds."""
    bounds: tuple[int, int] | None = None
    """The first and last microsecond that the caller allows."""

    def allows(self, moment: datetime) -> bool:
        return self.bounds is None or self.bounds[0] <= to_microseconds(moment) <= self.bounds[1]

    @property
    def microseconds(self) -> int:
        return to_microseconds(self.now)

    @property
    def today(self) -> date:
        return self.now.astimezone(self.zone).date()

    def windows(self) -> list[tuple[int, int]]:
        """The periods it names, from midnight to midnight where the person lives, in microseconds."""
        return [
            (self._midnight(each.first), self._midnight(each.last + timedelta(1)))
            for each in self.intent.periods
        ]

    def _midnight(self, day: date) -> int:
        return to_microseconds(datetime.combine(day, time(), self.zone))


def named_speakers(history: History, query: ParsedQuery) -> tuple[list[int], QueryEmbedding]:
    """The speakers that it names, even misspelt, and its embedding with their names made light as keywords."""
    known = history.speaker_terms
    named = {term: known[term] for term in query.embedding.terms if term in known}
    if len(known) <= _MOST_SPEAKER_TERMS:
        for term in query.embedding.terms.keys() - named.keys():
            alike = [name for name in known if len(name) > 4 and name[:3] == term[:3]]
            if alike and (close := difflib.get_close_matches(term, alike, 1, 0.8)):
                named[term] = known[close[0]]
    lighter = dict.fromkeys(named, _NAME_WEIGHT) | query.intent.light_terms
    terms = {term: weight * lighter.get(term, 1) for term, weight in query.embedding.terms.items()}
    return sorted(set(named.values())), replace(query.embedding, terms=terms)
