"""A person's messages as one viewer may recall them, in memory."""

import sys
from collections.abc import Sequence, Set
from functools import lru_cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from fondly._base.audience import Audience, Viewer
from fondly.recall.emotion.families import FAMILIES
from fondly.recall.encoding.traits import ASKS, ASSISTANT, OF_SELF, ONLY_ASKS, TRAITS
from fondly.recall.index.columns import Column, Rows
from fondly.recall.index.passages import PassageIndex
from fondly.recall.store import EMOTIONS
from fondly.recall.tables import memories
from fondly.recall.types import Memory, RecallScope
from fondly.storage.columns import from_microseconds
from fondly.text.words import content_terms

FIELDS = (
    *("agent_id", "private", "message_id", "conversation_id", "name", "text", "emotions"),
    *("traits", "token_count", "terms", "vector", "tokens"),
)
_SINCE = (
    sa.select(*(memories.c[name] for name in FIELDS))
    .where(memories.c.end_user_id == sa.bindparam("person"), memories.c.encoder == sa.bindparam("tag"))
    .where(memories.c.seq > sa.bindparam("after"), memories.c.seq <= sa.bindparam("until"))
    .order_by(memories.c.seq)
)
_LOADED_AT_ONCE = 2_500
# Its ids, its emotions, and its entries in the lists and dictionaries here.
_ROW_OBJECT_BYTES = 360
_ONE_OCCASION = 3_600_000_000
_SHORT_ANSWER = 20

_parsed_emotions = lru_cache(maxsize=8192)(EMOTIONS.validate_json)


