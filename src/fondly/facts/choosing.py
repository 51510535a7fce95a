"""Chooses the facts for a prompt's cached prefix. Those left out can still come with a turn's recall."""

from collections.abc import Callable, Sequence

from fondly.facts.types import StoredFact
from fondly.text.words import fold


def naming_whom(fact: StoredFact) -> StoredFact:
    if fact.about and fold(fact.about) not in fold(fact.text):
        return fact._replace(text=f"(About {fact.about}) {fact.text}")
    return fact


def that_fit(
    known: Sequence[StoredFact],
    room: int,
    count_tokens: Callable[[str], int],
    worded: Callable[[StoredFact], StoredFact],
) -> list[StoredFact]:
    """The first of `store.seen_by`, listed as they were learnt so that the prefix holds still.

    A disputed fact comes only after the person's newer word, and both say which is current.
    """
    seen = {fact.id: fact for fact in known}
    disputing = {fact.disputed_by for fact in known}
    chosen: dict[str, StoredFact] = {}
    for wanted in known:
        newer = seen.get(wanted.disputed_by or "")
        for fact in filter(None, [newer, wanted]):
            if fact.id in chosen:
                continue
            fact = naming_whom(worded(fact))
            if fact.disputed_by in seen:
                fact = fact._replace(text=f"{fact.text} (Older: the user has since said otherwise.)")
            elif fact.id in disputing:
                fact = fact._replace(text=f"{fact.text} (Current: the user's newer word.)")
            if (size := count_tokens(fact.text) + 1) > room:
                break
            chosen[fact.id], room = fact, room - size
        if wanted.id not in chosen and not (wanted.pinned or wanted.weighty):
            break
    return sorted(chosen.values(), key=lambda fact: fact.seq)
