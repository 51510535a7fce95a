"""A chat model that says what a test tells it to."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import Future

from fondly.errors import ModelFailed
from fondly.models.chat import ChatRequest, Finished, ModelEvent, TextDelta, ToolRequest

DELTA_CHARACTERS = 5


class Gate:
    """Holds a scripted stream until the test, in any thread, opens it."""

    def __init__(self) -> None:
        self._reached = threading.Event()
        self._opened: Future[None] = Future()
        self._opened.set_running_or_notify_cancel()  # So that a cancelled stream can't cancel the gate.
        self._lock = threading.Lock()

    def open(self) -> None:
        with self._lock:
            if not self._opened.done():
                self._opened.set_result(None)

    def wait_until_reached(self, timeout: float = 60) -> None:
        """Blocks until a stream is at the gate. From async code, await `reached` instead."""
        if not self._reached.wait(timeout):
            raise TimeoutError("No stream reached the gate.")

    async def reached(self, timeout: float = 60) -> None:
        await asyncio.to_thread(self.wait_until_reached, timeout)

    async def hold(self) -> None:
        self._reached.set()
        await asyncio.wrap_future(self._opened)


Step = str | ToolRequest | Finished | Gate | BaseException
Script = Step | Sequence[Step]
Reply = Script | Callable[[ChatRequest], Script]


class ScriptedModel:
    """Answers each request with its next reply, and with `default` once they have run out.

    A reply is a string (streamed in small deltas), an exception to raise, a list of steps (strings as
    exact deltas, `ToolRequest`, `Finished`, `Gate`, exceptions), or a function of the request that
    returns one of those.
    """

    def __init__(
        self,
        *replies: Reply,
        default: Reply | None = None,
        context_window: int = 32_000,
        name: str = "scripted",
    ) -> None:
        self.name = name
        self.default = default
        self.context_window = context_window
        self.requests: list[ChatRequest] = []
        self._replies = deque(replies)

    def add(self, *replies: Reply) -> None:
        self._replies.extend(replies)

    async def stream(self, request: ChatRequest) -> AsyncGenerator[ModelEvent]:
        self.requests.append(request)
        for step in self._next_steps(request):
            await asyncio.sleep(0)
            if isinstance(step, BaseException):
                raise step
            if isinstance(step, Gate):
                await step.hold()
                continue
            yield TextDelta(step) if isinstance(step, str) else step
            if isinstance(step, Finished):
                return
        yield Finished()

    async def aclose(self) -> None:
        """There is nothing to release, so one script can outlive several engines."""

    def _next_steps(self, request: ChatRequest) -> Sequence[Step]:
        reply = self._replies.popleft() if self._replies else self.default
        if reply is None:
            raise ModelFailed("The scripted model has no reply left.", retryable=False)
        script = reply(request) if callable(reply) else reply
        if isinstance(script, str):
            return [script[at : at + DELTA_CHARACTERS] for at in range(0, len(script), DELTA_CHARACTERS)]
        return script if isinstance(script, Sequence) else [script]
