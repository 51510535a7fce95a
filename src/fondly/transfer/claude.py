"""One conversation of Claude's export."""

import re
from typing import Any

from pydantic import BaseModel, Field

from fondly._base.values import made_storable
from fondly.transfer.fields import plain_name, role_of
from fondly.transfer.trees import Node, Tree
from fondly.transfer.types import digest

_SHOWN = ("text", "voicenote")
_NO_PARENT = "00000000-0000-4000-8000-000000000000"
# Stands where the page would draw a tool call.
_PLACEHOLDER = re.compile(r"(```\n)?This block is not supported on your current device yet\.(\n```)?")


class _Message(BaseModel):
    sender: str
    uuid: str | None = None
    parent_message_uuid: str | None = None
    created_at: Any = None
    text: str | None = None
    content: list[dict[str, Any]] | None = Field(default=None, fail_fast=True)

    def shown(self) -> str:
        blocks = [
            (plain_name(str(each.get("type", "text"))), each.get("text"))
            for each in self.content or ()
            if each
        ]
        texts = [text.strip() for kind, text in blocks if kind in _SHOWN and text and isinstance(text, str)]
        # `text` runs the reasoning into the answer, so it serves only where the blocks show none.
        if not texts and not any("thinking" in kind for kind, _ in blocks):
            texts = [self.text or ""]
        if self.sender == "assistant":
            texts = [_PLACEHOLDER.sub("", each).strip() for each in texts]
        return made_storable("\n\n".join(filter(None, texts))).strip()


class ClaudeConversation(BaseModel):
    chat_messages: list[_Message] = Field(fail_fast=True)
    uuid: str | None = None
    name: str | None = None
    created_at: Any = None
    current_leaf_message_uuid: str | None = None

    def as_tree(self) -> Tree:
        nodes: dict[str, Node] = {}
        ids, last = {_NO_PARENT, *filter(None, (each.uuid for each in self.chat_messages))}, None
        for message in self.chat_messages:
            # Older exports name no parents, and list one branch.
            parent = message.parent_message_uuid if message.parent_message_uuid in ids else last
            last = message.uuid or digest(last, message.sender, message.shown())
            nodes[last] = Node(parent, role_of(message.sender), message.shown(), message.created_at)
        newest = max(reversed(nodes), key=lambda key: str(nodes[key].time or ""), default=None)
        parents = {node.parent for node in nodes.values()}
        current = self.current_leaf_message_uuid or (last if newest in parents else newest)
        return Tree("claude", self.uuid, self.name, self.created_at, nodes, current)
