"""What a client may send on the socket."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from fondly._base.limits import RequestLimits
from fondly._base.values import Flag, Input, Text
from fondly.server.http.parsing import parse_json, validated
from fondly.turns.client_calls import ToolResult
from fondly.turns.types import Interruption, MessageEdit, Nudge, Regeneration, UserMessage


class AuthFrame(Input):
    type: Literal["auth"]
    token: Text


class MessageFrame(UserMessage):
    type: Literal["message"]


class RegenerateFrame(Regeneration):
    type: Literal["regenerate"]


class EditFrame(MessageEdit):
    type: Literal["edit"]


class NudgeFrame(Nudge):
    """Only with an API key."""

    type: Literal["nudge"]


TurnFrame = MessageFrame | RegenerateFrame | EditFrame | NudgeFrame


class InterruptFrame(Interruption):
    type: Literal["interrupt"]


class ToolResultFrame(ToolResult):
    type: Literal["tool_result"]


Listening = Literal["push_to_talk", "hands_free"]


class AudioConfigFrame(Input):
    type: Literal["audio.config"]
    speak: Flag = False
    listen: Listening | None = None


class AudioEndFrame(Input):
    type: Literal["audio.end"]


Frame = AuthFrame | TurnFrame | InterruptFrame | ToolResultFrame | AudioConfigFrame | AudioEndFrame

_FRAME: TypeAdapter[Frame] = TypeAdapter(Annotated[Frame, Field(discriminator="type")])


def parse_frame(text: str, limits: RequestLimits) -> Frame:
    return validated(_FRAME, parse_json(text, limits), tagged=True)
