"""Reads facts out of a conversation, and summarises it. A model proposes; the checks in `checks` decide."""

from collections.abc import Sequence

from fondly._base.workers import Workers
from fondly.learning.reading.checks import FactChecker
from fondly.learning.reading.one_call import read_in_one_call
from fondly.learning.reading.stepwise import StepwiseReader
from fondly.learning.reading.summaries import summarise
from fondly.learning.types import KnownFact, Reading, SummaryRequest, TranscriptMessage
from fondly.models.chat import ChatModel
from fondly.models.profile import profile_of


async def read(
    workers: Workers,
    model: ChatModel,
    said: Sequence[TranscriptMessage],
    known: Sequence[KnownFact],
    *,
    timezone: str,
    summary: SummaryRequest | None = None,
    background: bool = False,
) -> Reading:
    """`said` is in order, and `known` has the most recently confirmed first. An unusable summary is ""."""
    if not any(each.is_news for each in said):
        return await summarise(model, summary, timezone, background=background) if summary else Reading()
    checker = await workers.run(FactChecker, said, known, timezone)
    if (embedded := profile_of(model).embedded) is None:
        return await read_in_one_call(
            workers, model, checker, said, known, timezone=timezone, order=summary, background=background
        )
    written = await summarise(model, summary, timezone, background=background) if summary else Reading()
    usage = await StepwiseReader(workers, embedded, checker).read()
    return Reading(checker.changes, written.summary, written.usage + usage, checker.refusals)
