"""What every hosted model shares: time-outs, retries, and learning which options its server refuses."""

import asyncio
import logging
import random
from collections.abc import AsyncGenerator, Mapping, Set
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from fondly._base.forking import ProcessLocal
from fondly._base.ids import new_id
from fondly.errors import ContentRefused, ModelFailed, ModelNotConfigured
from fondly.models.chat import ChatRequest, Finished, ModelEvent, TextDelta, ToolRequest, Usage
from fondly.models.hosted.endpoints import Endpoint
from fondly.models.hosted.failures import ProviderError
from fondly.settings import Settings

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 10.0
REASONING_TOKENS = 4096
# Far more than any tokeniser averages, so that only a server which ignores the limit gets there.
_MOST_CHARACTERS_A_TOKEN = 16

# The providers' clients would describe this machine in every request.
PLATFORM_HEADERS = tuple(
    f"X-Stainless-{name}"
    for name in ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
)

Json = dict[str, Any]


@dataclass
class PartialCall:
    id: str = ""
    name: str = ""
    arguments: str = ""


@dataclass
class PartialResponse:
    """What a stream has said so far, apart from its text."""

    calls: dict[object, PartialCall] = field(default_factory=dict)
    usage: Usage | None = None
    ended: bool = False
    truncated: bool = False
    declined: bool = False


@dataclass
class _ProviderClient:
    client: Any = None
    opening: asyncio.Lock = field(default_factory=asyncio.Lock)


class Dialect(Protocol):
    """One provider's way of asking and answering."""

    @property
    def options(self) -> Mapping[str, tuple[str, ...]]:
        """What a request can do without, and the words by which a refusal names each."""

    def connect(self, timeout: float) -> Any:
        """Imports the provider's library, which is slow, and returns its client."""

    def body(self, request: ChatRequest, refused: Set[str]) -> Json: ...

    async def open(self, client: Any, body: Json) -> Any:
        """The client's stream of chunks, as plain JSON."""

    def read(self, chunk: Json, partial: PartialResponse) -> str:
        """Notes a chunk in the partial response and returns its text."""


class HostedModel:
    def __init__(
        self, name: str, dialect: Dialect, endpoint: Endpoint, settings: Settings, context_window: int
    ) -> None:
        self.name = name
        self.context_window = context_window
        self._dialect = dialect
        self._endpoint = endpoint
        self._timeout = settings.model_timeout_seconds
        self._retries = settings.model_retries
        self._connection = ProcessLocal(_ProviderClient)
        self._refused: frozenset[str] = frozenset()
        self._reasons = False

    async def prepare(self) -> None:
        """Makes the client, away from the event loop. Nothing is sent."""
        connection = self._connection.get()
        async with connection.opening:
            try:
                if connection.client is None:
                    connection.client = await asyncio.to_thread(self._dialect.connect, self._timeout)
            except Exception as error:
                raise ModelNotConfigured(
                    f"The client for {self.name} can't be made ({type(error).__name__}): "
                    "check the base URL, and any proxy or certificate variables."
                ) from None

    async def stream(self, request: ChatRequest) -> AsyncGenerator[ModelEvent]:
        spent: Usage | None = None
        spoke = False
        while True:
            reasons, partial = self._reasons, PartialResponse()
            allowance = request.max_tokens + (REASONING_TOKENS if reasons else 0)
            async with aclosing(self._persist(replace(request, max_tokens=allowance), partial)) as texts:
                async for text in texts:
                    spoke = True
                    yield TextDelta(text)
            if partial.declined:
                raise ContentRefused(f"{self.name} declined to answer.")
            spent = spent + partial.usage if spent and partial.usage else partial.usage
            if spoke or partial.calls or reasons or not partial.truncated:
                break
            self._reasons = True  # The whole allowance went on reasoning, which providers count against it.
        for call in partial.calls.values():
            yield ToolRequest(call.id or new_id("call"), call.name, call.arguments or "{}")
        yield Finished(spent, partial.truncated)

    async def aclose(self) -> None:
        connection = self._connection.get()
        client, connection.client = connection.client, None
        if client:
            await client.close()

    async def _persist(self, request: ChatRequest, partial: PartialResponse) -> AsyncGenerator[str]:
        """Tries again only until the first word, since what was shown can't be taken back."""
        await self.prepare()
        refused, failures, spoke = self._refused, 0, False
        while True:
            body = self._dialect.body(request, refused)
            try:
                async with aclosing(self._attempt(body, partial, request.max_tokens)) as texts:
                    async for text in texts:
                        spoke = True
                        yield text
            except Exception as error:
                trouble = ProviderError.of(error)
            else:
                self._refused |= refused  # Only now is it certain that these were the obstacle.
                return
            if partial.ended:  # Only the token counts, which follow the end, were lost.
                return
            partial.calls.clear()
            if option := self._refused_option(trouble, request, refused):
                refused |= {option}
                continue
            failure = trouble.explain(self.name, self._endpoint)
            if spoke or not failure.retryable or failures == self._retries:
                log.warning("A call to %s failed: %s", self._endpoint.host, failure)
                raise failure from None
            backoff = FIRST_PAUSE_SECONDS * 2**failures * random.uniform(0.75, 1)
            pause = backoff if trouble.retry_after is None else trouble.retry_after
            await asyncio.sleep(min(pause, LONGEST_PAUSE_SECONDS))
            failures += 1

    async def _attempt(self, body: Json, partial: PartialResponse, max_tokens: int) -> AsyncGenerator[str]:
        room = max_tokens * _MOST_CHARACTERS_A_TOKEN
        async with asyncio.timeout(self._timeout):
            stream = await self._dialect.open(self._connection.get().client, body)
        async with stream:
            while True:
                # The client's own time-out would be satisfied by keep-alive comments.
                async with asyncio.timeout(self._timeout):
                    chunk = await anext(stream, None)
                if chunk is None:
                    break
                if text := self._dialect.read(chunk, partial):
                    room -= len(text)
                    yield text
                if room < sum(len(call.arguments) + 1 for call in partial.calls.values()):
                    partial.ended = partial.truncated = True
                    break
        if not partial.ended:
            raise ModelFailed(f"{self.name} stopped before it had finished.")

    def _refused_option(
        self, trouble: ProviderError, request: ChatRequest, refused: frozenset[str]
    ) -> str | None:
        if trouble.status not in (400, 422) or trouble.is_overflow or trouble.is_filtered:
            return None
        sent = self._dialect.body(request, refused)
        for option, words in self._dialect.options.items():
            named = any(word in trouble.complaint for word in words)
            if named and self._dialect.body(request, refused | {option}) != sent:
                return option
        return None
