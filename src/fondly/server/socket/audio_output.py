"""One socket's audio settings, and the voice that it speaks with."""

import asyncio
from contextlib import suppress

from fondly._base.access import Access
from fondly._base.tasks import Tasks
from fondly.errors import FondlyError, Forbidden
from fondly.models.speech.types import Audio, SpeechUnavailable
from fondly.server.socket.caller import SocketCaller
from fondly.server.socket.frames import AudioConfigFrame, Listening
from fondly.server.socket.transport import SocketError, SocketTransport
from fondly.voice.events import AudioStatus

_GREETING_PATIENCE_SECONDS = 0.5


class SocketAudio:
    def __init__(
        self, caller: SocketCaller, transport: SocketTransport, tasks: Tasks, access: Access
    ) -> None:
        self.speak = False
        self.listen: Listening | None = None
        self.refused = False
        """Whether the client has been told why it isn't being listened to."""
        self._caller = caller
        self._speech = caller.core.speech
        self._transport = transport
        self._tasks = tasks
        self._access = access
        self._decided = asyncio.Event()
        self._preparing: asyncio.Task[None] | None = None
        self._told: set[str] = set()

    def decide(self) -> None:
        """The client has had its chance to ask for speech."""
        self._decided.set()

    async def decided(self) -> None:
        """A greeting is ready before the client can have answered `ready`, so its sentences wait a moment."""
        if not self._decided.is_set() and "voice" in self._access.scopes:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._decided.wait(), _GREETING_PATIENCE_SECONDS)
        self.decide()

    async def configure(self, wanted: AudioConfigFrame) -> None:
        self.speak, self.listen, self.refused = wanted.speak, wanted.listen, False
        self._told.clear()
        await self.use_key(self._access)
        if self._preparing:
            self._preparing.cancel()
        if self.speak or self.listen:
            self._preparing = self._tasks.spawn(self._prepare())

    async def use_key(self, access: Access) -> None:
        self._access = access
        try:
            if self.speak or self.listen:
                access.require("voice")
        except Forbidden as error:
            self.speak = False
            await self.stop_listening(error)

    async def synthesize(self, words: str) -> Audio | None:
        """None when it failed, which the client has been told."""
        try:
            return await self._speech.synthesize(words, await self._caller.agent_voice(self._access))
        except SpeechUnavailable as error:
            await self._stop_speaking(error)
        except FondlyError as error:
            await self._transport.send(SocketError.of(error))
        return None

    async def stop_listening(self, error: FondlyError) -> None:
        self.listen, self.refused = None, True
        await self._tell_once(error)

    async def _stop_speaking(self, error: FondlyError) -> None:
        self.speak = False
        await self._tell_once(error)

    async def _tell_once(self, error: FondlyError) -> None:
        if error.message not in self._told:
            self._told.add(error.message)
            await self._transport.send(SocketError.of(error))

    async def _prepare(self) -> None:
        """Loads the models before they are needed, so that what is missing is known at once."""
        try:
            voice = await self._caller.agent_voice(self._access)
        except FondlyError as error:
            await self._transport.report(error, ends_turn=False)
            return
        downloads = self._speech.must_download(voice, speak=self.speak, listen=bool(self.listen))
        if downloads:
            await self._transport.send(AudioStatus(state="downloading"))
        try:
            if self.speak:
                await self._speech.prepare_to_speak(voice)
        except SpeechUnavailable as error:
            await self._stop_speaking(error)
        try:
            if self.listen:
                await self._speech.prepare_to_listen()
        except SpeechUnavailable as error:
            await self.stop_listening(error)
        if downloads:
            await self._transport.send(AudioStatus(state="unavailable" if self._told else "ready"))
