"""How near two texts are in meaning. It uses the multilingual encoder, whichever one the store has."""

from collections.abc import Sequence

import numpy as np

from fondly.learning.types import KnownFact
from fondly.models.encoder import MULTILINGUAL, Floats, load_encoder
from fondly.text.words import content_terms

_SHARED_WORD = 0.2


class Meanings:
    """Encodes each text once. It lasts for one reading, so that no text outlives an erasure."""

    def __init__(self) -> None:
        self._tokens: dict[str, Floats] = {}

    def nearness(self, one: str, other: str) -> float:
        return float(self.vector(one) @ self.vector(other))

    def nearest_first(self, facts: Sequence[KnownFact], texts: Sequence[str]) -> list[KnownFact]:
        """By the nearest of the texts. A shared word counts too, since a name means little to the encoder."""
        vectors = np.array([self.vector(each) for each in texts or [""]])
        terms = {term for each in texts for term in content_terms(each)}

        def nearness(fact: KnownFact) -> float:
            shares = not terms.isdisjoint(content_terms(fact.text))
            return float((vectors @ self.vector(fact.text)).max()) + _SHARED_WORD * shares

        return sorted(facts, key=nearness, reverse=True)

    def vector(self, text: str) -> Floats:
        mean: Floats = self.tokens(text).mean(0)
        return mean / float(np.linalg.norm(mean))

    def tokens(self, text: str) -> Floats:
        if text not in self._tokens:
            self._tokens[text] = load_encoder(MULTILINGUAL).encode(text).vectors
        return self._tokens[text]


def share_a_word(one: str, other: str) -> bool:
    return not set(content_terms(one)).isdisjoint(content_terms(other))
