"""A relation's tier, and the words in which the model is told of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import computed_field

from fondly._base.values import Record, Text
from fondly.storage.paging import Paging

Tier = Literal["Despised", "Disliked", "Acquaintances", "Friends", "Good Friends"]

LARGEST_MOVE = 0.5
NOTE_CHARACTERS = 200

_TIER_WORDS: dict[Tier, str] = {
    "Despised": "You despise them.",
    "Disliked": "You dislike them.",
    "Acquaintances": "You are acquaintances.",
    "Friends": "You are friends.",
    "Good Friends": "You are good friends.",
}
# Each axis, from its lowest band to its highest. The middle band says nothing.
_WARMTH_WORDS = (
    "You feel hostile to them.",
    "You feel cool towards them.",
    "",
    "You feel warm towards them.",
    "You are very fond of them.",
)
_TRUST_WORDS = (
    "You deeply distrust them.",
    "You are wary of them.",
    "",
    "You tend to trust them.",
    "You trust them deeply.",
)
_DISCLOSURE_WORDS = (
    "You have shut them out.",
    "You have been guarded about yourself.",
    "",
    "You have told them a little about yourself.",
    "You have opened up to them.",
)
_MEETINGS = ((20, "a great many times"), (8, "many times"), (4, "several times"), (2, "a few times"))


def _band(value: float) -> int:
    return sum((value > -0.6, value > -0.2, value >= 0.2, value >= 0.6))


class Relation(Record):
    agent_id: str
    agent_name: str | None
    end_user_id: str
    warmth: float = 0
    """From -1 to 1. Every relation starts at 0."""
    trust: float = 0
    disclosure: float = 0
    """How much the agent has told them about itself. It has no bearing on the tier."""
    note: str | None = None
    """The agent's own line about them."""
    recorded: int = 0
    """How many changes the agent has recorded."""
    turns: int = 0
    conversations: int = 0
    first_met_at: datetime | None = None
    last_seen_at: datetime | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def tier(self) -> Tier:
        """Warmth and trust give the direction, and familiarity caps how far up it goes."""
        affection = round((self.warmth + self.trust) / 2, 6)
        if affection <= -0.2:
            return "Despised" if affection <= -0.6 else "Disliked"
        if affection < 0.25 or self.conversations < 2:
            return "Acquaintances"
        if affection < 0.6 or self.conversations < 5 or self.turns < 30:
            return "Friends"
        return "Good Friends"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        """What the model is told. Empty while there is nothing to say."""
        often = next((words for least, words in _MEETINGS if self.conversations >= least), None)
        parts = [
            f"You have talked with them {often}." if often else "",
            _WARMTH_WORDS[_band(self.warmth)],
            _TRUST_WORDS[_band(self.trust)],
            _DISCLOSURE_WORDS[_band(self.disclosure)],
        ]
        if not any(parts) and not self.note:
            return ""
        return " ".join([_TIER_WORDS[self.tier], *filter(None, parts)])


@dataclass(frozen=True)
class RelationChange:
    """What the agent asked for. The store clamps it."""

    warmth: float = 0
    trust: float = 0
    disclosure: float = 0
    note: str | None = None


class RelationMove(Record):
    """What one turn really did to a relation, which its reply keeps so that it can be taken back."""

    warmth: float = 0
    trust: float = 0
    disclosure: float = 0
    noted: bool = False


EarlierNotes = Sequence[tuple[str, str | None]]


class RelationSearch(Paging):
    agent_id: Text | None = None
    """Keeps only this agent's relation."""


class StoredRelation(NamedTuple):
    """A row of `relations`."""

    end_user_id: str
    agent_id: str
    warmth: float
    trust: float
    disclosure: float
    note: str | None
    recorded: int
    turns: int
    conversations: int
    first_met_at: datetime
    last_seen_at: datetime
    earlier_notes: EarlierNotes | None = None
