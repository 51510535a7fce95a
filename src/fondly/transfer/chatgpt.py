"""One conversation of ChatGPT's export."""

import re
from typing import Any

from pydantic import BaseModel

from fondly._base.values import made_storable
from fondly.transfer.fields import role_of
from fondly.transfer.trees import Node, Tree

_SHOWN = ("text", "multimodal_text")
_HIDDEN = ("is_visually_hidden_from_conversation", "is_thinking_preamble_message")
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
    channel: str | None = None
    metadata: dict[str, Any] | None = None

    def is_shown(self) -> bool:
        return (
            role_of(self.author.role) is not None
            and self.recipient in (None, "all")
            and self.channel != "analysis"
            and not any(map((self.metadata or {}).get, _HIDDEN))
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

    def as_node(self) -> Node:
        if (message := self.message) is None:
            return Node(self.parent, is_message=False)
        role = role_of(message.author.role) if message.is_shown() else None
        return Node(self.parent, role, message.text(), message.create_time)


class ChatGptConversation(BaseModel):
    mapping: dict[str, _Node]
    current_node: str | None = None
    id: str | None = None
    conversation_id: str | None = None
    title: str | None = None
    create_time: Any = None
    is_do_not_remember: bool | None = None

    def as_tree(self) -> Tree:
        return Tree(
            product="chatgpt",
            id=self.conversation_id or self.id,
            title=self.title,
            time=self.create_time,
            nodes={key: node.as_node() for key, node in self.mapping.items()},
            current=self.current_node,
            is_remembered=not self.is_do_not_remember,
        )
