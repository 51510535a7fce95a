"""Tells which values of `about` stand for the same someone: "Ana", "ana" and "sister Ana"."""

from collections import defaultdict
from collections.abc import Iterable

import regex

from fondly.text.words import STOP_WORDS, fold

_WORD = regex.compile(r"[^\s,;:()（）、，]+")


def _words(label: str) -> list[str]:
    found = _WORD.findall(label.rstrip(".")) or [label]
    while len(found) > 1 and fold(found[0]) in ("my", "their", "the"):
        found = found[1:]
    return found


def _key(label: str) -> frozenset[str]:
    return frozenset(map(fold, _words(label)))


def _is_of_another(label: str) -> bool:
    """As in "husband of Ana" or "Mann von Ana", who aren't Ana."""
    first, *rest = _words(label)
    return any(
        word.islower() and (len(word) <= 2 or word in STOP_WORDS or (first.istitle() and len(word) == 3))
        for word in rest[:-1]
    )


def group(labels: Iterable[str]) -> dict[str, list[str]]:
    """The labels of each someone, under the name to show.

    A name joins a longer label that holds it, unless two different ones do. A bare relation joins
    nothing, since "friend" needn't be "friend Tom".
    """
    spellings: dict[frozenset[str], list[str]] = defaultdict(list)
    for label in dict.fromkeys(labels):
        spellings[_key(label)].append(label)
    capitalised = {
        fold(word)
        for each in spellings.values()
        for label in each
        for word in _words(label)
        if not word.islower()
    }
    holders = defaultdict(list)
    for key, (label, *_) in spellings.items():
        if not _is_of_another(label):
            for word in key:
                holders[word].append(key)
    joined: dict[frozenset[str], list[str]] = defaultdict(list)
    for key, same in spellings.items():
        longer = [other for other in holders[min(key)] if key < other] if key & capitalised else []
        fullest = max(longer, key=len, default=key)
        joined[fullest if all(other <= fullest for other in longer) else key] += same
    return {
        min(same, key=lambda label: (len(_words(label)), label.islower())): same for same in joined.values()
    }


def same_as(wanted: str, labels: Iterable[str]) -> list[str]:
    """Those of the labels that stand for the wanted someone."""
    known = list(labels)
    candidates = known if _key(wanted) in map(_key, known) else [*known, wanted]
    return next(same for same in group(candidates).values() if _key(wanted) in map(_key, same))
