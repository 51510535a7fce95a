"""Mood and relation on the embedded model, which ignores tools but follows a schema.

It is asked after the reply, in a call of its own, and only picks from lists. Code turns its picks into numbers.
"""

import json

from fondly.models.chat import ChatMessage, ChatRequest
from fondly.relations.types import RelationChange
from fondly.text.clipping import clip
from fondly.turns.events import Mood

_MESSAGE_TOKENS = 80

_CHANGES: dict[str, RelationChange | None] = {
    "insulting me": RelationChange(warmth=-0.2, trust=-0.1, note="They have been rude to me."),
    "being kind to me": RelationChange(warmth=0.15, trust=0.1, note="They have been kind to me."),
    "confiding in me": RelationChange(warmth=0.05, trust=0.1, note="They have confided in me."),
    "sharing good news": None,
    "sharing a problem": None,
    "asking something": None,
    "chatting": None,
}
_MOODS = ["calm", "curious", "happy", "amused", "touched", "concerned", "sad", "hurt", "annoyed"]
_STRENGTHS = {"slightly": 0.3, "quite": 0.6, "very": 0.9}
_FEELINGS = [f"{strength} {mood}" for mood in _MOODS for strength in _STRENGTHS]
_SCHEMA = {
    "type": "object",
    "properties": {"user": {"enum": list(_CHANGES)}, "me": {"enum": _FEELINGS}},
    "required": ["user", "me"],
    "additionalProperties": False,
}
_EXAMPLES = [
    ("I drive a van for a bakery.", "chatting", "slightly happy"),
    ("You're a waste of space.", "insulting me", "very hurt"),
    ("Which day did I say the party was?", "asking something", "quite calm"),
    ("Thanks, you always cheer me up.", "being kind to me", "very touched"),
    ("My stupid landlord ignored me again.", "sharing a problem", "quite concerned"),
    ("We won the final!", "sharing good news", "very happy"),
    ("Be quiet, nobody cares what you think.", "insulting me", "quite annoyed"),
    ("I've never told anyone, but I feel lonely.", "confiding in me", "quite sad"),
    ("I started a new school and I miss my friends.", "sharing a problem", "quite concerned"),
    # The model leans towards its last example, so that is an everyday one.
    ("I'm Lee and I keep chickens.", "chatting", "quite curious"),
]


def _turns(said: str, doing: str, feeling: str) -> list[ChatMessage]:
    return [ChatMessage("user", said), ChatMessage("assistant", json.dumps({"user": doing, "me": feeling}))]


_PREFIX = [
    ChatMessage("system", "For each message, say in JSON what the user is doing and how it makes you feel."),
    *(message for example in _EXAMPLES for message in _turns(*example)),
]


def appraisal_request(said: str) -> ChatRequest:
    """As background work it has a slot of its own, so the conversation's prefix stays cached."""
    asked = [*_PREFIX, ChatMessage("user", clip(said, _MESSAGE_TOKENS))]
    return ChatRequest(asked, max_tokens=40, temperature=0, json_schema=_SCHEMA, background=True)


def read_appraisal(answer: str) -> tuple[Mood | None, RelationChange | None]:
    try:
        picks = json.loads(answer)
        strength, mood = picks["me"].split()
        return Mood(mood=mood, intensity=_STRENGTHS[strength]), _CHANGES[picks["user"]]
    except (ValueError, LookupError, TypeError, AttributeError):
        return None, None
