"""The speech back ends of one engine."""

import asyncio
import logging
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

from fondly._base.workers import Pool, Workers, runs_on
from fondly.models.speech import piper, whisper
from fondly.models.speech.types import Audio, SpeechFailed, SpeechUnavailable
from fondly.settings import Settings
from fondly.voice.detection import Detector
from fondly.voice.loading import Loaded

if TYPE_CHECKING:
    from fondly.models.speech.endpoint import SpeechEndpoint

R = TypeVar("R")
log = logging.getLogger(__name__)

_LOADED_VOICES = 8
_ENDPOINT_VOICE = "alloy"


class Speech:
    """Nothing is loaded until it is needed. A `voice` is an agent's setting, and None is the default."""

    def __init__(self, settings: Settings, workers: Workers) -> None:
        self._workers = workers
        self._settings = settings
        self._limits = settings.limits.agents.voice
        self._speaks_by, _, self._speaking_model = settings.synthesizer.partition(":")
        self._hears_by, _, hearing_model = settings.recognizer.partition(":")
        self._hearing_model = hearing_model or whisper.DEFAULT_MODEL
        self._voices = Loaded(partial(piper.Piper, cache_dir=settings.cache_dir), _LOADED_VOICES)
        self._whispers = Loaded(partial(whisper.Whisper, cache_dir=settings.cache_dir))
        self._endpoints = Loaded(lambda _: _open_endpoint(settings))

    def must_download(self, voice: str | None, *, speak: bool, listen: bool) -> bool:
        cache_dir, folders = self._settings.cache_dir, []
        if (
            speak
            and self._speaks_by == "local"
            and find_spec("piper")
            and piper.language_of(self._voice(voice))
        ):
            folders.append(piper.voice_folder(self._voice(voice), cache_dir))
        if listen and self._hears_by == "local" and find_spec("faster_whisper"):
            folders.append(whisper.model_folder(self._hearing_model, cache_dir))
        return not all(folder.is_dir() for folder in folders)

    async def prepare_to_speak(self, voice: str | None) -> None:
        if self._speaks_by == "none":
            raise SpeechUnavailable("This server doesn't speak: FONDLY_SYNTHESIZER is `none`.")
        await (self._voices.get(self._voice(voice)) if self._speaks_by == "local" else self._endpoints.get())

    async def prepare_to_listen(self) -> None:
        if self._hears_by == "none":
            raise SpeechUnavailable("This server doesn't listen: FONDLY_RECOGNIZER is `none`.")
        await (
            self._whispers.get(self._hearing_model) if self._hears_by == "local" else self._endpoints.get()
        )

    async def synthesize(self, text: str, voice: str | None = None) -> Audio:
        try:
            await asyncio.wait_for(self.prepare_to_speak(voice), self._limits.speech_timeout_seconds)
        except TimeoutError:
            raise SpeechFailed("The voice is still being downloaded, so this reply isn't spoken.") from None
        if self._speaks_by == "local":
            speaker = await self._voices.get(self._voice(voice))
            return await self._run("synthesis", partial(speaker.synthesize, text))
        return await (await self._endpoints.get()).synthesize(self._speaking_model, self._voice(voice), text)

    async def recognize(self, pcm: bytes, voice: str | None = None) -> str:
        """Empty when there were no words. An agent expects to hear the language that it speaks."""
        await self.prepare_to_listen()
        language = self._settings.speech_language or piper.language_of(self._voice(voice))
        language = None if language == "auto" else language
        if self._hears_by == "local":
            listener = await self._whispers.get(self._hearing_model)
            text = await self._run("recognition", partial(listener.recognize, pcm, language))
        else:
            text = await (await self._endpoints.get()).recognize(self._hearing_model, pcm, language)
        return text.strip() if any(character.isalnum() for character in text) else ""

    async def new_detector(self, *, hands_free: bool) -> Detector:
        return await self._workers.run(
            runs_on("detection")(partial(Detector, self._limits, hands_free=hands_free))
        )

    async def detect(self, detector: Detector, pcm: bytes) -> list[bytes | None]:
        return await self._run("detection", partial(detector.feed, pcm))

    async def aclose(self) -> None:
        for endpoint in self._endpoints.ready():
            await endpoint.aclose()

    async def _run(self, kind: Pool, work: partial[R]) -> R:
        try:
            return await self._workers.run(runs_on(kind)(work))
        except Exception as error:
            # The error's own words may quote what was said.
            problem = f"Speech {kind} failed ({type(error).__name__})."
            log.error(problem)
            raise SpeechFailed(problem) from None

    def _voice(self, voice: str | None) -> str:
        usual = _ENDPOINT_VOICE if self._speaks_by == "openai" else piper.DEFAULT_VOICE
        return voice or self._settings.speech_voice or usual


def _open_endpoint(settings: Settings) -> "SpeechEndpoint":
    from fondly.models.speech.endpoint import SpeechEndpoint

    return SpeechEndpoint(settings)
