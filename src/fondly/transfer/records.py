"""Turns a table's rows and JSON objects into messages, each with a mark that is the same on every reading."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from fondly.conversations.types import NewMessage
from fondly.errors import InvalidInput
from fondly.transfer.dates import Dates
from fondly.transfer.fields import locate_fields, role_of, unused
from fondly.transfer.types import Incoming, Report, digest
from fondly.values import made_storable, parse

_TEXT_PARTS = ("text", "input_text", "output_text")
_NO_DATE = ("n/a", "na", "nan", "nat", "null", "none", "-")


@dataclass
class _Thread:
    key: str
    last_mark: str = ""
    last_time: datetime | None = None


class Records:
    """Serves for one reading of a file, since a message's mark can depend on those before it."""

    def __init__(self, dates: Dates, default_conversation: str | None, report: Report) -> None:
        self._dates = dates
        self._default_conversation = default_conversation
        self._report = report
        self._threads: dict[str | None, _Thread] = {}
        self._seen: Counter[int] = Counter()

    def from_object(self, place: str, record: Any, conversation: str | None = None) -> Incoming | None:
        if not isinstance(record, dict):
            raise InvalidInput("this must be an object with a `role` and a `content`")
        return self._read(place, list(record), list(record.values()), conversation)

    def from_row(self, place: str, headings: Sequence[str], cells: Sequence[str]) -> Incoming | None:
        if len(cells) > len(headings):
            raise InvalidInput(
                f"this row has {len(cells)} cells and the header has {len(headings)}. "
                "Text that holds the separator must be in quotation marks"
            )
        return self._read(place, headings, cells, None)

    def _read(
        self, place: str, headings: Sequence[str], values: Sequence[Any], conversation: str | None
    ) -> Incoming | None:
        found = locate_fields(tuple(headings))
        self._report.unused_fields |= unused(headings, found)
        given = {
            field: values[at] for field, at in found.items() if at < len(values) and _is_given(values[at])
        }
        role, content = role_of(given.get("role")), _text_of(given.get("content"))
        if role is None or (content is None and "tool_calls" in given):
            self._report.left_out["system, tool or hidden"] += 1
            return None
        if content is None and isinstance(given.get("content"), list):
            self._report.left_out["without text"] += 1
            return None
        if content is None:
            raise InvalidInput.about("content", "is missing")
        parts = ("created_at",) if "created_at" in given else ("date", "time")
        spelled = " ".join(str(given[part]) for part in parts if part in given)
        time = self._dates.read(spelled, place) if spelled and spelled.casefold() not in _NO_DATE else None
        name, label = _label(given.get("name")), _label(given.get("conversation"))
        emotions = _emotions(given.get("emotions"))
        message = parse(NewMessage, role=role, content=content, name=name, created_at=time, emotions=emotions)
        return self._marked(message, label or conversation or self._default_conversation)

    def _marked(self, message: NewMessage, label: str | None) -> Incoming:
        words = digest(label, message.role, message.name, message.content, message.created_at)
        thread = self._threads.setdefault(label, _Thread(words if label is None else digest(label)))
        if message.created_at is None:
            # With no time to tell it by, a message is known by all that came before it.
            thread.last_mark = digest(words, thread.last_mark)
            message = message.model_copy(update={"created_at": thread.last_time})
        else:
            self._seen[short := int(words[:15], 16)] += 1
            thread.last_mark, thread.last_time = digest(words, self._seen[short]), message.created_at
        return Incoming(thread.key, label and made_storable(label)[:255], thread.last_mark, message)


def _is_given(value: object) -> bool:
    return value is not None and value == value and (not isinstance(value, str) or bool(value.strip()))


def _label(value: object) -> str | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else str(value).strip()


def _text_of(content: Any) -> Any:
    if isinstance(content, list):
        parts = [
            part.get("text") if isinstance(part, dict) and part.get("type", "text") in _TEXT_PARTS else part
            for part in content
        ]
        return "\n".join(part for part in parts if isinstance(part, str) and part.strip()) or None
    return content if content is None or isinstance(content, dict | bool) else str(content)


def _emotions(value: Any) -> Any:
    """A table's cell holds them as JSON."""
    try:
        return json.loads(value if isinstance(value, str) else json.dumps(value, default=float))
    except (ValueError, RecursionError):
        raise InvalidInput.about("emotions", 'must be like [{"label": "joy", "intensity": 0.5}]') from None
