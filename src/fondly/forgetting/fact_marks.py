"""Finds the clauses that a forgotten or corrected fact came from, or that give it away."""

from collections.abc import Sequence

import sqlalchemy as sa

from fondly._base.values import Span
from fondly.conversations.types import StoredMessage
from fondly.facts import store as facts
from fondly.facts.types import Citation
from fondly.forgetting.corrections import says_the_old
from fondly.forgetting.judging import GOES, Judge, Said
from fondly.forgetting.marks import Marks
from fondly.forgetting.meaning import Meaning
from fondly.forgetting.reach import Reach
from fondly.recall.service import Recall
from fondly.text.passages import overlaps

# A quotation may run on into other news. Its likeliest clause goes, and any other with this chance.
_IF_QUOTED = 0.1
# A clause may say only the part of a fact that was corrected, and so be little like the whole.
_IN_DROPPED_WORDS = 0.2


class FactMarks(Marks):
    def __init__(
        self, recall: Recall, reach: Reach, judges: Sequence[Judge], sources: dict[str, Judge]
    ) -> None:
        """`sources` has, by fact id, the judge of what that fact was learnt from."""
        super().__init__(recall, reach, judges)
        self._sources = sources
        self._cited: dict[str, list[Citation]] = {}

    def _catch_up(self, connection: sa.Connection) -> None:
        cited: dict[str, list[Citation]] = {}
        for each in facts.citations(connection, self._sources):
            cited.setdefault(each.message_id, []).append(each)
        if cited != self._cited:
            # A reading has cited a message that may have been passed over.
            self._cited = cited
            self._start_again()
        super()._catch_up(connection)

    def _is_needed(self, message: StoredMessage) -> bool:
        return message.id in self._cited

    def _is_sure(self, judge: Judge, said: Said, span: Span) -> bool:
        for citation in self._cited.get(said.id, ()):
            if overlaps(span, [citation.span]):
                own = self._sources[citation.fact_id]
                best = max(
                    own.alone(said.clause(each)) for each in said.clauses if overlaps(each, [citation.span])
                )
                if own.alone(said.clause(span)) >= min(best, _IF_QUOTED):
                    return True
        return False


class CorrectionMarks(FactMarks):
    def __init__(self, recall: Recall, reach: Reach, fact_id: str, judge: Judge, new: Meaning) -> None:
        super().__init__(recall, reach, [judge], {fact_id: judge})
        self._new = new

    def _goes(self, judge: Judge, said: Said, span: Span, chance: float) -> bool:
        clause, old = judge.read(said.clause(span)), judge.target
        needed = _IN_DROPPED_WORDS if clause.terms & (old.terms - self._new.terms) else GOES
        return chance >= needed and says_the_old(clause, old, self._new)
