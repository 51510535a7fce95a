"""Synthesis and recognition by any server with OpenAI's audio routes."""

import asyncio
import io
import json
import os
import wave
from typing import Any

import httpx2

from fondly._base.values import made_storable
from fondly.models.speech.types import HEARING_RATE, SAMPLE_BYTES, Audio, SpeechFailed, SpeechUnavailable
from fondly.settings import Settings

_VENDOR_URL = "https://api.openai.com/v1"
_LARGEST_ANSWER_BYTES = 16 * 1024 * 1024
_RETRY_PAUSE_SECONDS = 0.25


class SpeechEndpoint:
    def __init__(self, settings: Settings) -> None:
        """Blocks while it reads the certificate store. Nothing is sent."""
        url = httpx2.URL(str(settings.speech_base_url or _VENDOR_URL))
        key = settings.speech_api_key.get_secret_value() if settings.speech_api_key else ""
        if url.host == httpx2.URL(_VENDOR_URL).host:
            key = key or os.environ.get("OPENAI_API_KEY", "")
            if not key:
                raise SpeechUnavailable(
                    "OpenAI's speech needs a key: set FONDLY_SPEECH_API_KEY or OPENAI_API_KEY."
                )
        key = key.strip()
        if not (key.isascii() and key.isprintable()):
            raise SpeechUnavailable("The speech key holds a character that no key has: copy it again.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._client = httpx2.AsyncClient(base_url=url, headers=headers, timeout=None)
        self._seconds = settings.limits.agents.voice.speech_timeout_seconds

    async def synthesize(self, model: str, voice: str, text: str) -> Audio:
        # Unlike raw PCM, a WAV file states its sample rate, which differs between servers.
        answer = await self._post(
            "audio/speech", json={"model": model, "voice": voice, "input": text, "response_format": "wav"}
        )
        try:
            with wave.open(io.BytesIO(answer)) as file:
                if (file.getnchannels(), file.getsampwidth()) == (1, SAMPLE_BYTES) and file.getframerate():
                    # A streamed file's header can't know its length, so the length is that of the answer.
                    pcm = file.readframes(len(answer))
                    return Audio(pcm[: len(pcm) - len(pcm) % SAMPLE_BYTES], file.getframerate())
        except (wave.Error, EOFError):
            pass
        raise SpeechFailed("The speech endpoint's answer is not a 16-bit mono WAV file.", retryable=False)

    async def recognize(self, model: str, pcm: bytes, language: str | None) -> str:
        recording = io.BytesIO()
        with wave.open(recording, "wb") as file:
            file.setparams((1, SAMPLE_BYTES, HEARING_RATE, 0, "NONE", ""))
            file.writeframes(pcm)
        answer = await self._post(
            "audio/transcriptions",
            data={"model": model, "response_format": "json"} | ({"language": language} if language else {}),
            files={"file": ("speech.wav", recording.getvalue(), "audio/wav")},
        )
        try:
            return made_storable(json.loads(answer)["text"])
        except (ValueError, KeyError, TypeError, AttributeError):
            raise SpeechFailed("The speech endpoint's answer holds no text.", retryable=False) from None

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _post(self, path: str, **body: Any) -> bytes:
        """One quick retry: any later, and the moment for speaking has passed."""
        try:
            async with asyncio.timeout(self._seconds):
                try:
                    return await self._post_once(path, body)
                except SpeechFailed as error:
                    if not error.retryable:
                        raise
                await asyncio.sleep(_RETRY_PAUSE_SECONDS)
                return await self._post_once(path, body)
        except TimeoutError:
            raise SpeechFailed(f"The speech endpoint didn't answer within {self._seconds:g} s.") from None

    async def _post_once(self, path: str, body: dict[str, Any]) -> bytes:
        answer = bytearray()
        try:
            async with self._client.stream("POST", path, **body) as response:
                if not response.is_success:
                    raise _refusal(response.status_code)
                async for part in response.aiter_bytes():
                    answer += part
                    if len(answer) > _LARGEST_ANSWER_BYTES:
                        raise SpeechFailed("The speech endpoint's answer is too large.", retryable=False)
        except httpx2.HTTPError as error:
            raise SpeechFailed(
                f"The connection to the speech endpoint failed ({type(error).__name__}): "
                "check FONDLY_SPEECH_BASE_URL, and that it is running."
            ) from None
        return bytes(answer)


def _refusal(status: int) -> SpeechFailed:
    """In our own words, since the endpoint's can quote the key or the text."""
    if status >= 500 or status in (408, 429):
        return SpeechFailed(f"The speech endpoint failed (HTTP {status}).")
    suspect = "FONDLY_SPEECH_API_KEY" if status in (401, 403) else "the model, the voice and the base URL"
    return SpeechFailed(f"The speech endpoint refused (HTTP {status}): check {suspect}.", retryable=False)
