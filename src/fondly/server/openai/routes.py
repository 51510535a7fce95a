"""Agents as the models of an OpenAI-compatible API."""

from typing import Annotated, Any

from fastapi import Header, Response

from fondly._base.ids import new_id
from fondly.conversations.matching import ChatHistory, MatchedTurn
from fondly.server.http.auth import Caller, TheCore, guarded_router
from fondly.server.http.errors import OpenAIErrorBody, documented
from fondly.server.openai.requests import ChatCompletionRequest
from fondly.server.openai.responses import AgentModel, AgentModels, ChatCompletion, CompletionWriter
from fondly.turns.types import TurnOptions, UserMessage

router = guarded_router("either", "OpenAI-compatible", scope="agents", histories=True)
router.responses = documented(400, 401, 403, 404, 413, 422, 429, 503, shape=OpenAIErrorBody)

_MODEL_CALL = documented(402, 409, 502, shape=OpenAIErrorBody)
_MAY_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


@router.get("/models")
async def list_models(core: TheCore, caller: Caller) -> AgentModels:
    """The agents that this key may talk to."""
    return AgentModels(
        data=[AgentModel.of(agent) for agent in (await core.workers.run(core.agents.list, caller)).data]
    )


@router.get("/models/{model}")
async def get_model(core: TheCore, caller: Caller, model: str) -> AgentModel:
    return AgentModel.of(await core.workers.run(core.agents.called, caller, model))


@router.post("/chat/completions", response_model=ChatCompletion, responses=_MODEL_CALL | _MAY_STREAM)
async def create_chat_completion(
    core: TheCore,
    caller: Caller,
    request: ChatCompletionRequest,
    response: Response,
    x_fondly_session: Annotated[str, Header(description="The conversation to continue.")] = "",
    x_stainless_retry_count: Annotated[str, Header(include_in_schema=False)] = "0",
) -> ChatCompletion | Response:
    """One turn. A history with no assistant message opens a conversation, and any other continues its own."""

    def match_history() -> tuple[MatchedTurn, str]:
        said, instructions = request.said(), request.instructions()
        for each in ("\n\n".join(sent.text for sent in said), instructions):
            core.settings.limits.requests.check_message("messages", each)
        history = ChatHistory(
            agent=core.agents.called(caller, request.model),
            user_id=request.user or None,
            session_id=x_fondly_session or None,
            said=said,
            last_exchange=request.last_exchange(),
            is_retry=x_stainless_retry_count != "0",
        )
        return core.history_matcher.match(caller, history), instructions

    matched, instructions = await core.workers.run(match_history)
    options = TurnOptions(extra_instructions=instructions or None)
    turn = core.turns.start(
        caller, matched.session_id, UserMessage(text=matched.text, id=matched.client_id), options
    )
    answer = CompletionWriter(
        new_id("chatcmpl").replace("_", "-"), int(core.resources.clock().timestamp()), request.model, turn
    )
    session = {"X-Fondly-Session": matched.session_id}
    if not request.stream:
        response.headers.update(session)
        return await answer.whole()
    with_usage = bool(request.stream_options and request.stream_options.include_usage)
    return await answer.streamed(session, with_usage=with_usage)
