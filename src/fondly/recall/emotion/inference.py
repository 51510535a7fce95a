"""Reads emotions from a message that came without any."""

import re
from collections.abc import Sequence

import numpy as np

from fondly._base.values import Emotion
from fondly.models.encoder import Floats
from fondly.recall.emotion.families import NAMES, family_of_word, listed_family
from fondly.recall.fitted.head import Head

_MOST_EMOTIONS = 3
_STRONG = (
    "so|very|really|extremely|incredibly|totally|completely|absolutely|super|utterly|this|much|more|most|too"
)
_MILD = "a bit|a little|slightly|somewhat|kind of|kinda|mildly|pretty|quite"
_SAID = re.compile(
    r"\b(?:i['’]?m|i am|i was|i['’]ve(?: never)? been|i have(?: never)? been|(?<!you )feel(?:ing)?|felt|what a|such a"
    r"|(?:makes?|made|making|has|got|left) me|(?:it['’]?s|is|was|been)(?= (?:\w+ )?\w+(?:ing|ful)\b))"
    rf"(?: (?:just|still|getting|feeling|honestly|(?P<strong>{_STRONG})|(?P<mild>{_MILD})))*+"
    r" (?P<word>[a-z]+)(?: and (?P<second>[a-z]+))?"
)
_SOLVED = re.compile(
    r"\b(?:(?:that|it) (?:really |finally )?(?:worked|helped|fixed it|did it|did the trick)"
    r"|works now|phew|feel(?:ing)? (?:much |a lot )?better)\b"
)
# Labels for a feeling, but in a sentence more often something else.
_AMBIGUOUS = frozenset(
    {"down", "blue", "low", "content", "warm", "love", "hate", "trust", "sorry", "interesting"}
)


def infer_emotions(head: Head | None, passages: Sequence[tuple[str, Floats]]) -> list[Emotion]:
    """From each passage's text and token vectors. With no feeling in them, the label is `neutral`."""
    if not passages:
        return []
    found: dict[str, float] = {}
    if head:
        chances = np.array([head.probabilities(vectors) for _, vectors in passages])
        # A feeling anywhere is the message's feeling, but it is neutral only if all of it is.
        found = head.chosen(np.where(np.array(head.labels) == "neutral", chances.min(0), chances.max(0)))
    for family, intensity in said_feelings(" ".join(text for text, _ in passages)).items():
        # The person's own word for it outweighs how sure the head was.
        label = next((label for label in found if listed_family(label) == family), NAMES[family])
        found[label] = intensity
        found.pop("neutral", None)
    strongest = sorted(found.items(), key=lambda each: -each[1])[:_MOST_EMOTIONS] or [("neutral", 0.5)]
    return [Emotion(label=label, intensity=round(level, 2), inferred=True) for label, level in strongest]


def said_feelings(text: str) -> dict[int, float]:
    """Feelings named outright, as in "I'm so stressed", by family. GoEmotions has no label for several."""
    text = text.lower()
    found = {NAMES.index("relief"): 0.6} if _SOLVED.search(text) else {}
    for match in _SAID.finditer(text):
        intensity = 0.4 if match["mild"] else 0.9 if match["strong"] else 0.7
        for word in (match["word"], match["second"]):
            if not word or (word in _AMBIGUOUS and not match[0].startswith("fe")):
                continue
            if (family := family_of_word(word)) is not None:
                found[family] = max(found.get(family, 0), intensity)
    return found
