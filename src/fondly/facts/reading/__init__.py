"""Reads facts out of a conversation, and summarises it. A model proposes; the checks in `ledger` decide."""

import asyncio
from collections.abc import Sequence

from fondly.facts.proposals import KnownFact, Reading, Said, SummaryOrder
from fondly.facts.reading.ledger import Ledger
from fondly.facts.reading.one_call import read_in_one_call
from fondly.facts.reading.stepwise import StepwiseReader
from fondly.facts.reading.summaries import summarise
from fondly.models.chat import ChatModel, SmallModel

__all__ = ["read"]


async def read(
    model: ChatModel,
    said: Sequence[Said],
    known: Sequence[KnownFact],
    *,
    timezone: str,
    summary: SummaryOrder | None = None,
    background: bool = False,
) -> Reading:
    """`said` is in order, and `known` has the most recently confirmed first. An unusable summary is ""."""
    has_news = any(each.unread and each.role == "user" and each.text.strip() for each in said)
    if not has_news:
        return await summarise(model, summary, timezone, background=background) if summary else Reading()
    ledger = await asyncio.to_thread(Ledger, said, known, timezone)
    if not isinstance(model, SmallModel):
        return await read_in_one_call(
            model, ledger, said, known, timezone=timezone, order=summary, background=background
        )
    written = await summarise(model, summary, timezone, background=background) if summary else Reading()
    usage = await StepwiseReader(model, ledger).read()
    return Reading(ledger.changes, written.summary, written.usage + usage)
