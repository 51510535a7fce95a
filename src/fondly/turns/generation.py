"""Has the model write a reply: the prompt, its rounds of tool calls, and what they cost."""

from contextlib import aclosing, suppress
from dataclasses import dataclass

from fondly.agents.config import Agent
from fondly.conversations.compaction import Compactor
from fondly.errors import ModelFailed, OutOfCredit, PromptTooLong
from fondly.identity.access import Access
from fondly.identity.credit import Credit
from fondly.models import chat
from fondly.models.chat import ChatMessage, ChatModel, ChatRequest, SmallModel, ToolRequest
from fondly.models.registry import ChatModels
from fondly.resources import Feature, Resources
from fondly.turns.appraisal import appraisal_request, read_appraisal
from fondly.turns.client_calls import ClientCalls
from fondly.turns.inspection import recall_event, recall_record
from fondly.turns.ledger import Begun
from fondly.turns.prompt import Prompter, Room
from fondly.turns.reply import Reply
from fondly.turns.toolbox import Toolbox

_SMALL_MODEL_REPLY_TOKENS = 400
_SMALL_MODEL_TEMPERATURE = 0.3
_SHRINKINGS = 4


@dataclass(frozen=True)
class TurnOptions:
    """What a door adds to a turn."""

    extra_instructions: str | None = None
    client_calls: ClientCalls | None = None
    """Where there is none, client tools aren't offered."""


class Generator(Feature):
    def __init__(
        self,
        resources: Resources,
        models: ChatModels,
        prompter: Prompter,
        credit: Credit,
        compactor: Compactor,
    ) -> None:
        super().__init__(resources)
        self._models = models
        self._prompter = prompter
        self._credit = credit
        self._compactor = compactor

    def room(self, agent: Agent, model: ChatModel, shrunk: int = 0) -> Room:
        tokens = (model.context_window - self._reply_tokens(model)) >> shrunk
        return Room(tokens, self._compactor.threshold(agent, model), isinstance(model, SmallModel))

    def _reply_tokens(self, model: ChatModel) -> int:
        most = min(self.limits.agents.turns.reply_tokens, model.context_window // 4)
        return min(most, _SMALL_MODEL_REPLY_TOKENS) if isinstance(model, SmallModel) else most

    async def generate(self, begun: Begun, reply: Reply, options: TurnOptions) -> bool:
        """Writes into `reply`. Returns whether the history has grown enough to be compacted."""
        model = self._models.get(begun.agent.model)
        toolbox = Toolbox(begun, reply, small_model=isinstance(model, SmallModel))
        for shrunk in range(_SHRINKINGS + 1):
            room = self.room(begun.agent, model, shrunk)
            prompt = await self.resources.encoding.run(
                self._prompter.build, begun, room, options.extra_instructions
            )
            if prompt.recalled:
                reply.recall = recall_record(prompt.recalled)
                if "inspect" in begun.access.scopes and not shrunk:
                    reply.emit(
                        await self.resources.storage.run(
                            recall_event, self.database, begun.access, prompt.recalled
                        )
                    )
            try:
                await self._converse(begun.access, model, prompt.messages, toolbox, reply)
                break
            except PromptTooLong:
                # The window was smaller than we took it for. Starting again is safe only before any effect.
                if shrunk == _SHRINKINGS or reply.text or reply.tool_calls:
                    raise
        if not reply.text:
            raise ModelFailed("The model's reply was empty.")
        reply.complete = True
        if room.small_model and (begun.agent.emotion_enabled or begun.agent.relation_enabled):
            await self._appraise(begun, model, reply)
        return (
            bool(shrunk)
            or prompt.history_tokens + chat.estimate_tokens(reply.text) >= room.compaction_threshold
        )

    async def _converse(
        self, access: Access, model: ChatModel, messages: list[ChatMessage], toolbox: Toolbox, reply: Reply
    ) -> None:
        rounds = self.limits.agents.tools.rounds
        temperature = _SMALL_MODEL_TEMPERATURE if isinstance(model, SmallModel) else None
        for done in range(rounds + 1):
            request = ChatRequest(
                messages, self._reply_tokens(model), temperature, toolbox.specs, may_call_tools=done < rounds
            )
            written = await self._stream(access, model, request, reply)
            reply.end_passage()
            if not written.tool_calls or done == rounds:
                return
            messages = [*messages, written, *await toolbox.run(written.tool_calls)]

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
                            reported = event.usage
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

    async def _appraise(self, begun: Begun, model: ChatModel, reply: Reply) -> None:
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


def _most_tokens(request: ChatRequest) -> int:
    return chat.estimate_prompt_tokens(request.messages, request.tools) + request.max_tokens
