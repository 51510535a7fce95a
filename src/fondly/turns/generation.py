"""Has the model write a reply: the prompt, its rounds of tool calls, and what they cost."""

from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial

from fondly.agents.types import Agent
from fondly.conversations.types import Source, ToolCall
from fondly.errors import ModelFailed, OutOfCredit, PromptTooLong
from fondly.identity.access import Access
from fondly.identity.credit import Credit
from fondly.learning.service import Compactor
from fondly.models import chat
from fondly.models.chat import ChatMessage, ChatModel, ChatRequest, EmbeddedModel, ToolRequest
from fondly.models.registry import ChatModels
from fondly.net.client import GuardedClient
from fondly.net.pages import WebPage
from fondly.resources import Resources, Service
from fondly.text.tokens import estimate_tokens
from fondly.turns import unanswered
from fondly.turns.appraisal import appraisal_request, read_appraisal
from fondly.turns.call_values import as_exchange, results_alone
from fondly.turns.client_calls import ToolAnswerer
from fondly.turns.inspection import recall_event, recall_record
from fondly.turns.ledger import ActiveTurn
from fondly.turns.prompt import Prompt, Prompter, Room
from fondly.turns.reply import Reply
from fondly.turns.retrieval import NOTHING_FOUND, Retrieved, Retriever, quoted
from fondly.turns.toolbox import Toolbox

_SMALL_MODEL_REPLY_TOKENS = 400
_SMALL_MODEL_TEMPERATURE = 0.3
_SMALL_MODEL_RESULT_TOKENS = 500
_SHRINKINGS = 4


@dataclass(frozen=True)
class TurnOptions:
    """What a door adds to a turn."""

    extra_instructions: str | None = None
    client_calls: ToolAnswerer | None = None
    """Where there is none, client tools aren't offered."""


