"""Reads and checks Fondly's own export, one conversation at a time."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from fondly._base.values import (
    Count,
    Emotion,
    Flag,
    Input,
    JsonObject,
    Moment,
    Name,
    PositiveCount,
    Reference,
    Role,
    StatedBy,
    Text,
    Words,
    invalid,
)
from fondly.conversations.types import Message, ToolCall
from fondly.errors import InvalidInput, StoreTooNew
from fondly.identity.export import FORMAT, VERSION
from fondly.identity.people import NewEndUser
from fondly.transfer.files import InputFile
from fondly.transfer.types import BadRow

T = TypeVar("T")

Id = Annotated[str, Field(pattern=r"^[a-z]+_[0-9A-Za-z_]{1,100}$")]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{1,128}$")]
Axis = Annotated[float, Field(ge=-1, le=1)]


class ExportedPerson(NewEndUser):
    id: Annotated[Id, Field(pattern=r"^eu_\w{1,100}$")]
    created_at: Moment
    digest_key: Digest


class ExportedAgent(Input):
    id: Id
    name: Name
    facts_scope: Literal["person", "agent"]
    relation_enabled: Flag


class ExportedMessage(Input):
    id: Id
    seq: PositiveCount
    role: Role
    name: Name | None
    content: Words
    emotions: list[Emotion]
    created_at: Moment
    private: Flag
    forgotten_spans: list[tuple[Count, Count]] | None
    client_id: Reference | None
    answers_seq: Count | None
    details: JsonObject | None
    refused: Flag = False

    @model_validator(mode="after")
    def _can_be_read_back(self) -> Self:
        try:
            Message(**dict(self), conversation_id="", **self.details or {})
        except (TypeError, ValidationError):
            raise ValueError("has details that are not a reply's") from None
        return self


class ExportedCalls(Input):
    message_id: Id
    calls: list[ToolCall]


class ExportedConversation(Input):
    id: Id
    agent_id: Id | None
    title: Text | None
    metadata: JsonObject
    context_window: PositiveCount
    auto_create_memories: Flag
    import_key: Reference | None
    created_at: Moment
    updated_at: Moment
    last_seq: Count
    turn_seq: Count
    read_seq: Count
    forgotten_seq: Count
    summary: Text | None
    summary_seq: Count
    summary_owed: Flag
    counted_in_relation: Flag
    messages: list[ExportedMessage]
    unanswered_calls: list[ExportedCalls] = Field(default_factory=list)

    @model_validator(mode="after")
    def _is_numbered_soundly(self) -> Self:
        for field in ("id", "seq", "client_id"):
            values = [value for each in self.messages if (value := getattr(each, field))]
            if len(set(values)) < len(values):
                raise ValueError(f"has two messages with the same {field}")
        if any(each.seq > self.last_seq for each in self.messages):
            raise ValueError("has a message past its last_seq")
        return self


class ExportedSource(Input):
    message_id: Id
    span_start: Count
    span_end: Count


class ExportedFact(Input):
    id: Id
    seq: Count
    text: Words
    digest: Digest
    topic: Text | None
    scope: Literal["person", "agent"]
    agent_id: Id | None
    source: Literal["conversation", "customer"]
    said_at: Moment
    created_at: Moment
    updated_at: Moment
    confirmed_at: Moment | None
    replaced_at: Moment | None
    replaced_by: Id | None
    sources: list[ExportedSource]
    stated_by: StatedBy | None = None
    everyone: Flag | None = None

    @model_validator(mode="after")
    def _fill_in_format_0005(self) -> Self:
        """As the store's own upgrade does."""
        if self.everyone is not None:
            return self
        corrected = bool(self.agent_id or self.topic) and self.updated_at > self.created_at
        stated = self.source == "customer"
        everyone = stated and self.scope == "person" and not corrected
        return self.model_copy(update={"stated_by": "application" if stated else None, "everyone": everyone})


class ExportedDigest(Input):
    digest: Digest
    kept_to: Text
    forgotten_at: Moment


class ExportedRelation(Input):
    agent_id: Id
    warmth: Axis
    trust: Axis
    disclosure: Axis
    note: Text | None
    recorded: Count
    turns: Count
    conversations: Count
    first_met_at: Moment
    last_seen_at: Moment


def is_export(source: InputFile) -> bool:
    try:
        return source.first_character() == "{" and source.first_object_has("format", FORMAT)
    except BadRow:
        # Whichever reader takes the file instead will say where it is broken.
        return False


class ExportFile:
    """Making one checks the whole file. Everything but the conversations is small enough to keep."""

    def __init__(self, source: InputFile) -> None:
        self._source = source
        parts = source.top_level(skipping="conversations")
        if parts.get("version") != VERSION:
            raise StoreTooNew(f"This release reads exports of version {VERSION} only. Upgrade Fondly.")

        def part(name: str, shape: type[T]) -> T:
            return _checked(name, TypeAdapter(shape), parts.get(name))

        self.person = part("end_user", ExportedPerson)
        self.agents = part("agents", list[ExportedAgent])
        self.facts = part("facts", list[ExportedFact])
        self.forgotten_facts = part("forgotten_facts", list[ExportedDigest])
        self.relations = part("relations", list[ExportedRelation])
        self.imported = part("imported", list[Digest])
        self.deleted = part("deleted", list[Id]) if "deleted" in parts else []
        named = {each.agent_id for each in self.facts} | {each.agent_id for each in self.relations}
        self.message_count = 0
        for conversation in self.conversations():
            named.add(conversation.agent_id)
            self.message_count += len(conversation.messages)
        if unlisted := named - {None, *(agent.id for agent in self.agents)}:
            raise InvalidInput.about("agents", f"lacks {unlisted.pop()}, which the export refers to")

    def conversations(self) -> Iterator[ExportedConversation]:
        shape = TypeAdapter(ExportedConversation)
        for place, value in self._source.json_values("conversations.item"):
            yield _checked(place, shape, value)


def _checked(place: str, shape: TypeAdapter[T], value: Any) -> T:
    try:
        return shape.validate_python(json.loads(json.dumps(value, default=float)))
    except ValidationError as error:
        raise BadRow.at(place, invalid(error.errors())) from None
    except RecursionError:
        raise BadRow.at(place, "this JSON is too deep") from None
