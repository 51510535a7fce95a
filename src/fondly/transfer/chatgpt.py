"""One conversation of ChatGPT's export, which is a tree: each edit or regenerated answer starts a branch."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from fondly.conversations.types import NewMessage
from fondly.errors import InvalidInput
from fondly.transfer.dates import Dates
from fondly.transfer.fields import role_of
from fondly.transfer.types import Incoming, Report, digest
from fondly.values import invalid, made_storable, parse

_SHOWN = ("text", "multimodal_text")
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue201]*\ue201')
# Where the page would draw a citation or a widget.
_MARKERS = re.compile("\ue200[^\ue201]*\ue201|[\ue203-\ue206]|【\\d+(:\\d+)?†[^】]*】")


class _Author(BaseModel):
    role: str


class _Content(BaseModel):
    content_type: str = "text"
    parts: list[Any] | None = None


class _Message(BaseModel):
    author: _Author
    content: _Content | None = None
    create_time: Any = None
    recipient: str | None = None
    metadata: dict[str, Any] | None = None

    def is_shown(self) -> bool:
        return (
            role_of(self.author.role) is not None
            and self.recipient in (None, "all")
            and not (self.metadata or {}).get("is_visually_hidden_from_conversation")
            and (self.content is None or self.content.content_type in _SHOWN)
        )

    def text(self) -> str:
        parts = (self.content and self.content.parts) or []
        # Of the parts that are objects, only the transcript of something spoken has text.
        texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
        text = "\n".join(each for each in texts if isinstance(each, str) and each.strip())
        return made_storable(_MARKERS.sub("", _ENTITY.sub(r"\1", text))).strip()


class _Node(BaseModel):
    parent: str | None = None
    message: _Message | None = None


class Tree(BaseModel):
    mapping: dict[str, _Node]
    current_node: str | None = None
    id: str | None = None
    conversation_id: str | None = None
    title: str | None = None
    create_time: Any = None

    @staticmethod
    def of(conversation: dict[str, Any]) -> "Tree":
        try:
            return Tree.model_validate(conversation)
        except ValidationError as error:
            raise invalid(error.errors()) from None

    def messages(self, dates: Dates, place: str, report: Report, *, all_branches: bool) -> Iterator[Incoming]:
        every = self._in_order()
        wanted = every if all_branches or not every else self._branch_to(self._end(every))
        others = (self.mapping[key].message for key in set(every) - set(wanted))
        report.left_out["on other branches (--all-branches takes them)"] += sum(
            bool(each and each.is_shown() and each.text()) for each in others
        )
        thread = digest("chatgpt", self.conversation_id or self.id or [every[:2], self.create_time])
        title = made_storable(self.title or "")[:255] or None
        said = [(key, message) for key in wanted if (message := self.mapping[key].message)]
        time = self.create_time or next((each.create_time for _, each in said if each.create_time), None)
        for key, message in said:
            time = message.create_time or time
            if not message.is_shown():
                report.left_out["system, tool or hidden"] += 1
            elif not (text := message.text()):
                report.left_out["without text"] += 1
            else:
                created_at = dates.read(time, place) if time else None
                new = parse(
                    NewMessage, role=role_of(message.author.role), content=text, created_at=created_at
                )
                yield Incoming(thread, title, digest(thread, key), new)

    def _in_order(self) -> list[str]:
        """Every node after its parent, and one branch after another."""
        children: dict[str | None, list[str]] = defaultdict(list)
        for key, node in self.mapping.items():
            children[node.parent if node.parent in self.mapping else None].append(key)
        ordered, waiting = [], children[None][::-1]
        while waiting:
            ordered.append(key := waiting.pop())
            waiting += sorted(children[key], key=self._time_of)[::-1]
        if len(ordered) < len(self.mapping):
            raise InvalidInput.about("mapping", "has messages that are their own ancestors")
        return ordered

    def _time_of(self, key: str) -> float:
        message = self.mapping[key].message
        try:
            return float(message.create_time if message else 0)
        except (TypeError, ValueError):
            return 0

    def _end(self, every: list[str]) -> str:
        return self.current_node if self.current_node and self.current_node in self.mapping else every[-1]

    def _branch_to(self, end: str) -> list[str]:
        branch = [end]
        while (parent := self.mapping[branch[-1]].parent) is not None and parent in self.mapping:
            branch.append(parent)
        return branch[::-1]