class Generator(Service):
    def __init__(
        self,
        resources: Resources,
        models: ChatModels,
        prompter: Prompter,
        credit: Credit,
        compactor: Compactor,
        briefer: Retriever,
        web: GuardedClient,
    ) -> None:
        super().__init__(resources)
        self._models = models
        self._prompter = prompter
        self._credit = credit
        self._compactor = compactor
        self._briefer = briefer
        self._web = web

    def room(self, agent: Agent, model: ChatModel, shrunk: int = 0) -> Room:
        tokens = (model.context_window - self._reply_tokens(model)) >> shrunk
        return Room(tokens, self._compactor.threshold(agent, model), isinstance(model, EmbeddedModel))

    def _reply_tokens(self, model: ChatModel) -> int:
        most = min(self.limits.agents.turns.reply_tokens, model.context_window // 4)
        return min(most, _SMALL_MODEL_REPLY_TOKENS) if isinstance(model, EmbeddedModel) else most

    async def generate(self, begun: ActiveTurn, reply: Reply, options: TurnOptions) -> bool:
        """Writes into `reply`. Returns whether the history has grown enough to be compacted."""
        model = self._models.get(begun.agent.model)
        pages = await self._briefer.read_pages(begun)
        reply.sources = [Source(url=page.url, title=page.title) for page in pages if page.text]
        for shrunk in range(_SHRINKINGS + 1):
            room = self.room(begun.agent, model, shrunk)
            briefing, toolbox, prompt = await self.resources.encoding.run(
                self._prepare, begun, reply, options, room, pages
            )
            reply.lookups = [briefing.lookup] if briefing.lookup else []
            if prompt.recalled:
                reply.recall = recall_record(prompt.recalled)
                if "inspect" in begun.access.scopes and not shrunk:
                    reply.emit(
                        await self.resources.storage.run(
                            recall_event, self.database, begun.access, prompt.recalled
                        )
                    )
            try:
                await self._converse(begun, model, room, prompt.messages, toolbox, reply)
                break
            except PromptTooLong:
                # The window was smaller than we took it for. Words can't be taken back, but calls are kept.
                if shrunk == _SHRINKINGS or reply.text:
                    raise
        if not reply.text:
            raise ModelFailed("The model's reply was empty.")
        reply.complete = True
        if room.small_model and (begun.agent.emotion_enabled or begun.agent.relation_enabled):
            await self._appraise(begun, model, reply)
        return (
            bool(shrunk) or prompt.history_tokens + estimate_tokens(reply.text) >= room.compaction_threshold
        )

    def _prepare(
        self, begun: ActiveTurn, reply: Reply, options: TurnOptions, room: Room, pages: list[WebPage]
    ) -> tuple[Retrieved, Toolbox, Prompt]:
        briefing = self._briefer.brief(begun, room, pages)
        look_up = partial(self._look_up, begun, room, reply) if briefing.lookup else None
        limits, client = self.limits.agents.tools, options.client_calls
        record = partial(self._record, begun)
        toolbox = Toolbox(
            begun, reply, limits, self._web, client, look_up, record, small_model=room.small_model
        )
        prompt = self._prompter.build(begun, room, options.extra_instructions, briefing.text, toolbox.specs)
        return briefing, toolbox, prompt

    async def _record(self, begun: ActiveTurn, calls: Sequence[ToolCall]) -> bool:
        return await self.resources.storage.run(unanswered.keep, self.database, begun, calls)

    async def _look_up(self, begun: ActiveTurn, room: Room, reply: Reply, query: str) -> str:
        found = await self.resources.encoding.run(self._briefer.look_up, begun, room, query)
        reply.lookups.append(found.lookup)
        return quoted(found, room) or NOTHING_FOUND

    async def _converse(
        self,
        begun: ActiveTurn,
        model: ChatModel,
        room: Room,
        messages: list[ChatMessage],
        toolbox: Toolbox,
        reply: Reply,
    ) -> None:
        rounds = self.limits.agents.tools.rounds
        temperature = _SMALL_MODEL_TEMPERATURE if room.small_model else None
        # A retried turn goes on from the calls that it had made.
        offered = {tool.name for tool in toolbox.specs}
        if made := [call for call in reply.tool_calls if call.name in offered]:
            messages = [*messages, *as_exchange(made, _result_tokens(room, messages, toolbox) // len(made))]
        for done in range(rounds + 1):
            from_results = room.small_model and messages[-1].role == "tool"
            request = ChatRequest(
                results_alone(messages, begun.message.content) if from_results else messages,
                self._reply_tokens(model),
                temperature,
                toolbox.specs,
                may_call_tools=done < rounds and not from_results,
                said=begun.message.content,
            )
            written = await self._stream(begun.access, model, request, reply)
            reply.end_passage()
            if not written.tool_calls or done == rounds:
                return
            tokens = _result_tokens(room, [*messages, written], toolbox)
            messages = [*messages, *await toolbox.run(written, messages, tokens)]

    async def _stream(
        self, access: Access, model: ChatModel, request: ChatRequest, reply: Reply
    ) -> ChatMessage:
        text, calls, reported = "", list[ToolRequest](), None
        async with self._credit.metered(access, _most_tokens(request)) as bill:
            failed = False
            try:
                async with aclosing(model.stream(request)) as stream:
                    async for event in stream:
                        if isinstance(event, chat.TextDelta):
                            text += event.text
                            reply.write(event.text)
                        elif isinstance(event, ToolRequest):
                            calls.append(event)
                        else:
                            reported, reply.truncated = event.usage, event.truncated
            except Exception:
                failed = True
                raise
            finally:
                # A failed call is free. An interrupted one reports nothing, so it is estimated.
                if not failed:
                    bill.usage = reported or chat.estimate_usage(
                        request, text + "".join(call.arguments for call in calls)
                    )
                    reply.usage += bill.usage
        return ChatMessage("assistant", text, calls)

    async def _appraise(self, begun: ActiveTurn, model: ChatModel, reply: Reply) -> None:
        request = appraisal_request(begun.message.content)
        # The reply is whole without it.
        with suppress(ModelFailed, OutOfCredit):
            async with self._credit.metered(begun.access, _most_tokens(request)) as bill:
                answer = await chat.ask(model, request)
                bill.usage = answer.usage
            reply.usage += answer.usage
            mood, change = read_appraisal(answer.text)
            if mood:
                reply.feel(mood)
            if begun.agent.relation_enabled:
                reply.relation_change = change


def _result_tokens(room: Room, messages: list[ChatMessage], toolbox: Toolbox) -> int:
    """Half of what is left, so that there is always room for another round."""
    half = max(room.tokens - chat.estimate_prompt_tokens(messages, toolbox.specs), 0) // 2
    return min(half, _SMALL_MODEL_RESULT_TOKENS) if room.small_model else half


def _most_tokens(request: ChatRequest) -> int:
    return chat.estimate_prompt_tokens(request.messages, request.tools) + request.max_tokens
