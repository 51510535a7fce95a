"""The names that people give a message's fields and roles."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from fondly.errors import InvalidInput
from fondly.transfer.types import quoted
from fondly.values import Role

# Where a file has several of a field's names, the earliest here is taken.
_NAMES = {
    "role": ("role", "sender", "author", "from", "speaker"),
    "content": ("content", "text", "message", "body"),
    "created_at": ("createdat", "timestamp", "datetime", "created", "createtime", "sentat"),
    "date": ("date",),
    "time": ("time",),
    "name": ("name", "speakername", "speaker"),
    "conversation": (
        "conversation", "conversationid", "thread", "threadid", "session", "sessionid", "chat", "chatid",
    ),
    "emotions": ("emotions",),
    "tool_calls": ("toolcalls", "functioncall"),
}  # fmt: skip
_ROLES: dict[str, Role | None] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "agent", "model", "gpt", "chatgpt"), "assistant"),
    **dict.fromkeys(("system", "developer", "tool", "function", "critic", "unknown"), None),
}


def _plain(name: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=64)
def locate_fields(headings: tuple[str, ...]) -> dict[str, int]:
    """Where each field stands among a table's headings or an object's keys."""
    plain = [_plain(heading) for heading in headings]
    found: dict[str, int] = {}
    for field, names in _NAMES.items():
        free = (name for name in names if name in plain and plain.index(name) not in found.values())
        if name := next(free, None):
            if plain.count(name) > 1:
                raise InvalidInput.about(field, "is given twice")
            found[field] = plain.index(name)
    return found


def unused(headings: Iterable[str], found: dict[str, int]) -> set[str]:
    return {each.strip() for at, each in enumerate(headings) if each.strip() and at not in found.values()}


def role_of(value: object) -> Role | None:
    """None for what is said to or by a program rather than a person."""
    if value is None:
        raise InvalidInput.about("role", "is missing")
    if (name := _plain(str(value))) not in _ROLES:
        raise InvalidInput.about("role", f"must be user or assistant, not {quoted(value)}")
    return _ROLES[name]
