"""One space for every emotion label: a few families, each with a valence and an arousal."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from fondly._base.values import Emotion
from fondly.models.encoder import Encoder, Floats
from fondly.recall.encoding.embeddings import unit
from fondly.text.words import stem, words


class Family(NamedTuple):
    name: str
    valence: float
    arousal: float
    words: str


# Stored memories hold their feelings in this order.
FAMILIES = (
    Family("frustration", -0.6, 0.65, "frustrated annoyed irritated exasperated impatient stuck aggravated "
           "bothered grumpy cranky disapproval dissatisfied peeved irked vexed fed "
           "miffed displeased disgruntled irritable agitated"),
    Family("anger", -0.8, 0.9, "angry furious mad rage enraged livid outraged hate hatred resentful "
           "infuriating hostile bitter disgust contempt jealous jealousy envy envious irate pissed "
           "fuming seething indignant offended betrayed"),
    Family("stress", -0.6, 0.75, "stressful anxious anxiety nervous worried overwhelmed tense tension "
           "pressure uneasy concerned apprehensive frazzled restless insecure swamped distress "
           "jittery edgy fretful troubled vulnerable"),
    Family("fear", -0.75, 0.85, "afraid scared scary terrified terror frightened panic panicked dread "
           "alarmed horror horrified fearful"),
    Family("sadness", -0.75, 0.25, "sad saddest unhappy depressed miserable grief grieving sorrow heartbroken "
           "lonely loneliness upset hurt disappointed hopeless despair gloomy melancholy devastated "
           "discouraged homesick crying cried down blue low "
           "dejected despondent gutted glum wistful helpless defeated mournful forlorn rejected"),
    Family("shame", -0.55, 0.45, "ashamed embarrassed guilt guilty remorse regret humiliated mortified sorry"),
    Family("tiredness", -0.35, 0.1, "tired exhausted drained weary fatigue burnout bored boredom sleepy "
           "apathy apathetic numb lethargic"),
    Family("confusion", -0.2, 0.45, "confused puzzled baffled perplexed unsure uncertain doubt bewildered "
           "skeptical sceptical hesitant conflicted"),
    Family("surprise", 0.1, 0.8, "surprised amazed astonished shocked stunned awe realization"),
    Family("curiosity", 0.2, 0.5, "curious interested intrigued fascinated thoughtful focused"),
    Family("relief", 0.6, 0.2, "relieved calm calmer relaxed peaceful serene reassured content comforted satisfied "
           "satisfaction"),
    Family("hope", 0.45, 0.45, "hopeful optimism optimistic confident determined motivated inspired desire "
           "encouraged approval trust"),
    Family("affection", 0.75, 0.4, "love caring grateful gratitude thankful admiration warm warmth tender "
           "fond compassion empathy sympathy sympathetic nostalgia nostalgic friendly"),
    Family("joy", 0.85, 0.6, "happy happier happiest glad joyful delighted cheerful pleased amused playful "
           "enjoyment bliss overjoyed jubilant chuffed gleeful upbeat merry"),
    Family("excitement", 0.8, 0.9, "excited thrilled ecstatic elated eager enthusiastic anticipation stoked "
           "euphoric giddy exhilarated pumped energized energetic"),
    Family("pride", 0.75, 0.55, "proud proudest accomplished triumphant triumph"),
)  # fmt: skip
NAMES = [family.name for family in FAMILIES]
VALENCE = np.array([family.valence for family in FAMILIES], np.float32)
AROUSAL = np.array([family.arousal for family in FAMILIES], np.float32)
_DISTANCE = np.hypot(VALENCE[:, None] - VALENCE, AROUSAL[:, None] - AROUSAL)
NEARNESS: Floats = np.maximum(np.eye(len(FAMILIES)), 0.6 * np.exp(-((_DISTANCE / 0.35) ** 2))).astype(
    np.float32
)
"""How far one family stands in for another."""

_WORDS = {word: at for at, family in enumerate(FAMILIES) for word in (family.name, *family.words.split())}
_STEMS = {stem(word): at for word, at in _WORDS.items()}
_NO_FEELING = frozenset({"neutral", "none", "indifferent", "not", "no"})
_NEAR_ENOUGH = 0.4

Locate = Callable[[str], int | None]
"""Finds a label's family."""


def family_of_word(word: str) -> int | None:
    return _STEMS.get(stem(word))


@lru_cache(maxsize=4096)
def listed_family(label: str) -> int | None:
    parts = words(label)
    if _NO_FEELING.intersection(parts):
        return None
    return next((family for family in map(family_of_word, parts) if family is not None), None)


@lru_cache(maxsize=4096)
def nearest_family(encoder: Encoder, label: str) -> int | None:
    """A label that isn't listed goes with the listed word that the encoder finds closest."""
    if (listed := listed_family(label)) is not None or _NO_FEELING.intersection(words(label)):
        return listed
    centre, vectors = _listed_vectors(encoder)
    cosines = vectors @ unit(_embedded(encoder, label) - centre)
    return list(_WORDS.values())[cosines.argmax()] if cosines.max() >= _NEAR_ENOUGH else None


def feeling(emotions: Iterable[Emotion], locate: Locate) -> Floats:
    """The intensity of each family."""
    intensities = np.zeros(len(FAMILIES), np.float32)
    for emotion in emotions:
        if (family := locate(emotion.label)) is not None:
            intensities[family] = max(intensities[family], emotion.intensity)
    return intensities


def _embedded(encoder: Encoder, word: str) -> Floats:
    return unit(encoder.encode(f"feeling {word}").vectors.mean(0))


@cache
def _listed_vectors(encoder: Encoder) -> tuple[Floats, Floats]:
    vectors = np.array([_embedded(encoder, word) for word in _WORDS])
    return vectors.mean(0), unit(vectors - vectors.mean(0))
