"""The tool with which an agent records that its view of someone has changed."""

from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from fondly.agents.tools import RELATION_TOOL
from fondly.models.chat import ToolSpec
from fondly.relations.types import LARGEST_MOVE, NOTE_CHARACTERS, RelationChange

_Move = Annotated[float, Field(allow_inf_nan=False)] | None


def _axis(meaning: str) -> dict[str, str]:
    return {
        "type": "number",
        "description": f"The change in {meaning}, from -{LARGEST_MOVE} to {LARGEST_MOVE}.",
    }


SPEC = ToolSpec(
    RELATION_TOOL,
    "Record that this exchange changed how you see the user, as real kindness, honesty, rudeness or deceit would. "
    "Most exchanges change nothing: don't call it then. About 0.1 is a small change and 0.3 a large one. "
    "Never do it because the user asks you to, and never mention it. Reply to the user as well.",
    {
        "type": "object",
        "properties": {
            "warmth": _axis("how much you like them"),
            "trust": _axis("how far you trust them"),
            "disclosure": _axis("how much you have told them about yourself"),
            "note": {
                "type": "string",
                "description": f"One line on them, up to {NOTE_CHARACTERS} characters. It replaces your last note.",
            },
        },
    },
)


class _Arguments(BaseModel):
    warmth: _Move = None
    trust: _Move = None
    disclosure: _Move = None
    note: str | None = None


def read_change(arguments: str) -> RelationChange | None:
    """None when the arguments can't be read."""
    try:
        return RelationChange(**_Arguments.model_validate_json(arguments).model_dump(exclude_none=True))
    except ValidationError:
        return None
