"""Picks an episode's title from the person's own words."""

import math
from collections import Counter
from functools import cache

from fondly.recall.encoding.embeddings import one_line
from fondly.recall.episodes import EpisodeRows
from fondly.recall.index.history import History
from fondly.text.sentences import split_sentences
from fondly.text.words import content_terms

LONGEST_TITLE = 100
_PASSAGES_READ, _PASSAGES_TRIED = 12, 3


class Headlines:
    def __init__(self, history: History) -> None:
        self._history = history
        self._rarity = cache(self._measure_rarity)

    def of(self, episode: EpisodeRows) -> str:
        """The most telling passage if it is short. Otherwise, a sentence in words that mark this episode out."""
        texts = [one_line(self._history.texts[row]) for row in episode.telling[:_PASSAGES_READ].tolist()]
        if len(texts[0]) <= LONGEST_TITLE // 2 or len(texts) == 1:
            return shortened(texts[0], LONGEST_TITLE)
        uses = Counter(term for text in texts for term in set(content_terms(text)))

        def worth(sentence: str) -> float:
            terms = set(content_terms(sentence))
            marks_it_out = sum(self._rarity(term) * (1 + math.log(uses[term] or 1)) for term in sorted(terms))
            return marks_it_out / math.sqrt(len(terms) + 4) * min(1, LONGEST_TITLE / len(sentence))

        tried = [
            (worth(sentence) * (1 - 0.15 * place), sentence)
            for place, text in enumerate(texts[:_PASSAGES_TRIED])
            for sentence in split_sentences(text) or [text]
        ]
        return shortened(max(tried)[1], LONGEST_TITLE)

    def _measure_rarity(self, term: str) -> float:
        index = self._history.index
        return math.log(1 + len(index) / (1 + len(index.postings.find([term])[0])))


def shortened(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    space = text.rfind(" ", most // 2, most)
    return text[: space if space > 0 else most - 1] + "…"
