"""What the rest of Fondly knows of a chat model."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from fondly._base.values import Record
from fondly.text.tokens import estimate_tokens


class Usage(Record):
    """Model tokens, in and out."""

    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
        )

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class ToolRequest:
    """A whole tool call. `arguments` is the model's own text, which may not be valid JSON."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class ChatMessage:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: Sequence[ToolRequest] = ()
    tool_call_id: str | None = None


@dataclass(frozen=True)
class ChatRequest:
    """At most one system message, and it comes first. The rest need not alternate."""

    messages: Sequence[ChatMessage]
    max_tokens: int
    temperature: float | None = None
    tools: Sequence[ToolSpec] = ()
    may_call_tools: bool = True
    """False asks for words, while earlier calls of `tools` are still in the messages."""
    json_schema: dict[str, Any] | None = None
    """Enforced where the back end can. Callers describe the shape in the prompt too, and check it."""
    grammar: str | None = None
    """GBNF, which only an embedded model follows."""
    background: bool = False
    """Nobody is waiting on it, so it gives way to live turns."""
    said: str | None = None
    """The person's own words, where the last message holds more. A small model picks its tool by them."""


@dataclass(frozen=True)
class TextDelta:
    text: str
    retracts: bool = False
    """The stream's earlier text has turned out to be reasoning."""


@dataclass(frozen=True)
class Finished:
    """The last event of a stream that ended properly. `usage` is None when the provider reported none."""

    usage: Usage | None = None
    truncated: bool = False


ModelEvent = TextDelta | ToolRequest | Finished


class ChatModel(Protocol):
    @property
    def name(self) -> str:
        """As FONDLY_MODEL spells it."""

    @property
    def context_window(self) -> int: ...

    def stream(self, request: ChatRequest) -> AsyncGenerator[ModelEvent]:
        """Never yields reasoning. Raises ModelFailed or ModelNotConfigured; closing it stops the model."""

    async def aclose(self) -> None: ...


@dataclass(frozen=True)
class Answer:
    text: str
    usage: Usage
    truncated: bool = False


@runtime_checkable
class EmbeddedModel(Protocol):
    """An embedded model: it needs short prompts and one small decision at a time."""

    async def warm(self, messages: Sequence[ChatMessage]) -> None:
        """Reads a prompt's prefix ahead of the turn that will use it."""

    async def continue_text(
        self, prompt: str, *, grammar: str | None, max_tokens: int, stop: Sequence[str] = ()
    ) -> Answer:
        """A plain, greedy completion under a GBNF grammar, as background work."""


def estimate_prompt_tokens(messages: Sequence[ChatMessage], tools: Sequence[ToolSpec] = ()) -> int:
    calls = [call.arguments for message in messages for call in message.tool_calls]
    declared = [f"{tool.name}{tool.description}{tool.parameters}" for tool in tools]
    return sum(
        estimate_tokens(text) + 4 for text in [*(each.content for each in messages), *calls, *declared]
    )


def estimate_usage(request: ChatRequest, text: str) -> Usage:
    return Usage(
        input_tokens=estimate_prompt_tokens(request.messages, request.tools),
        output_tokens=estimate_tokens(text),
    )


async def ask(model: ChatModel, request: ChatRequest) -> Answer:
    """The whole answer to a request that offers no tools."""
    parts: list[str] = []
    finished = Finished()
    async with aclosing(model.stream(request)) as events:
        async for event in events:
            if isinstance(event, TextDelta):
                if event.retracts:
                    parts.clear()
                parts.append(event.text)
            elif isinstance(event, Finished):
                finished = event
    text = "".join(parts)
    return Answer(text, finished.usage or estimate_usage(request, text), finished.truncated)
