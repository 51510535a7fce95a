"""Finds the words that a proposed fact rests on."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import regex

from fondly._base.values import Span
from fondly.learning.reading.meaning import Meanings
from fondly.learning.reading.own_words import passed_on, question_before
from fondly.learning.types import TranscriptMessage
from fondly.text.passages import outside
from fondly.text.sentences import sentence_spans
from fondly.text.words import fold

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]+", regex.V1)
# A reply that says the person's words back is often nearer to the fact than they are.
_OWN_WORDS_LEAD = 0.2
_NEAR_ENOUGH = 0.3


class Place(NamedTuple):
    position: int
    """Of the message, in the reading."""
    span: Span


class EvidenceFinder:
    def __init__(self, said: Sequence[TranscriptMessage], meanings: Meanings) -> None:
        self._said = said
        self._meanings = meanings
        self._words = [list(_WORD.finditer(each.text)) for each in said]
        self._folded = [_spaced(words) for words in self._words]
        self._passed_on = [list(passed_on(each.text)) for each in said]

    def find(self, quote: str, text: str, *, only_own: bool) -> Place | None:
        """Where the quotation is, for choice in the person's latest words. One that the model left out,
        corrected or translated is taken for the sentence nearest in meaning."""
        if places := list(self._quoted(quote)):
            return max(places, key=lambda place: (self.is_own(place), place))
        sentences = filter(self.is_own, self._sentences) if only_own else self._sentences
        scored = [(self._nearness(place, quote or text), place) for place in sentences]
        near = [
            (score + _OWN_WORDS_LEAD * self.is_own(place), place)
            for score, place in scored
            if score >= _NEAR_ENOUGH
        ]
        return max(near)[1] if near else None

    def is_own(self, place: Place) -> bool:
        return self._said[place.position].is_news and not self.is_passed_on(place)

    def is_passed_on(self, place: Place) -> bool:
        text = self._said[place.position].text
        return not any(
            _WORD.search(text, *span) for span in outside(place.span, self._passed_on[place.position])
        )

    def _quoted(self, quote: str) -> Iterator[Place]:
        """Whatever its case, accents, spacing and punctuation."""
        wanted = list(_WORD.finditer(quote))
        spaced = _spaced(wanted)
        for position, (words, folded) in enumerate(
            zip(self._words, self._folded, strict=True) if wanted else ()
        ):
            for at in {folded.find(spaced), folded.rfind(spaced)} - {-1}:
                first = folded.count(" ", 0, at)
                yield Place(position, (words[first].start(), words[first + len(wanted) - 1].end()))

    @cached_property
    def _sentences(self) -> list[Place]:
        places = []
        for position, message in enumerate(self._said):
            foreign = self._passed_on[position]
            for start, end in (*foreign, *outside((0, len(message.text)), foreign)):
                spans = sentence_spans(message.text[start:end])
                places += [Place(position, (start + first, start + last)) for first, last in spans]
        return places

    def _nearness(self, place: Place, text: str) -> float:
        sentence = self._said[place.position].text[slice(*place.span)]
        asked = place.span[0] == 0 and question_before(self._said, place.position)
        readings = [sentence, f"{asked} {sentence}"] if asked else [sentence]
        return max(self._meanings.nearness(each, text) for each in readings)


def _spaced(words: Sequence[regex.Match[str]]) -> str:
    return f" {' '.join(fold(word[0]).replace(' ', '') for word in words)} "
