"""The tools that a turn offers the model, and the running of its calls."""

import asyncio
import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import count
from typing import Any

from fondly._base.ids import new_id
from fondly._base.limits import ToolLimits
from fondly._base.tasks import uninterrupted
from fondly.agents.tools import Tool
from fondly.conversations.types import ToolCall
from fondly.errors import FondlyError
from fondly.models.chat import ChatMessage, ToolRequest, ToolSpec
from fondly.net.client import GuardedClient
from fondly.relations import tool as relation_tool
from fondly.text.clipping import clip
from fondly.turns.call_values import ToolFailed, as_text, bounded, cut_short, outcome_text, read_arguments
from fondly.turns.client_calls import ToolAnswerer
from fondly.turns.events import ToolCallRequested
from fondly.turns.ledger import ActiveTurn
from fondly.turns.reply import Reply
from fondly.turns.retrieval import LOOK_UP
from fondly.turns.server_calls import call_server

# What both OpenAI and Anthropic accept.
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_NAME_CHARACTERS = 64
_GARBLED_CHARACTERS = 500
_ABANDONED = "The turn ended before the tool answered. The call may still have taken effect."


class Toolbox:
    """Calls that `reply` already holds were made by an earlier attempt at the same message."""

    def __init__(
        self,
        begun: ActiveTurn,
        reply: Reply,
        limits: ToolLimits,
        web: GuardedClient,
        client: ToolAnswerer | None,
        look_up: Callable[[str], Awaitable[str]] | None,
        record: Callable[[Sequence[ToolCall]], Awaitable[bool]],
        *,
        small_model: bool,
    ) -> None:
        self._begun = begun
        self._reply = reply
        self._limits = limits
        self._web = web
        self._client = client
        self._record = record
        self._recording = asyncio.Lock()
        self._earlier = {call.id: call for call in reply.tool_calls}
        self._ids: set[str] = set()
        self._tools = {
            tool.name: tool
            for tool in begun.agent.tools
            if tool.url or (client and client.answers(tool.name))
        }
        self.specs = [
            ToolSpec(tool.name, tool.description, {"type": "object", "properties": {}} | tool.parameters)
            for tool in self._tools.values()
        ]
        # The embedded model records its changes after the reply instead, where they delay no word of it.
        self._keeps_relation = begun.agent.relation_enabled and not small_model
        self._look_up = None if small_model else look_up
        self.specs += [LOOK_UP] * bool(self._look_up) + [relation_tool.SPEC] * self._keeps_relation

    async def run(
        self, written: ChatMessage, before: Sequence[ChatMessage], tokens: int
    ) -> list[ChatMessage]:
        """`written` as it can be replayed, then a result for each of its calls, within `tokens` between them.

        The calls run side by side. One that fails is a result too.
        """
        requests = list(_replayable(written.tool_calls, before))
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(self._run(*each)) for each in enumerate(written.tool_calls)]
        results = [
            ChatMessage(
                "tool", clip(task.result(), max(tokens // len(requests), 60)), tool_call_id=request.id
            )
            for request, task in zip(requests, running, strict=True)
        ]
        return [replace(written, tool_calls=requests), *results]

    async def _run(self, place: int, request: ToolRequest) -> str:
        try:
            if place >= self._limits.calls_per_round:
                raise ToolFailed(f"Not run: at most {self._limits.calls_per_round} calls are made at once.")
            if self._keeps_relation and request.name == relation_tool.SPEC.name:
                return self._record_change(request)
            if self._look_up and request.name == LOOK_UP.name:
                query = read_arguments(request.arguments, self._limits.argument_characters).get("query")
                if not isinstance(query, str) or not query.strip():
                    raise ToolFailed("Give a query.")
                return await self._look_up(query)
        except ToolFailed as failure:
            return as_text({"error": str(failure)})
        return outcome_text(await self._call(request))

    def _record_change(self, request: ToolRequest) -> str:
        if self._reply.relation_change is not None:
            raise ToolFailed("One change a turn is recorded.")
        self._reply.relation_change = relation_tool.read_change(request.arguments)
        if self._reply.relation_change is None:
            raise ToolFailed("The arguments don't match the tool's parameters.")
        return "Recorded."

    async def _call(self, request: ToolRequest) -> ToolCall:
        """The call takes its place on the reply before anything is awaited, which keeps them in order."""
        name, arguments, problem = cut_short(request.name, _NAME_CHARACTERS), None, None
        try:
            arguments = read_arguments(request.arguments, self._limits.argument_characters)
            self._check(name, arguments)
        except ToolFailed as failure:
            problem = str(failure)
        kept = cut_short(request.arguments, _GARBLED_CHARACTERS) if arguments is None else arguments
        call = ToolCall(id=self._id_for(name, kept), name=name, arguments=kept, error=problem or _ABANDONED)
        if (earlier := self._earlier.get(call.id)) and earlier.error is None:
            return earlier
        recorded = await self._note(call)
        if problem:
            return call
        most = self._limits.result_characters
        try:
            if not recorded:
                raise ToolFailed("Not run: the call could not be put on record.")
            outcome = {"result": bounded(await self._answer(self._tools[name], call), most), "error": None}
        except ToolFailed as failure:
            outcome = {"error": cut_short(str(failure), most)}
        await self._note(call := call.model_copy(update=outcome))
        return call

    def _check(self, name: str, arguments: dict[str, Any]) -> None:
        if name not in self._tools:
            raise ToolFailed(f"No tool called {name} is available.")
        if problems := self._tools[name].problems_with(arguments):
            raise ToolFailed(f"The arguments don't match the tool's parameters: {'; '.join(problems)}")

    def _id_for(self, name: str, arguments: Any) -> str:
        """The same for the same call when a turn is retried, even after a crash, so a tool can tell a repeat."""
        seeds = (
            json.dumps([self._begun.message.id, name, arguments, nth], sort_keys=True) for nth in count()
        )
        ids = (f"call_{hashlib.sha256(seed.encode()).hexdigest()[:24]}" for seed in seeds)
        unused = next(each for each in ids if each not in self._ids)
        self._ids.add(unused)
        return unused

    async def _note(self, call: ToolCall) -> bool:
        """Puts the call on the reply and in the store, where it outlasts a crash. False if it can't be stored."""
        self._reply.tool_calls = list(
            ({each.id: each for each in self._reply.tool_calls} | {call.id: call}).values()
        )
        async with self._recording:
            try:
                return await uninterrupted(self._record(self._reply.tool_calls))
            except FondlyError:
                return False

    async def _answer(self, tool: Tool, call: ToolCall) -> Any:
        if tool.url:
            return await call_server(self._web, tool.url, call, self._begun, self._limits)
        assert self._client is not None
        self._reply.emit(ToolCallRequested(id=call.id, name=call.name, arguments=deepcopy(call.arguments)))
        try:
            async with asyncio.timeout(self._limits.timeout_seconds):
                return await self._client.call(call.id, call.name, deepcopy(call.arguments))
        except TimeoutError:
            raise ToolFailed(f"The tool timed out after {self._limits.timeout_seconds:g} seconds.") from None


def _replayable(requests: Sequence[ToolRequest], before: Sequence[ChatMessage]) -> Iterator[ToolRequest]:
    """A provider gets its own ids back within a turn, unless it would refuse them. Some reuse one for every call."""
    used = {call.id for message in before for call in message.tool_calls}
    for request in requests:
        call_id = (
            request.id if _PORTABLE_ID.fullmatch(request.id) and request.id not in used else new_id("call")
        )
        used.add(call_id)
        name = re.sub(r"[^A-Za-z0-9_-]", "_", request.name[:_NAME_CHARACTERS]) or "_"
        yield ToolRequest(call_id, name, request.arguments)
