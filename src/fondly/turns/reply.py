"""A reply as it is being written: what has been delivered, and what else the turn has produced."""

import asyncio
from collections.abc import Callable
from typing import Any

from fondly.conversations.types import KnowledgeLookup, Source, ToolCall
from fondly.models.chat import Usage
from fondly.relations.types import RelationChange
from fondly.text import sentences
from fondly.turns import events
from fondly.turns.mood import MoodFilter

Emit = Callable[[events.TurnEvent], None]


class Reply:
    def __init__(self, emit: Emit, *, reports_mood: bool = False) -> None:
        self.text = ""
        self.sentence_ends: list[int] = []
        self.complete = False
        self.interrupted = False
        self.truncated = False
        self.mood: events.Mood | None = None
        self.relation_change: RelationChange | None = None
        self.usage = Usage()
        self.tool_calls: list[ToolCall] = []
        self.lookups: list[KnowledgeLookup] = []
        self.sources: list[Source] = []
        self.recall: dict[str, Any] | None = None
        self.emit = emit
        self._reports_mood = reports_mood
        self._tags = MoodFilter(expected=reports_mood)
        self._splitter = sentences.SentenceSplitter()
        # Delivered only once words follow it, so that the reply has no space at either end.
        self._space = ""
        self._pause: asyncio.TimerHandle | None = None

    def write(self, delta: str) -> None:
        """Takes the model's own text, tags and all."""
        shown = self._tags.feed(delta)
        if self._tags.mood:
            self.feel(self._tags.mood)
        self._deliver(shown)

    def feel(self, mood: events.Mood) -> None:
        if self._reports_mood and self.mood is None:
            self.mood = mood
            self.emit(mood)

    def end_passage(self) -> None:
        """The model has stopped, for good or to call a tool."""
        self._deliver(self._tags.flush())
        self._announce_rest()
        self._space = self._space or " "

    def recite(self, text: str) -> None:
        """Delivers text that is already settled, to the letter."""
        self.text = text
        self.emit(events.TextDelta(text=text))
        self._announce(self._splitter.feed(text) + self._splitter.flush())

    def stop(self) -> None:
        if self._pause:
            self._pause.cancel()

    def cut(self, heard_sentences: int | None) -> None:
        """Keeps what was heard or, where the client didn't say, what was delivered."""
        delivered = self.text
        if heard_sentences is not None:
            self.text, self.sentence_ends = heard_part(self.text, self.sentence_ends, heard_sentences)
        self.interrupted = not self.complete or self.text != delivered

    def details(self, turn_seq: int) -> dict[str, Any]:
        """What is stored beside the text."""
        details = {
            "turn_seq": turn_seq,
            "usage": self.usage.model_dump(),
            "sentence_ends": self.sentence_ends,
            "interrupted": self.interrupted,
            "truncated": self.truncated,
            "mood": self.mood and self.mood.mood,
            "tool_calls": [call.model_dump(mode="json") for call in self.tool_calls],
            "knowledge": self.lookups and {"lookups": [lookup.model_dump() for lookup in self.lookups]},
            "sources": [source.model_dump() for source in self.sources],
            "recall": self.recall,
        }
        intensity = self.mood.intensity if self.mood else None
        return {name: value for name, value in details.items() if value} | {"mood_intensity": intensity}

    def _deliver(self, shown: str) -> None:
        if not shown:
            return
        self.stop()
        if words := shown.rstrip():
            delta = self._space + words if self.text else words.lstrip()
            self._space = ""
            self.text += delta
            self.emit(events.TextDelta(text=delta))
            self._announce(self._splitter.feed(delta))
        self._space += shown[len(words) :]
        if (seconds := self._splitter.patience(spaced=bool(self._space))) is not None:
            self._pause = asyncio.get_running_loop().call_later(seconds, self._announce_rest)

    def _announce_rest(self) -> None:
        self.stop()
        self._announce(self._splitter.flush())

    def _announce(self, found: list[sentences.SentenceSpan]) -> None:
        for sentence in found:
            self.emit(events.Sentence(index=len(self.sentence_ends), text=sentence.text))
            self.sentence_ends.append(sentence.end)


def heard_part(text: str, sentence_ends: list[int], heard_sentences: int) -> tuple[str, list[int]]:
    heard = sentence_ends[:heard_sentences]
    return text[: heard[-1]] if heard else "", heard
