"""Finds where agents have repeated a message that is being deleted."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from fondly._base.access import Access
from fondly._base.audience import Audience
from fondly.conversations.types import StoredConversation, StoredMessage
from fondly.forgetting.marks import Marks, unforgotten_passages
from fondly.forgetting.matching import Embed, FactMatcher
from fondly.text.passages import split_passages

# Each costs a pass over the later replies, and a pasted document is known by its opening.
_PASSAGES_COMPARED = 8


class Echoes(Marks):
    """Only agents' words are marked. What the person said elsewhere is theirs to delete."""

    def __init__(
        self,
        access: Access,
        conversation: StoredConversation,
        message: StoredMessage,
        taught: Sequence[str],
        still_known: Sequence[str],
        embed: Embed,
    ) -> None:
        """`taught` are the facts that go with the message."""
        passages = (message.content[start:end] for start, end in split_passages(message.content))
        texts = [*taught, *islice(passages, _PASSAGES_COMPARED)]
        audience = Audience(conversation.agent_id, message.private)
        super().__init__(
            access, message.end_user_id, audience, [FactMatcher(text, still_known, embed) for text in texts]
        )
        self._deleted = message
        self._taught = bool(taught)

    def _search(self, said: Iterator[StoredMessage]) -> None:
        deleted, answered = self._deleted, False
        for message in said:
            here = message.conversation_id == deleted.conversation_id
            is_later = message.seq > deleted.seq if here else message.created_at >= deleted.created_at
            if message.role != "assistant" or not is_later:
                continue
            passages = dict(unforgotten_passages(message))
            is_its_reply = here and (message.answers_seq == deleted.seq or not answered)
            answered |= here
            if self._is_in_tool_calls(message) or (is_its_reply and self._reacts(message, passages.values())):
                self._found[message.id].update(passages)
                continue
            for span, passage in passages.items():
                if any(each.is_said_in(passage) for each in self._matchers):
                    self._found[message.id].add(span)

    def _reacts(self, reply: StoredMessage, passages: Iterable[str]) -> bool:
        """A first reaction gives news away in any words, so the slightest link is enough."""
        if reply.answers_seq not in (None, self._deleted.seq) or reply.seq > self._deleted.seq + 1:
            return any(
                each.is_said_in(passage, answers_it=True) for passage in passages for each in self._matchers
            )
        return (
            self._taught
            or bool(reply.unforgotten_tool_calls)
            or any(each.bears_on(passage) for passage in passages for each in self._matchers)
        )
