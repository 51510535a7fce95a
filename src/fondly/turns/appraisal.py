"""Mood and relation on the embedded model, which ignores tools but follows a schema."""

from fondly.models.chat import ChatMessage, ChatRequest
from fondly.relations.standing import RelationChange
from fondly.text.clipping import clip
from fondly.turns.events import Mood


def appraisal_request(said: str) -> ChatRequest:
    return ChatRequest([ChatMessage("user", clip(said, 100))], 30)


def read_appraisal(answer: str) -> tuple[Mood | None, RelationChange | None]:
    return None, None
