"""What every speech back end has in common."""

import importlib
from dataclasses import dataclass
from types import ModuleType

from fondly.errors import FondlyError
from fondly.models.onnx import import_runtime

HEARING_RATE = 16_000
"""Samples a second in the audio that clients send."""
SAMPLE_BYTES = 2


class SpeechUnavailable(FondlyError):
    """Something must be installed or set before speech can work."""

    code = "speech_unavailable"


class SpeechFailed(FondlyError):
    code = "speech_failed"
    retryable = True


@dataclass(frozen=True)
class Audio:
    pcm: bytes
    """16-bit little-endian mono."""
    sample_rate: int

    @property
    def samples(self) -> int:
        return len(self.pcm) // SAMPLE_BYTES

    @property
    def seconds(self) -> float:
        return self.samples / self.sample_rate


def from_voice_extra(module: str) -> ModuleType:
    import_runtime()  # Before Piper or Whisper does, with its telemetry on.
    try:
        return importlib.import_module(module)
    except ImportError:
        raise SpeechUnavailable(
            'Voice is not installed: run `pip install ".[voice]"` in Fondly\'s folder, and restart the server.'
        ) from None