class History:
    """What the viewer may not see is never loaded, so it can't be a neighbour or tilt a score."""

    def __init__(self, viewer: Viewer, dimensions: int, epoch: int = 0) -> None:
        self.viewer = viewer
        self.epoch = epoch
        self.seq = 0
        self.withheld_agents: set[str | None] = set()
        """Agents that have memories which this viewer may not see."""
        self.index = PassageIndex(dimensions)
        self.message_ids, self.texts, self._emotions = [""], [""], [""]
        self.names: list[str | None] = [None]
        self.speaker_terms: dict[str, int] = {}
        """The words of the speakers' names, and whose each is."""
        self.traits = Column(TRAITS)
        # Scanned whole by each query, so kept apart from the records.
        self.time = Column(np.int64)
        self.marks = Column(np.uint16)
        self.speaker = Column(np.int32)
        self.message = Column(np.intp)
        """The row of the first passage of the same message."""
        self.passages = Column(np.int32)
        """How many that message has."""
        self.repeated = Column(np.bool_)
        """The speaker said it again, and the later row tells all that this one does."""
        self.copy = Column(np.int32)
        """The first row in which the speaker used the same words."""
        self.standing = Column(np.float32)
        """How likely it is to be wanted, before the query is known."""
        self.token_count = Column(np.int32)
        self.feelings = [Column(np.uint8) for _ in FAMILIES]
        self.dated_rows = Column(np.intp)
        """The rows that speak of a date."""
        self._latest_wording: dict[int, int] = {}
        self._text_bytes = 0
        self.nbytes = 0

    def _measure(self) -> int:
        columns = sum(
            each.nbytes for each in (*vars(self).values(), *self.feelings) if isinstance(each, Column)
        )
        return self.index.nbytes + columns + self._text_bytes + _ROW_OBJECT_BYTES * len(self.index)

    def catch_up(self, connection: sa.Connection, person: RecallScope, tag: int) -> None:
        while self.seq < person.memory_seq:
            until = min(person.memory_seq, self.seq + _LOADED_AT_ONCE)
            bounds = {"person": person.person_id, "tag": tag, "after": self.seq, "until": until}
            # The driver's own tuples: no column needs converting, and a first call reads thousands.
            with connection.execute(_SINCE, bounds) as result:
                self.extend(result.cursor.fetchall())
            self.seq = until

    def extend(self, rows: Sequence[Sequence[Any]]) -> None:
        """Appends rows of `FIELDS`."""
        unseen = {
            pair for pair in {(row[0], row[1]) for row in rows} if not self.viewer.sees(Audience(*pair))
        }
        if unseen:
            self.withheld_agents.update(agent_id for agent_id, _ in unseen)
            rows = [row for row in rows if (row[0], row[1]) not in unseen]
        if not rows:
            return
        _, _, message_ids, conversation_ids, names, texts, emotions, packed, counts, *code = zip(
            *rows, strict=True
        )
        traits = np.frombuffer(b"".join(packed), TRAITS)
        first = len(self.texts)
        self.index.extend(conversation_ids, *code)
        self.message_ids.extend(message_ids)
        self.texts.extend(texts)
        self._emotions.extend(emotions)
        self._text_bytes += sum(map(sys.getsizeof, texts))
        self.traits.extend(traits)
        self.time.extend(traits["time"])
        self.marks.extend(traits["marks"])
        self.token_count.extend(counts)
        for family, column in enumerate(self.feelings):
            column.extend(traits["feeling"][:, family])
        self.dated_rows.extend(first + np.flatnonzero(traits["about_first"]))
        self._note_speakers(names)
        self._note_messages(first, message_ids)
        marks = traits["marks"]
        self.standing.extend(
            0.12 * (marks & OF_SELF > 0)
            - 0.15 * (marks & ONLY_ASKS > 0)
            - 0.15 * (traits["start"] > 0)
            + 0.07 * np.log1p(self.index.new_term_count.values[first:])
        )
        self._note_repeats(first)
        self.nbytes = self._measure()

    def rows_from(self, conversation_id: str, seq: int) -> Rows:
        """The rows of a conversation's messages from this one on."""
        rows = np.flatnonzero(self.index.group.values == self.index.group_numbers.get(conversation_id, -1))
        return rows[self.traits.values["message_seq"][rows] >= seq]

    def rows_of(self, message_ids: Set[str]) -> Rows:
        held = enumerate(self.message_ids if message_ids else ())
        return np.array([row for row, message_id in held if message_id in message_ids], np.intp)

    def memories(
        self, rows: Rows, scores: Sequence[float], channels: Sequence[dict[str, float]]
    ) -> list[Memory]:
        traits = self.traits.values[rows]
        columns = (rows, traits["start"], traits["time"], traits["marks"], self.speaker.values[rows])
        return [
            Memory(
                id=f"mem_{self.message_ids[row].removeprefix('msg_')}_{start}",
                kind="message",
                content=self.texts[row],
                role="assistant" if marks & ASSISTANT else "user",
                name=self.names[speaker],
                message_id=self.message_ids[row],
                conversation_id=self.index.groups[group],
                created_at=from_microseconds(time),
                emotions=_parsed_emotions(self._emotions[row]),
                score=score,
                channels=added,
            )
            for row, start, time, marks, speaker, group, score, added in zip(
                *(column.tolist() for column in (*columns, self.index.group.values[rows])),
                scores,
                channels,
                strict=True,
            )
        ]

    def _note_messages(self, first: int, message_ids: Sequence[str]) -> None:
        # The last message of the previous batch may go on in this one.
        starts = {self.message_ids[first - 1]: int(self.message.values[first - 1])}
        self.message.extend([starts.setdefault(each, row) for row, each in enumerate(message_ids, first)])
        self.passages.extend(np.zeros(len(message_ids), np.int32))
        since = self.message.values[first]
        places = self.message.values[since:] - since
        self.passages.values[since:] = np.bincount(places)[places]

    def _note_speakers(self, names: Sequence[str | None]) -> None:
        numbers = {name: number for number, name in enumerate(self.names)}
        for name in dict.fromkeys(names):
            if name is not None and name not in numbers:
                numbers[name] = len(self.names)
                self.speaker_terms.update(dict.fromkeys(content_terms(name), len(self.names)))
                self.names.append(name)
        self.speaker.extend([numbers[name] for name in names])

    def _note_repeats(self, first: int) -> None:
        """Only the very same words repeat. A statement made on another occasion is another event."""
        marks, time, texts = self.marks.values, self.time.values, self.texts
        before = self.index.previous.values[first:]
        # A short answer means what its question makes it mean.
        asked = np.where(marks[before] & ASKS > 0, before, 0).tolist()
        speakers = (2 * self.speaker.values[first:] + (marks[first:] & ASSISTANT)).tolist()
        self.repeated.extend(np.zeros(len(before), bool))
        self.copy.extend(np.arange(first, len(texts)))
        latest, copy = self._latest_wording, self.copy.values
        for row, (text, speaker, question) in enumerate(
            zip(texts[first:], speakers, asked, strict=True), first
        ):
            context = texts[question] if len(text) < _SHORT_ANSWER else ""
            wording = hash((speaker, text.casefold().rstrip(".!。！ "), context))
            if (other := latest.setdefault(wording, row)) != row:
                copy[row] = copy[other]
                older, latest[wording] = (other, row) if time[other] <= time[row] else (row, other)
                no_event = marks[row] & (ASSISTANT | ONLY_ASKS)
                self.repeated.values[older] = no_event or abs(time[row] - time[other]) < _ONE_OCCASION
