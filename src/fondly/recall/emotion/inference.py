"""Reads emotions from a message that came without any."""

from collections.abc import Sequence

import numpy as np

from fondly._base.values import Emotion
from fondly.recall.emotion.families import NAMES, listed_family
from fondly.recall.encoding.embeddings import ReadPassage
from fondly.recall.fitted.head import Head

_MOST_EMOTIONS = 3
_SURE = 0.6
_LIKELY, _CLEAR, _STRONG = 0.4, 0.8, 0.3


def infer_emotions(head: Head | None, passages: Sequence[ReadPassage]) -> list[Emotion]:
    """With no feeling in the passages, the label is `neutral`."""
    if not passages:
        return []
    found: dict[str, float] = {}
    if head:
        chances = np.array([head.probabilities(each.vectors) for each in passages])
        # A feeling anywhere is the message's feeling, but it is neutral only if all of it is.
        found = head.chosen(np.where(np.array(head.labels) == "neutral", chances.min(0), chances.max(0)))
    # GoEmotions is comments on others' posts. The kinds know how people tell of their own lives.
    # A strong feeling is worth a label even when its family is in doubt.
    least = _LIKELY if max(each.signs["intense"] for each in passages) >= _STRONG else _CLEAR
    for family, name in enumerate(NAMES):
        if (chance := max(each.signs.get(f"felt_{name}", 0) for each in passages)) >= least:
            label = next((label for label in found if listed_family(label) == family), name)
            found[label] = max(chance, found.get(label, 0))
            found.pop("neutral", None)
    # How sure a head is of a feeling says little of how strong it is.
    strength = 0.65 + max(0.35 * each.signs["intense"] - 0.3 * each.signs["mild"] for each in passages)
    likeliest = sorted(found.items(), key=lambda each: -each[1])[:_MOST_EMOTIONS] or [("neutral", _SURE)]
    return [
        Emotion(label=label, intensity=round(min(chance / _SURE, 1) * strength, 2), inferred=True)
        for label, chance in likeliest
    ]
