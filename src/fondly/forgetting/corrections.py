"""Tells a correction that only adds detail or rewords from one that takes the old words back."""

import math
from itertools import pairwise

from fondly.forgetting.heads import Signals, chance, load_heads
from fondly.forgetting.meaning import Meaning, likeness
from fondly.text.words import words

# By how much a clause must be more like the old words than the new, when some of them were replaced.
_LEANS = 0.06


def still_holds(old: Meaning, new: Meaning) -> bool:
    """Without the probes a denial would pass for a detail."""
    return old.probed and chance(load_heads()["correction"], correction_signals(old, new)) >= 0.5


def correction_signals(old: Meaning, new: Meaning) -> Signals:
    alike = likeness(new, old)
    pairs = old.tokens @ new.tokens.T
    least = float(pairs.max(1).min())
    before, after = (each.text.rstrip(".。").split() for each in (old, new))
    numbers = [{word for word in words(each.text) if word.isdigit()} for each in (old, new)]
    changed = {name: abs(new.probes[name] - old.probes[name]) for name in ("denial", "past", "wish")}
    return {
        **alike,
        **changed,
        "least_covered": least,
        "all_kept": max(least, alike["grams"]),
        "goes_on": new.text.startswith(old.text.rstrip(".。")),
        "longer": math.log(len(new.tokens) / len(old.tokens)),
        "same_opening": float(pairs[0, 0]),
        "someone_opens": max(new.probes["opens_with_someone"] - old.probes["opens_with_someone"], 0),
        "number_lost": not numbers[0] <= numbers[1],
        # As from York to New York.
        "name_grows": any(
            one.istitle() and one not in before and two.istitle() and two in before
            for one, two in pairwise(after)
        ),
    }


def says_the_old(clause: Meaning, old: Meaning, new: Meaning) -> bool:
    """What is as like the new words as the old says only the part that didn't change."""
    to_old, to_new = likeness(clause, old), likeness(clause, new)
    leaning = (2 * (to_old["cosine"] - to_new["cosine"]) + to_old["terms"] - to_new["terms"]) / 3
    if old.terms <= new.terms:
        return leaning > 0
    return leaning > _LEANS and bool(
        clause.terms & (old.terms - new.terms) or to_old["cosine"] - to_new["cosine"] > 2 * _LEANS
    )
