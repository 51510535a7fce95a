"""What only a socket with audio is told."""

from typing import Literal

from fondly._base.values import Record
from fondly.turns.events import Sentence


class SpokenSentence(Sentence):
    samples: int
    """How much audio follows, unless it is interrupted."""


class AudioStatus(Record):
    """Sent only when a model must be downloaded."""

    type: Literal["audio.status"] = "audio.status"
    state: Literal["downloading", "ready", "unavailable"]


class SpeechStart(Record):
    """The person is speaking, so playback should stop."""

    type: Literal["speech.start"] = "speech.start"


class SpeechEmpty(Record):
    """The audio held no words, and starts no turn."""

    type: Literal["speech.empty"] = "speech.empty"


class Transcribed(Record):
    type: Literal["transcript"] = "transcript"
    text: str
