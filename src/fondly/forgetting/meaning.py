"""A short text as the encoder and its words show it, and how two of them compare."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from fondly.facts.topics import HEAD_FILE, TOPICS, classify
from fondly.models.encoder import MULTILINGUAL, Floats
from fondly.recall.encoding.embeddings import Embedder, load_embedder
from fondly.text.words import content_terms, words

PROBES = Path(__file__).with_name("probes.npz")
_OPENING_TOKENS = 4
# How far capitals speak for a name, where the probe gives a name 1 and a subject -1.
_CAPITALS_COUNT = 0.4


@dataclass(frozen=True)
class Meaning:
    text: str
    vector: Floats
    tokens: Floats
    keywords: Floats
    """The tokens that aren't in stop words, or else all."""
    terms: frozenset[str]
    grams: frozenset[str]
    """Runs of four letters, which match across endings that no stemmer here knows."""
    probes: dict[str, float]
    """From 0 to 1, whether it holds each kind of word: a pronoun of some person, a relative, a denial."""
    probed: bool
    """False under an encoder that the probes weren't fitted to. They are all 0 then."""
    someone: Floats
    """The token that is most like a word for someone else."""
    topics: Floats
    """How far it leans to each topic that a fact can have. They add up to 1 if it is `probed`."""

    @property
    def names(self) -> set[str]:
        """The terms of its capitalised words, but for the first."""
        return set(content_terms(" ".join(word for word in self.text.split()[1:] if word[0].isupper())))

    @property
    def is_name(self) -> bool:
        """For a few words. A name's likeness to other words means nothing."""
        if not self.probed:
            return self.text.istitle()
        lean = _CAPITALS_COUNT * self.text.istitle()
        return bool(self.vector @ _probes()["whole_name"] + lean > 0)


Read = Callable[[str], Meaning]


def new_reader(own: Embedder) -> Read:
    """It keeps what it has read, and so lasts no longer than one forgetting.

    The store's `own` encoder stands in on a machine that can't download the multilingual one.
    """
    # Topics need the same encoder, and know when its download is worth another try.
    at_hand = classify("a").topic is not None
    return cache(meaning_of if at_hand else partial(meaning_of, stand_in=own))


def meaning_of(text: str, stand_in: Embedder | None = None) -> Meaning:
    encoded = (stand_in or load_embedder(MULTILINGUAL)).query(text)
    tokens = encoded.tokens if len(encoded.tokens) else encoded.vector[None]
    nearness = {
        name: np.zeros(len(tokens)) if stand_in else (tokens @ probe).clip(0, 1)
        for name, probe in _probes().items()
    }
    probes = {name: float(each.max()) for name, each in nearness.items()}
    probes["opens_with_someone"] = float(nearness["someone"][:_OPENING_TOKENS].max())
    keyed = [bool(encoded.words[place]) for place in encoded.token_words]
    grams = {f" {word}"[at : at + 4] for word in words(text) for at in range(max(len(word) - 2, 1))}
    return Meaning(
        text,
        encoded.vector,
        tokens,
        tokens[keyed] if any(keyed) else tokens,
        frozenset(content_terms(text)),
        frozenset(grams),
        probes,
        stand_in is None,
        tokens[nearness["someone"].argmax()],
        np.zeros(len(TOPICS), np.float32) if stand_in else _topics(encoded.vector),
    )


def _topics(vector: Floats) -> Floats:
    odds = np.exp(vector @ _topic_directions())
    shares: Floats = odds / odds.sum()
    return shares


def likeness(one: Meaning, other: Meaning) -> dict[str, float]:
    """`covers`, `terms` and `grams` say how much of `other` is in `one`."""
    pairs = one.keywords @ other.keywords.T
    return {
        "cosine": float(one.vector @ other.vector),
        "covers": float(pairs.max(0).mean()),
        "covered": float(pairs.max(1).mean()),
        "terms": len(one.terms & other.terms) / max(len(other.terms), 1),
        "grams": len(one.grams & other.grams) / max(len(other.grams), 1),
    }


@cache
def _topic_directions() -> Floats:
    directions: Floats = np.load(HEAD_FILE)[:-1, : len(TOPICS)]
    return directions


@cache
def _probes() -> dict[str, Floats]:
    with np.load(PROBES) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}
