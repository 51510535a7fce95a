"""Turns a table's rows and JSON objects into messages, each with a mark that is the same on every reading."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from fondly._base.values import Input, Moment, made_storable, parse
from fondly.conversations.types import NewMessage
from fondly.errors import InvalidInput
from fondly.transfer.dates import Dates
from fondly.transfer.fields import Roles, has_zone_suffix, locate_fields, note_in, unused
from fondly.transfer.people import people_in
from fondly.transfer.sides import RoleCounts
from fondly.transfer.types import Incoming, Report, Thread, digest

_TEXT_PARTS = ("text", "input_text", "output_text")
_NO_DATE = ("n/a", "na", "nan", "nat", "null", "none", "-")
_STARTED = ("started_at", "startedAt", "start_time", "startTime", "inserted_at")
_UPDATED = ("updated_at", "updatedAt", "update_time")
_IN_METADATA = ("created_at", "timestamp", "title", "timezone")
_UNUSED_NOTED = 1000


@dataclass(frozen=True)
class ConversationHeader:
    """What an object with a list of `messages` says of them all."""

    label: str | None = None
    title: str | None = None
    time: datetime | None = None
    people: Mapping[str, str] = field(default_factory=dict)
    zone: str = ""


class _Started(Input):
    created_at: Moment | None


class _Row:
    def __init__(self, headings: Sequence[str], values: Sequence[Any]) -> None:
        self.found = locate_fields(tuple(headings))
        self.given = {
            name: values[at] for name, at in self.found.items() if at < len(values) and _is_given(values[at])
        }
        parts = ("created_at",) if "created_at" in self.given else ("date", "time")
        self._time_parts = {
            headings[self.found[part]]: self.given[part] for part in parts if part in self.given
        }

    def time(self, dates: Dates, place: str, zone: str = "") -> datetime | None:
        spelled = " ".join(map(str, self._time_parts.values()))
        if not spelled or spelled.casefold() in _NO_DATE:
            return None
        notes = [str(self.given.get("zone", "")), *map(note_in, self._time_parts), zone]
        return dates.read(f"{spelled} {self.given.get('half_of_day', '')}", place, notes)

    def former_time(self, dates: Dates, place: str) -> datetime | None:
        parts = (str(value) for heading, value in self._time_parts.items() if not has_zone_suffix(heading))
        spelled = " ".join(parts)
        return dates.without_notes(spelled, place) if spelled else None


class _Marker:
    def __init__(self) -> None:
        self._last: dict[str | None, str] = {}
        self._seen: Counter[int] = Counter()

    def mark(self, words: str, label: str | None, *, is_dated: bool) -> str:
        if is_dated:
            self._seen[short := int(words[:15], 16)] += 1
            self._last[label] = digest(words, self._seen[short])
        else:
            # With no time to tell it by, a message is known by all that came before it.
            self._last[label] = digest(words, self._last.get(label, ""))
        return self._last[label]


class Records:
    """Serves for one reading of a file, since a message's mark can depend on those before it."""

    def __init__(
        self, dates: Dates, roles: Roles, default_conversation: str | None, report: Report, sides: RoleCounts
    ) -> None:
        self._dates = dates
        self._roles = roles
        self._default_conversation = default_conversation
        self._report = report
        self._sides = sides
        self._threads: dict[str | None, Thread] = {}
        self._last_times: dict[str | None, datetime | None] = {}
        self._marker, self._former_marker = _Marker(), _Marker()
        self._label_above: str | None = None
        self._label_to_carry: str | None = None

    def wrapper(self, place: str, fields: dict[str, Any]) -> ConversationHeader:
        named = next(
            (fields[key] for key in ("conversation", "conversation_id", "id") if fields.get(key)), None
        )
        row = _Row(list(fields), list(fields.values()))
        about: dict[str, Any] = next(
            (fields[key] for key in ("metadata", "meta") if isinstance(fields.get(key), dict)), {}
        )
        keys = [key for key in _IN_METADATA if key in about]
        inner = _Row(keys, [about[key] for key in keys])
        zone = str(row.given.get("zone") or inner.given.get("zone") or "")
        time = row.time(self._dates, place, zone)
        if time is None and (started := next(filter(None, map(fields.get, _STARTED)), None)):
            time = self._dates.read(started, place, [zone])
        time = time or inner.time(self._dates, place, zone)
        if time is None and (ended := next(filter(None, map(fields.get, _UPDATED)), None)):
            time = self._dates.read(ended, place, [zone])
        time = parse(_Started, created_at=time).created_at
        title = row.given.get("title") or row.given.get("name") or inner.given.get("title")
        title = title or named or row.given.get("conversation")
        return ConversationHeader(str(named or digest(fields)), _label(title), time, people_in(fields), zone)

    def from_object(
        self, place: str, record: Any, wrapper: ConversationHeader | None = None
    ) -> Incoming | None:
        if not isinstance(record, dict):
            raise InvalidInput("this must be an object with a `role` and a `content`")
        return self._read(place, list(record), list(record.values()), wrapper or ConversationHeader())

    def from_row(self, place: str, headings: Sequence[str], cells: Sequence[str]) -> Incoming | None:
        return self._read(place, headings, cells, ConversationHeader())

    def _read(
        self, place: str, headings: Sequence[str], values: Sequence[Any], wrapper: ConversationHeader
    ) -> Incoming | None:
        row = _Row(headings, values)
        given, own_label = row.given, _label(row.given.get("conversation"))
        written = own_label or wrapper.label or self._default_conversation
        label = written if wrapper.label else self._carried(written)
        if not self._roles.knows(given.get("role")):
            self._sides.note_stranger(label, given.get("role"))
        role, content = self._roles.of(given.get("role")), _text_of(given.get("content"))
        if len(self._report.unused_fields) < _UNUSED_NOTED:
            self._report.unused_fields |= unused(headings, row.found)
        if role is None or (content is None and "tool_calls" in given):
            self._report.left_out["system, tool or hidden"] += 1
            return None
        if content is None and isinstance(given.get("content"), list):
            self._report.left_out["without text"] += 1
            return None
        self._sides.note(label, role)
        if len(values) > len(headings):
            raise InvalidInput(
                f"this row has {len(values)} cells and the header has {len(headings)}. "
                "Text that holds the separator must be in quotation marks"
            )
        if content is None:
            raise InvalidInput.about("content", "is missing")
        time, name = row.time(self._dates, place, wrapper.zone), _label(given.get("name"))
        emotions = _emotions(given.get("emotions"))
        message = parse(NewMessage, role=role, content=content, name=name, created_at=time, emotions=emotions)

        words = digest(label, role, name, message.content, message.created_at)
        mark = self._marker.mark(words, label, is_dated=time is not None)
        former_time = time and row.former_time(self._dates, place)
        former_words = digest(written, role, name, message.content, former_time)
        former = self._former_marker.mark(former_words, written, is_dated=former_time is not None)
        if label not in self._threads:
            title = (label and _label(given.get("title"))) or (
                wrapper.title if wrapper.label == label else label
            )
            # A small number is a place in one file, and the next file counts from 1 again.
            is_number = label != self._default_conversation and str(label).isdigit() and len(str(label)) <= 4
            self._threads[label] = Thread(
                words if label is None else digest(label),
                title and made_storable(title)[:255],
                wrapper.time,
                is_named=label is not None and not is_number,
            )
        self._last_times[label] = message.created_at or self._last_times.get(label) or wrapper.time
        if time is None:
            message = message.model_copy(update={"created_at": self._last_times[label]})
        people = {**wrapper.people, **people_in(dict(zip(headings, values, strict=False)))}
        if role == "user" and self._roles.pattern_for(given["role"]):
            people["role"] = str(given["role"]).strip()
        former_mark = None if former == mark else former
        return Incoming(self._threads[label], mark, message, people, time, None, former_mark)

    def _carried(self, label: str | None) -> str | None:
        """A row without a name is in the conversation above it, unless that one repeats its name row by row."""
        if label is not None:
            self._label_to_carry = None if label == self._label_above else label
        self._label_above = label
        return label or self._label_to_carry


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
            if not (isinstance(part, dict) and part.get("thought") is True)
        ]
        return "\n".join(part for part in parts if isinstance(part, str) and part.strip()) or None
    return content if content is None or isinstance(content, dict | bool) else str(content)


def _emotions(value: Any) -> Any:
    """A table's cell holds them as JSON."""
    try:
        return json.loads(value if isinstance(value, str) else json.dumps(value, default=float))
    except (ValueError, RecursionError):
        raise InvalidInput.about("emotions", 'must be like [{"label": "joy", "intensity": 0.5}]') from None
