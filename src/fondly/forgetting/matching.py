"""Decides whether a passage says what a fact says."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fondly.languages import word_list
from fondly.text.sentences import split_sentences
from fondly.text.words import content_terms, terms

Embed = Callable[[str], NDArray[np.float32]]

# How a fact is put, as opposed to what it says.
_FRAME = frozenset(
    content_terms(
        "user person lives works likes loves enjoys prefers hates dislikes called named name owns plays "
        "favourite favorite wants uses currently usually recently longer since years old moved speaks got "
        "allergic"
    )
)
_CALENDAR = frozenset(content_terms(" ".join(word_list("months", "weekdays"))))
_ADDED_DATE = re.compile(r"\b\d{4}-\d\d(?:-\d\d)?\b")
_WORD = re.compile(r"[^\W\d_][\w'’-]*")
# Cosines above which a sentence is a paraphrase: with a form of the fact's word that the stemmer misses
# (pregnant, pregnancy), with only some of its words, and with none.
_AKIN = 0.45
_NEAR = 0.58
_NEAREST = 0.72
# One of its words counts for more in a sentence about the person: "You're a nurse."
_NEAR_IF_PERSONAL = 0.38
_HINT = 0.3
_SAME_SUBJECT = 0.2
_PERSONAL = re.compile(r"\b(?:i|you|your|as an?)\b", re.IGNORECASE)


def _sentences(text: str) -> list[str]:
    """Without their closing marks, as the cosines above were measured."""
    return [bare for each in split_sentences(text) if (bare := each.rstrip(".!?。！？ "))]


def _capitalised_terms(text: str) -> set[str]:
    return set(content_terms(" ".join(word for word in _WORD.findall(text) if word[0].isupper())))


def _roots(stems: Iterable[str]) -> set[str]:
    return {stem[:6] for stem in stems if len(stem) >= 6}


class FactMatcher:
    """A fact's words. It leans towards yes, since a passage that is kept undoes the forgetting.

    `still_known` are the person's other facts. What they go on saying, such as a sister's name or the
    unchanged half of a correction, is no sign of this fact.
    """

    def __init__(self, fact: str, still_known: Iterable[str], embed: Embed) -> None:
        self._fact = fact
        self._embed = embed
        known = {term for text in still_known for term in content_terms(text)}
        self._known = known
        undated = _ADDED_DATE.sub(" ", fact)
        every = set(content_terms(undated)) or set(terms(fact))
        self._key = every - _FRAME or every
        self._telling = self._key - known
        # Then what is forgotten lies in the frame ("Loves running" beside "Hates running"), or in nothing.
        self._exact = None if self._telling else (every - known or every)
        self._names = _capitalised_terms(undated.partition(" ")[2]) & self._telling - _CALENDAR

    def is_said_in(self, text: str, *, answers_it: bool = False, seems_close: bool = False) -> bool:
        """`answers_it`: the text replies to one that says it. `seems_close`: recall found it near in meaning."""
        said = set(terms(text))
        if self._exact is not None:
            return bool(self._exact) and self._key | self._exact <= said
        if not self._telling & said:
            if _roots(self._telling - self._names) & _roots(said):
                return self._closest(text) >= _AKIN
            return seems_close and self._key == self._telling and self._closest(text) >= _NEAREST
        shared = self._key & said
        if answers_it:
            return True
        if shared <= self._names and not text.islower() and not shared & _capitalised_terms(text):
            # Toast the dog, but toast for breakfast.
            return self._closest(text) >= _NEAR
        if (self._names and self._names <= said) or 3 * len(shared) > 2 * len(self._key):
            return True
        if _PERSONAL.search(text) and self._closest(text) >= _NEAR_IF_PERSONAL:
            return True
        if self._names & said and len(shared) > 1:
            return True
        return self._closest(text) >= (_AKIN if shared - self._names and self._names else _NEAR)

    def is_hinted_in(self, text: str) -> bool:
        """For a model's own short notes, which put things loosely and cost little to lose."""
        return self.is_said_in(text, answers_it=True) or self._closest(text) >= _HINT

    def bears_on(self, text: str) -> bool:
        return bool(self._key & set(terms(text))) or self._closest(text) >= _SAME_SUBJECT

    def repeats(self, text: str, evidence: Iterable[str]) -> bool:
        """Whether it says again what the fact was learnt from, which may share no word with the fact."""
        return any(
            float(self._embed(each) @ self._embed(source)) >= _NEAREST
            for source in evidence
            for each in _sentences(text)
            if len(set(content_terms(source)) & set(terms(each)) - self._known - _FRAME) > 1
        )

    @cached_property
    def _vector(self) -> NDArray[np.float32]:
        return self._embed(self._fact)

    def _closest(self, text: str) -> float:
        return max(
            (float(self._embed(each) @ self._vector) for each in _sentences(text)),
            default=0,
        )
