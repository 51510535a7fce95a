"""Sends one turn's events, with each sentence's audio, and knows how much of it was heard."""

import asyncio
import time

from fondly._base.tasks import cancel
from fondly.models.speech.types import Audio
from fondly.server.socket.audio_output import SocketAudio
from fondly.server.socket.transport import SocketTransport
from fondly.turns.events import Failed, MessageUpdated, ReplyDelta, Sentence, TurnEnd
from fondly.turns.turn import Turn
from fondly.voice.events import SpokenSentence
from fondly.voice.playback import Playback
from fondly.voice.script import SpokenText


class Delivery:
    """Text goes out as it is written. Sentences queue for synthesis, and the turn's end waits for them."""

    def __init__(
        self, turn: Turn, transport: SocketTransport, audio: SocketAudio, *, silent: bool = False
    ) -> None:
        self.turn = turn
        self.over = False
        """Whether the turn's last event has been decided on."""
        self.trimming: asyncio.Task[MessageUpdated | None] | None = None
        """Set when it is interrupted after the reply was stored, but before the client was told of that."""
        self._transport = transport
        self._audio = audio
        self._silent = silent
        self._script = SpokenText()
        self._playback = Playback()
        self._unspoken: asyncio.Queue[tuple[Sentence, str] | None] = asyncio.Queue()
        self._speaking: asyncio.Task[None] | None = None
        self._synthesis: asyncio.Task[Audio | None] | None = None
        self._interrupted = False
        self._heard: int | None = None
        self._written = asyncio.Event()
        self._reply_id: str | None = None

    @property
    def is_spoken(self) -> bool:
        return self._audio.speak and not self._silent and (not self.over or self._speaking is not None)

    @property
    def is_under_way(self) -> bool:
        """Whether the agent is still writing or, as far as we can tell, being listened to."""
        playing = self.is_spoken and time.monotonic() < self._playback.ends_at
        return not self._interrupted and (playing or not self.over)

    async def reply_id(self) -> str | None:
        await self._written.wait()
        return self._reply_id

    def interrupt(self, claimed: int | None) -> int | None:
        """Stops the audio. Returns how many sentences to keep, or None if that is no fewer than before."""
        self._interrupted = True
        if self._heard is None and self.is_spoken:
            self._stop_synthesis()
            begun = self._playback.begun(time.monotonic())
            self._heard = begun if claimed is None else min(claimed, self._playback.sent)
            return None if claimed is None and self.over and begun == self._playback.sent else self._heard
        if self._heard is not None and claimed is not None:
            self._heard = claimed = min(claimed, self._heard)
        return claimed

    async def send(self) -> None:
        try:
            ending = await self._send_all_but_the_end()
        finally:
            await cancel(*filter(None, [self._speaking, self._synthesis]))
        while trimming := self.trimming:
            self.trimming = None
            updated = await asyncio.shield(trimming)
            if updated and isinstance(ending, TurnEnd) and updated.message_id == self._reply_id:
                ending = ending.model_copy(update={"message": updated.message})
        self.over = True
        await (
            self._transport.report(ending.error)
            if isinstance(ending, Failed) and not ending.observed
            else self._transport.send(ending)
        )

    async def _send_all_but_the_end(self) -> TurnEnd | Failed:
        events = aiter(self.turn)
        while not isinstance(event := await anext(events), TurnEnd | Failed):
            if isinstance(event, Sentence):
                await self._take(event)
                continue
            if isinstance(event, ReplyDelta):
                self._script.write(event.text)
            await self._transport.send(event)
        await anext(events, None)
        if isinstance(event, Failed):
            self._silent = True
            self._stop_synthesis()
        elif event.message:
            self._reply_id = event.message.id
        self._written.set()
        if self._speaking:
            self._unspoken.put_nowait(None)
            await self._speaking
        return event

    async def _take(self, sentence: Sentence) -> None:
        await self._audio.decided()
        if self._speaking is None and self.is_spoken:
            self._speaking = asyncio.create_task(self._speak_in_order())
        if self._speaking:
            self._unspoken.put_nowait((sentence, self._script.words(sentence.text)))
        else:
            self._script.skip(sentence.text)
            await self._send_sentence(sentence, None)

    async def _speak_in_order(self) -> None:
        while queued := await self._unspoken.get():
            sentence, words = queued
            wanted = words and self.is_spoken and self._heard is None
            await self._send_sentence(sentence, await self._synthesize(words) if wanted else None)

    async def _synthesize(self, words: str) -> Audio | None:
        self._synthesis = asyncio.create_task(self._audio.synthesize(words))
        await asyncio.wait([self._synthesis])
        if self._synthesis.cancelled():
            return None
        audio = self._synthesis.result()
        # After a failure the person reads the rest, so an interruption keeps the text that was delivered.
        self._silent = self._silent or audio is None
        return audio

    def _stop_synthesis(self) -> None:
        if self._synthesis:
            self._synthesis.cancel()

    async def _send_sentence(self, sentence: Sentence, audio: Audio | None) -> None:
        if self._heard is not None:
            return
        if audio and audio.pcm and self.is_spoken:
            self._playback.add(time.monotonic(), audio.seconds)
            spoken = SpokenSentence(
                **vars(sentence) | {"sample_rate": audio.sample_rate}, samples=audio.samples
            )
            await self._transport.send_with_audio(spoken, audio.pcm, lambda: self._heard is None)
        else:
            self._playback.add(time.monotonic(), 0)
            await self._transport.send(sentence)
