"""Which recalled facts get the token budget first, and which are plans that have lapsed."""

from datetime import datetime

from fondly.recall.index.facts import FactIndex
from fondly.recall.rendering import RankedMemory
from fondly.recall.types import AlreadyInPrompt

_LEADING_FACTS = 4


def give_precedence(
    ranked: list[RankedMemory], facts: FactIndex, already: AlreadyInPrompt | None
) -> list[RankedMemory]:
    """A disputed fact follows the person's newer word. In a turn, the best facts go ahead of messages,
    since they are what the prompt had no room for."""
    if already:
        leading = [each for each in ranked if each.memory.fact_id][:_LEADING_FACTS]
        ranked = [_at_least(each, ranked[0].memory.score) for each in leading] + ranked
    placed: dict[str, RankedMemory] = {}
    for each in ranked:
        newer = each.memory.disputed_by
        if newer and not (already and newer in already.fact_ids):
            row = facts.row_of[newer]
            memory = facts.memory(row, each.memory.score, each.memory.channels)
            placed.setdefault(memory.id, RankedMemory(memory, facts.rows[row - 1].token_count, 0))
        placed.setdefault(each.memory.id, each)
    return list(placed.values())


def _at_least(each: RankedMemory, score: float) -> RankedMemory:
    memory = each.memory
    lifted = round(memory.channels.get("fact", 0) + score - memory.score, 3)
    update = {"score": score, "channels": memory.channels | {"fact": lifted}}
    return each._replace(memory=memory.model_copy(update=update))


def with_lapsed_marked(ranked: list[RankedMemory], facts: FactIndex, now: datetime) -> list[RankedMemory]:
    """`now` is in the person's time zone."""
    return [
        each._replace(memory=each.memory.model_copy(update={"lapsed_on": day}))
        if each.memory.fact_id and (day := facts.lapsed_on(each.memory.fact_id, now))
        else each
        for each in ranked
    ]
