"""What the end of the asking conversation adds to a query: what it follows on from, and the person's mood."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from fondly._base.values import Span
from fondly.models.encoder import Floats
from fondly.recall.emotion.families import VALENCE, Locate, feeling
from fondly.recall.encoding import traits
from fondly.recall.encoding.embeddings import Embedder, QueryEmbedding, keywords, one_line
from fondly.recall.encoding.messages import recallable_passages
from fondly.recall.index.history import History
from fondly.recall.store import EMOTIONS
from fondly.recall.types import RecallScope
from fondly.storage.columns import from_microseconds
from fondly.storage.joins import LAST_MESSAGES
from fondly.storage.records import records

_TURNS = 6
_CONTEXT_CHARACTERS = 160
_CONTEXT_WEIGHT = 0.6
_MOOD_LASTS = timedelta(hours=6)
_FADING = 0.7
_UPSET = 0.45


class RecentMessage(NamedTuple):
    by_person: bool
    text: str
    feeling: Floats
    at: datetime


class _LastMessage(NamedTuple):
    role: str
    content: str
    emotions: list[object]
    created_at: datetime
    forgotten_spans: list[Span] | None


def recent_from_index(history: History, conversation_id: str) -> list[RecentMessage]:
    """Newest first."""
    rows = history.index.last_of_group(conversation_id, _TURNS)
    if not rows:
        return []
    records = history.traits.values[rows]
    return [
        RecentMessage(not marks & traits.ASSISTANT, history.texts[row], felt, from_microseconds(time))
        for row, marks, felt, time in zip(
            rows,
            records["marks"].tolist(),
            records["feeling"] / np.float32(255),
            records["time"].tolist(),
            strict=True,
        )
    ]


def recent_from_transcript(
    connection: sa.Connection, scope: RecallScope, locate: Locate
) -> list[RecentMessage]:
    """The same for a conversation that makes no memories."""
    bounds = {"id": scope.conversation_id, "after": scope.forgotten_seq}
    return [
        RecentMessage(
            row.role == "user",
            passages[-1][1],
            feeling(EMOTIONS.validate_python(row.emotions), locate),
            row.created_at,
        )
        for row in records(_LastMessage, connection.execute(LAST_MESSAGES.limit(_TURNS), bounds))
        if (passages := recallable_passages(row.content, row.forgotten_spans or ()))
    ]


def trajectory_mood(turns: Sequence[RecentMessage], now: datetime) -> Floats | None:
    """The person's feelings over their last few messages, the latest counting most."""
    own = [turn.feeling for turn in turns if turn.by_person and abs(now - turn.at) < _MOOD_LASTS]
    if not own or own[0] @ VALENCE > 0.2:
        return None
    return upset(np.sum([felt * _FADING**age for age, felt in enumerate(own)], axis=0))


def upset(felt: Floats) -> Floats | None:
    """The unpleasant part of a feeling, if that is strong and prevails."""
    unpleasant: Floats = felt * (VALENCE < -0.3)
    return unpleasant if unpleasant.max() >= _UPSET and felt @ VALENCE < 0 else None


def with_context(embedder: Embedder, query: str, turns: Sequence[RecentMessage]) -> QueryEmbedding | None:
    """Encodes a follow-up together with the turns before it, whose words count for less than its own."""
    asked = one_line(query)
    earlier = [turn for turn in turns if one_line(turn.text) != asked]
    own = [turn.text for turn in earlier if turn.by_person and keywords(turn.text)]
    said = own[:1] if own and len(keywords(own[0])) > 1 else own[:2]
    if earlier and not earlier[0].by_person:
        said.insert(0, earlier[0].text)
    if not said:
        return None
    context = " ".join(text[-_CONTEXT_CHARACTERS:] for text in reversed(said))
    code = embedder.query(f"{context} {query}")
    weights = dict.fromkeys(code.terms, _CONTEXT_WEIGHT / 2)
    weights |= dict.fromkeys(weights.keys() & set(keywords(" ".join(own[:2]))), _CONTEXT_WEIGHT)
    return replace(code, terms=weights | dict.fromkeys(keywords(query), 1.0))
