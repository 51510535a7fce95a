"""A short text as the encoders and its words show it, and how two of them compare."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fondly.models.encoder import MULTILINGUAL, Floats
from fondly.recall.encoding.embeddings import load_embedder
from fondly.text.words import content_terms, words

# It knows what goes with what, such as a drug and its illness, better than the multilingual one does.
ENGLISH = "Xenova/all-MiniLM-L6-v2"

PROBES = Path(__file__).with_name("probes.npz")
_OPENING_TOKENS = 4
_NAME, _NAME_IF_CAPITALISED = 0.75, 0.35


class Vectors(NamedTuple):
    whole: Floats
    tokens: Floats


@dataclass(frozen=True)
class Meaning:
    text: str
    multilingual: Vectors
    english: Vectors | None
    terms: frozenset[str]
    grams: frozenset[str]
    """Runs of four letters, which match across endings that no stemmer here knows."""
    probes: dict[str, float]
    """From 0 to 1, whether it holds each kind of word: a pronoun of some person, a relative, a denial."""
    someone: Floats
    """The token that is most like a word for someone else."""

    @property
    def names(self) -> set[str]:
        """The terms of its capitalised words, but for the first."""
        return set(content_terms(" ".join(word for word in self.text.split()[1:] if word[0].isupper())))

    @property
    def is_name(self) -> bool:
        """For a few words. A name's likeness to other words means nothing."""
        return self.probes["all_name"] >= (_NAME_IF_CAPITALISED if self.text.istitle() else _NAME)


Read = Callable[[str], Meaning]


def new_reader() -> Read:
    """It keeps what it has read, and so lasts no longer than one forgetting."""
    return cache(meaning_of)


def meaning_of(text: str) -> Meaning:
    vectors = _vectors(MULTILINGUAL, text)
    nearness = {name: (vectors.tokens @ probe).clip(0, 1) for name, probe in _probes().items()}
    probes = {name: float(each.max()) for name, each in nearness.items()}
    probes["opens_with_someone"] = float(nearness["someone"][:_OPENING_TOKENS].max())
    probes["all_name"] = float(nearness["name"].mean())
    grams = {f" {word}"[at : at + 4] for word in words(text) for at in range(max(len(word) - 2, 1))}
    letters = [each for each in text if each.isalpha()]
    english = _vectors(ENGLISH, text) if 10 * sum(map(str.isascii, letters)) >= 9 * len(letters) else None
    return Meaning(
        text,
        vectors,
        english,
        frozenset(content_terms(text)),
        frozenset(grams),
        probes,
        vectors.tokens[nearness["someone"].argmax()],
    )


def likeness(one: Meaning, other: Meaning) -> dict[str, float]:
    """`covers`, `terms` and `grams` say how much of `other` is in `one`."""
    pairs = one.multilingual.tokens @ other.multilingual.tokens.T
    cosine = float(one.multilingual.whole @ other.multilingual.whole)
    return {
        "cosine": cosine,
        "english": float(one.english.whole @ other.english.whole)
        if one.english and other.english
        else cosine,
        "covers": float(pairs.max(0).mean()),
        "covered": float(pairs.max(1).mean()),
        "terms": len(one.terms & other.terms) / max(len(other.terms), 1),
        "grams": len(one.grams & other.grams) / max(len(other.grams), 1),
    }


def _vectors(encoder: str, text: str) -> Vectors:
    encoded = load_embedder(encoder).query(text)
    return Vectors(encoded.vector, encoded.tokens if len(encoded.tokens) else encoded.vector[None])


@cache
def _probes() -> dict[str, Floats]:
    with np.load(PROBES) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}
