"""What goes into a tool and comes out of it, made fit to store and to show to a model."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from fondly._base.values import made_storable
from fondly.conversations.types import ToolCall
from fondly.models.chat import ChatMessage, ToolRequest
from fondly.text.clipping import clip
from fondly.text.fencing import defuse

_DEEPEST = 32
_QUESTION_TOKENS = 400
_CUT = " […cut short]"


class ToolFailed(Exception):
    """Its message goes to the model in place of a result, and is stored with the call."""


def read_arguments(text: str, most_characters: int) -> dict[str, Any]:
    if len(text) > most_characters:
        raise ToolFailed(f"The arguments must be at most {most_characters:,} characters.")
    try:
        # Some providers send nothing at all for a tool that takes nothing.
        arguments = json.loads(text.strip() or "{}")
        json.dumps(arguments, allow_nan=False)
    except (ValueError, RecursionError):
        raise ToolFailed("The arguments are not valid JSON.") from None
    if not isinstance(arguments, dict):
        raise ToolFailed("The arguments must be a JSON object.")
    plain: dict[str, Any] = _storable(arguments, _DEEPEST)
    return plain


def bounded(result: Any, most_characters: int) -> Any:
    """A result that is too long becomes the start of its text."""
    result = _storable(result, _DEEPEST)
    text = as_text(result)
    return result if len(text) <= most_characters else cut_short(text, most_characters)


def cut_short(text: str, most_characters: int) -> str:
    if len(text) > most_characters:
        text = text[: max(most_characters - len(_CUT), 0)] + _CUT
    return made_storable(text)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _storable(value: Any, depth: int) -> Any:
    if depth < 0:
        raise ToolFailed(f"JSON may be nested at most {_DEEPEST} deep.")
    match value:
        case str():
            return made_storable(value)
        case float() if not math.isfinite(value):
            return None
        case list():
            return [_storable(each, depth - 1) for each in value]
        case dict():
            return {made_storable(key): _storable(each, depth - 1) for key, each in value.items()}
    return value


def outcome_text(call: ToolCall) -> str:
    """Never empty, which some providers refuse."""
    text = as_text(call.result if call.error is None else {"error": call.error})
    return defuse(text) if text.strip() else '""'


def as_exchange(calls: Iterable[ToolCall], result_tokens: int) -> list[ChatMessage]:
    """Stored calls as a model is shown them: each one, and straight after it its result."""
    exchange = []
    for call in calls:
        arguments = as_text(call.arguments) if isinstance(call.arguments, dict) else "{}"
        exchange += [
            ChatMessage("assistant", "", [ToolRequest(call.id, call.name, arguments)]),
            ChatMessage("tool", clip(outcome_text(call), result_tokens), tool_call_id=call.id),
        ]
    return exchange


def results_alone(messages: Sequence[ChatMessage], said: str) -> list[ChatMessage]:
    """The instructions, this turn's results and the question: shown more, a small model repeats its last reply."""
    this_turn = messages[max(at for at, each in enumerate(messages) if each.role == "user") :]
    calls = {call.id: call for each in this_turn for call in each.tool_calls}
    found = "".join(
        f"You looked this up with {call.name} {call.arguments}:\n{each.content}\n\n"
        for each in this_turn
        if (call := calls.get(each.tool_call_id or ""))
    )
    return [
        messages[0],
        ChatMessage(
            "user", f"{found}Using only that, answer in words: {defuse(clip(said, _QUESTION_TOKENS))}"
        ),
    ]
