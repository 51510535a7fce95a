"""What a turn is told of the present: the time, the last talk, and the dates that are near.

All of it goes into the prompt's last message, so that the prefix stays cached.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from fondly._base.limits import FactLimits
from fondly.conversations import visits
from fondly.conversations.types import StoredConversation
from fondly.conversations.visits import Stamp, Visit
from fondly.facts import dates
from fondly.facts.dates import Occasion
from fondly.facts.types import StoredFact
from fondly.recall.store import passages_of
from fondly.recall.types import Memory
from fondly.text.clipping import clip
from fondly.text.tokens import estimate_tokens
from fondly.text.words import content_terms

_REMARKS = 3


@dataclass(frozen=True)
class Present:
    now: datetime
    """In the person's time zone."""
    visit: Visit
    said_then: Sequence[Memory] = ()
    """The most telling of what the person said in their last talk."""
    coming: Sequence[Occasion] = ()
    to_ask_about: Sequence[Occasion] = ()

    @property
    def subject(self) -> str:
        """What a greeting would be about."""
        dated = (each.fact.text for each in (*self.to_ask_about, *self.coming))
        return " ".join([*dated, *(each.content for each in self.said_then)])


def said_in(connection: sa.Connection, last_talk: Stamp, tokens: int) -> list[Memory]:
    """From the memories, where forgotten words are gone and secrets are masked."""
    order = {each.id: place for place, each in enumerate(visits.remarks(connection, last_talk))}
    said = sorted(passages_of(connection, order), key=lambda each: order[each.message_id or ""])
    chosen: dict[int, Memory] = {}
    for place in sorted(range(len(said)), key=lambda at: (-len(set(content_terms(said[at].content))), -at))[
        :_REMARKS
    ]:
        text = said[place].content if chosen else clip(said[place].content, tokens)
        if not chosen or estimate_tokens(text) <= tokens:
            chosen[place] = said[place].model_copy(update={"content": text})
            tokens -= estimate_tokens(text)
    return [chosen[place] for place in sorted(chosen)]


def to_ask_about(
    connection: sa.Connection,
    session: StoredConversation,
    known: Sequence[StoredFact],
    now: datetime,
    limits: FactLimits,
) -> list[Occasion]:
    """What has taken place since the agent last wrote to the person. Its next reply ends that, so it is told once."""
    past = dates.just_past(known, now, limits)
    if not past:
        return []
    written = visits.last_written(connection, session, past[-1].end)
    return [each for each in past if written is None or written < _noticeable_from(each)]


def _noticeable_from(past: Occasion) -> datetime:
    """An application may tell of a plan only after its date."""
    fact = past.fact
    return max(past.end, fact.created_at) if fact.source == "customer" and not fact.yearly else past.end
