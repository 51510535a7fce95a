"""Marks clauses as forgotten, which takes them out of recall, prompts, summaries and notes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa

from fondly._base.values import Span
from fondly.conversations import message_store
from fondly.conversations import store as conversations
from fondly.conversations.service import placement
from fondly.conversations.types import StoredMessage
from fondly.forgetting.joints import mended
from fondly.forgetting.judging import GOES, Judge, Said
from fondly.forgetting.rarity import Rarity
from fondly.forgetting.reach import Reach
from fondly.forgetting.shortlist import Shortlist
from fondly.recall.service import EncodedMessage, Recall
from fondly.recall.store import passages_of
from fondly.recall.types import Utterance
from fondly.relations import store as relations
from fondly.text.clauses import clause_spans, stretches, with_joints
from fondly.text.passages import merged
from fondly.text.secrets import MASK, could_be_bare_secret
from fondly.text.words import terms

# A model's own notes put things loosely, and cost little to lose.
_HINTS = 0.05
_TELLS = 0.7
_CLAUSES_OF_A_NOTE = 20


class _Candidate(NamedTuple):
    message: StoredMessage
    said: Said
    shares: dict[Span, float]
    """How much of the wanted words each clause has."""


class Marks:
    """The clauses that give away what the `judges` look for.

    `find` is slow and needs no transaction. `apply` runs under the person's lock, and judges only what is new.
    """

    def __init__(self, recall: Recall, reach: Reach, judges: Sequence[Judge]) -> None:
        """Call it with no connection in hand."""
        self._recall = recall
        self._reach = reach
        self._judges = judges
        nearest = (recall.similar_messages(reach.person_id, each.target.text) for each in judges)
        self._nearest = [id for same_rank in zip(*nearest, strict=False) for id in same_rank]
        self._searched_through: dict[str, int] = {}
        self._last: dict[str, str] = {}
        self._candidates: dict[str, _Candidate] = {}
        self._rarity = Rarity()
        self._found: dict[str, set[Span]] = defaultdict(set)
        self._encoded: dict[tuple[str, str], EncodedMessage] = {}
        self._hints_at_it = cache(self._judge_note)

    def find(self, connection: sa.Connection) -> None:
        self._catch_up(connection)
        self._marked(connection)
        self._telling_notes(connection)
        self._telling_summaries(connection)

    def found(self, connection: sa.Connection) -> list[tuple[StoredMessage, list[Span]]]:
        """Oldest first, with neighbouring clauses as one stretch."""
        return [
            (message, stretches(message.content, self._found[message.id]))
            for message in message_store.by_id(connection, self._found)
        ]

    def apply(self, connection: sa.Connection) -> None:
        self._catch_up(connection)
        person_id, marked = self._reach.person_id, self._marked(connection)
        places = {each.id: each for each in conversations.of_person(connection, person_id)}
        outdated = self._telling_summaries(connection)
        for message, _ in marked:
            message_store.rewrite(connection, message)
            if places[message.conversation_id].summary_seq >= message.seq:
                outdated.add(message.conversation_id)
        if marked:
            placed = [(placement(places[each.conversation_id], each), code) for each, code in marked]
            self._recall.replace_passages(connection, person_id, placed)
        for conversation_id in outdated:
            conversations.drop_summary(connection, conversation_id)
        for agent_id in self._telling_notes(connection):
            relations.drop_note(connection, person_id, agent_id)

    # What a kind of forgetting may change

    def _may_go(self, message: StoredMessage) -> bool:
        return True

    def _is_needed(self, message: StoredMessage) -> bool:
        """Whether to judge every clause of it, however long the history is."""
        return False

    def _is_sure(self, judge: Judge, said: Said, span: Span) -> bool:
        return False

    def _chance(self, judge: Judge, said: Said, span: Span, in_context: float) -> float:
        return in_context

    def _goes(self, judge: Judge, said: Said, span: Span, chance: float) -> bool:
        return chance >= GOES

    def _takes_whole(self, message: StoredMessage) -> bool:
        """A reply that was built on a telling tool call goes with it."""
        values = [
            each
            for call in message.unforgotten_tool_calls
            for each in _values([call.arguments, call.result, call.error])
        ]
        return bool(values) and self._hints_at_it("\n".join(values), by_words=True)

    # The search

    def _start_again(self) -> None:
        self._searched_through.clear()
        self._last.clear()
        self._rarity = Rarity()

    def _catch_up(self, connection: sa.Connection) -> None:
        new: list[StoredMessage] = []
        follows: dict[str, str | None] = {}
        for conversation in conversations.of_person(connection, self._reach.person_id):
            after = max(self._searched_through.get(conversation.id, 0), conversation.forgotten_seq)
            for message in message_store.walk(connection, conversation.id, after, conversation.last_seq):
                if self._reach.to_message(connection, conversation.agent_id, message.private):
                    follows[message.id] = self._last.get(conversation.id)
                    self._last[conversation.id] = message.id
                    if self._may_go(message):
                        new.append(message)
            self._searched_through[conversation.id] = conversation.last_seq
        if new and self._judges:
            self._shortlist(new, follows)
            self._judge()
        for message in filter(self._takes_whole, new):
            self._found[message.id].add((0, len(message.content)))

    def _shortlist(self, new: Sequence[StoredMessage], follows: dict[str, str | None]) -> None:
        shortlist = Shortlist(new, (each.target.terms for each in self._judges))
        chosen = shortlist.choose(self._nearest, self._is_needed)
        self._rarity.messages += len(new)
        for message in new:
            # What comes after a telling message may give it away in any words: "When is the baby due?"
            if message.id in chosen or self._rarity.is_nearby(message):
                text, clauses = message.unforgotten_text, chosen.get(message.id) or shortlist.clauses(message)
                if self._judges[0].target.probed:
                    clauses = mended(text, clauses)
                said = Said(message.id, text, clauses, message.role == "assistant", follows[message.id])
                shares = {span: shortlist.share(set(terms(said.clause(span)))) for span in clauses}
                self._candidates[message.id] = _Candidate(message, said, shares)
                if self._tells(said, shares):
                    self._rarity.note_telling(message)

    def _tells(self, said: Said, shares: dict[Span, float]) -> bool:
        return any(
            self._is_sure(judge, said, span)
            or self._rarity.discounted(judge.alone(said.clause(span), said.by_agent), share) >= _TELLS
            for judge in self._judges
            for span, share in shares.items()
        )

    def _judge(self) -> None:
        messages = [each.said for each in self._candidates.values()]
        for judge in self._judges:
            for said, span, in_context in judge.in_context(messages, self._is_sure):
                message, _, shares = self._candidates[said.id]
                chance = self._chance(judge, said, span, in_context)
                if not self._rarity.is_nearby(message):
                    chance = self._rarity.discounted(chance, shares[span])
                if self._goes(judge, said, span, chance):
                    self._found[said.id].add(span)

    def _judge_note(self, text: str, by_words: bool = False) -> bool:
        """`by_words` spares the encoder, where there can be many such texts: a clause must share a telling word."""
        for judge in self._judges:
            if by_words and judge.telling.isdisjoint(terms(text)):
                continue
            note = Said("", text, clause_spans(text))
            spans = (
                span
                for span in note.clauses
                if not (by_words and judge.telling.isdisjoint(terms(note.clause(span))))
            )
            if any(
                self._is_sure(judge, note, span) or judge.alone(note.clause(span)) >= _HINTS
                for span in islice(spans, _CLAUSES_OF_A_NOTE)
            ):
                return True
        return False

    def _telling_summaries(self, connection: sa.Connection) -> set[str]:
        return {
            each.id
            for each in conversations.of_person(connection, self._reach.person_id)
            if each.summary
            and self._reach.to_agent(connection, each.agent_id)
            and self._hints_at_it(each.summary, by_words=True)
        }

    def _telling_notes(self, connection: sa.Connection) -> list[str]:
        return [
            each.agent_id
            for each in relations.of_person(connection, self._reach.person_id)
            if each.note and self._reach.to_agent(connection, each.agent_id) and self._hints_at_it(each.note)
        ]

    # What is written

    def _marked(self, connection: sa.Connection) -> list[tuple[StoredMessage, EncodedMessage]]:
        """Each message as it is to be stored, and what recall is to keep of it."""
        masked = {each.message_id for each in passages_of(connection, self._found) if MASK in each.content}
        zones = {
            each.id: each.timezone for each in conversations.of_person(connection, self._reach.person_id)
        }
        marked = []
        for message, spans in self.found(connection):
            # Only the question showed that this answer is a secret, so its rest can't be masked afresh.
            if message.id in masked and could_be_bare_secret(message.content):
                spans = [(0, len(message.content))]
            cuts = [*with_joints(message.unforgotten_text, spans), *(message.forgotten_spans or ())]
            message = message._replace(
                forgotten_spans=merged((start, end) for start, end in cuts) or [(0, 0)]
            )
            if (key := (message.id, message.unforgotten_text)) not in self._encoded:
                said = Utterance(
                    message.role,
                    message.name,
                    message.content,
                    message.created_at,
                    message.emotions or None,
                    message.forgotten_spans or (),
                )
                [self._encoded[key]] = self._recall.encode_messages([said], zones[message.conversation_id])
            marked.append((message, self._encoded[key]))
        return marked


def _values(data: Any, key: str = "") -> Iterator[str]:
    """Each text or number in some JSON, after its key."""
    if isinstance(data, dict | list):
        pairs: Iterable[tuple[str, Any]] = (
            data.items() if isinstance(data, dict) else ((key, each) for each in data)
        )
        for name, each in pairs:
            yield from _values(each, name)
    elif data is not None:
        yield f"{key.replace('_', ' ')} {data}".strip()
