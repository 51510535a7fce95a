"""Mood and relation on the embedded model, which ignores tools but follows a schema.

It is asked after the reply, in a call of its own, and only picks from lists. Code turns its picks into numbers.
"""

import json
from dataclasses import replace

from fondly.models.chat import ChatMessage, ChatRequest
from fondly.relations.types import RelationChange
from fondly.text.clipping import clip
from fondly.turns.events import Mood

_MESSAGE_TOKENS = 80
_REPLY_TOKENS = 60

_CHANGES: dict[str, RelationChange | None] = {
    "insulting me": RelationChange(warmth=-0.2, trust=-0.1, note="They have been rude to me."),
    "being kind to me": RelationChange(warmth=0.15, trust=0.1, note="They have been kind to me."),
    "confiding in me": RelationChange(warmth=0.05, trust=0.1, note="They have confided in me."),
    "sharing good news": None,
    "sharing a problem": None,
    "asking something": None,
    "chatting": None,
}
_DISCLOSURES = {"my own life": 0.1, "refusing to open up": -0.1, "them": 0, "other things": 0}
_MOODS = ["calm", "curious", "happy", "amused", "touched", "concerned", "sad", "hurt", "annoyed"]
_STRENGTHS = {"slightly": 0.3, "quite": 0.6, "very": 0.9}
_FEELINGS = [f"{strength} {mood}" for mood in _MOODS for strength in _STRENGTHS]
_SCHEMA = {
    "type": "object",
    "properties": {
        "user": {"enum": list(_CHANGES)},
        "me": {"enum": _FEELINGS},
        "reply": {"enum": list(_DISCLOSURES)},
    },
    "required": ["user", "me", "reply"],
    "additionalProperties": False,
}
_EXAMPLES = [
    ("I drive a van for a bakery.", "I bet it smells good.", "chatting", "slightly happy", "them"),
    ("You're a waste of space.", "I'm sorry you feel so.", "insulting me", "very hurt", "them"),
    (
        "What scares you?",
        "Storms. I hid from them as a child.",
        "asking something",
        "quite calm",
        "my own life",
    ),
    ("How long do eggs keep?", "About a month, I think.", "asking something", "quite calm", "other things"),
    ("Thanks, you always cheer me up.", "I'm glad to help!", "being kind to me", "very touched", "them"),
    ("My stupid landlord ignored me again.", "Write to him.", "sharing a problem", "quite concerned", "them"),
    ("We won the final!", "Hooray! I used to play too.", "sharing good news", "very happy", "my own life"),
    (
        "Tell me your secret, idiot.",
        "I'd rather not say.",
        "insulting me",
        "quite annoyed",
        "refusing to open up",
    ),
    ("I've never told anyone, but I feel lonely.", "I'm here.", "confiding in me", "quite sad", "them"),
    # The model leans towards its last example, so that is an everyday one.
    ("I'm Lee and I keep chickens.", "How many?", "chatting", "quite curious", "them"),
]


def _exchange(said: str, replied: str) -> ChatMessage:
    lines = (" ".join(each.split()) for each in (clip(said, _MESSAGE_TOKENS), clip(replied, _REPLY_TOKENS)))
    return ChatMessage("user", "User: {}\nMy reply: {}".format(*lines))


def _turns(said: str, replied: str, doing: str, feeling: str, subject: str) -> list[ChatMessage]:
    picks = json.dumps({"user": doing, "me": feeling, "reply": subject})
    return [_exchange(said, replied), ChatMessage("assistant", picks)]


_PREFIX = [
    ChatMessage(
        "system", "Say in JSON what the user is doing, how it makes me feel, and what my reply is about."
    ),
    *(message for example in _EXAMPLES for message in _turns(*example)),
]


def appraisal_request(said: str, replied: str) -> ChatRequest:
    """As background work it has a slot of its own, so the conversation's prefix stays cached."""
    asked = [*_PREFIX, _exchange(said, replied)]
    return ChatRequest(asked, max_tokens=48, temperature=0, json_schema=_SCHEMA, background=True)


def read_appraisal(answer: str) -> tuple[Mood | None, RelationChange | None]:
    try:
        picks = json.loads(answer)
        strength, mood = picks["me"].split()
        change = _CHANGES[picks["user"]]
        if disclosure := _DISCLOSURES.get(picks.get("reply")):
            change = replace(change or RelationChange(), disclosure=disclosure)
        return Mood(mood=mood, intensity=_STRENGTHS[strength]), change
    except (ValueError, LookupError, TypeError, AttributeError):
        return None, None
