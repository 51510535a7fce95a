"""Reads what kind of thing a query asks for. The cues are English; other queries are simply searched."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from fondly.models.encoder import Floats
from fondly.recall.emotion.families import FAMILIES, VALENCE, family_of_word
from fondly.recall.encoding.embeddings import keywords
from fondly.recall.query.attributes import Attribute, asked_attribute
from fondly.text.periods import Period, asked_periods, next_occurrences
from fondly.text.words import content_terms, words

# Words about the conversation itself, which say nothing of what to look for.
_FRAME = frozenset(
    content_terms(
        "tell say mention talk discuss chat speak ask remember recall remind conversation session message "
        "happen thing anything something everything please know earlier ever bring summarize summarise "
        "summary recap kind type many much hi hello hey thanks thank ok okay yes yeah"
    )
)
_FILLER = frozenset(
    content_terms(
        "go get give like day time morning afternoon evening night week back one us share cover topic subject come "
        "new news update event highlight activity busy stuff else life mind around main important interesting"
    )
)
_OF_RECENCY = frozenset(
    content_terms("last latest recent recently left leave pick previous continue catch lately")
)
_OF_FEELING = frozenset(content_terms("feel mood emotion emotional make really moment help lately recently"))
_OF_ADVICE = frozenset(
    content_terms("recommend recommendation suggest suggestion advise advice propose tip give")
)
_LIGHT_WEIGHT = 0.15

# An agent that searches for the person speaks of both in the third person.
_THIRD_PERSON = (
    (re.compile(r"\b(?:the )?user['’]s\b"), "my"),
    (re.compile(r"\bdoes the user\b"), "do i"),
    (re.compile(r"\bis the user\b"), "am i"),
    (re.compile(r"(?:(?<=\bdid )|(?<=\bwas )|(?<=\bhas )|(?<=\bwhere ))the user\b"), "i"),
    (re.compile(r"(?:(?<=\bdid )|(?<=\bhas ))the assistant\b"), "you"),
)
# Idioms in which "work" isn't a job.
_IDLE_WORK = re.compile(r"\bwork(?:ing|ed)? on\b|^how (?:does|do) (?!i\b).*\bwork\W*$")

_WHEN = re.compile(r"\bwhen\b(?! i )|\bhow long\b|\b(?:what|which) (?:day|date|month|year|time)\b")
_QUANTITY = re.compile(r"\bhow (?:many|much|long|old|often)\b|\b(?:number|price|cost|date|time|total)s?\b")
_NAME = re.compile(r"\b(?:where|who|which|names?|called|title)\b")
_ASSISTANT = re.compile(
    r"\b(?<!can )(?<!could )(?<!would )(?<!will )(?:did|have|had) you\b"
    r"|\byou(?:['’]ve| have| had)? (?:\w+ly |just )?(?:said|told|gave|wrote|showed|sent|came up|\w{3,}[^e]ed)\b"
    r"|\byour (?:\w+ )?(?:recommendation|suggestion|advice|answer|idea|tip|explanation|repl(?:y|ie))s?\b"
)
_REMEDY = re.compile(r"\b(?:help|calm|fix|reliev|cope|better|cheer|get (?:over|past|through))")
_STATEMENT = re.compile(r"\W*(?:i|my|we|it)\b(?! (?:wonder|forg[eo]t|can.t remember|(?:want|need) to know))")
_SUMMARY = re.compile(r"\b(?:summar|overview|recap|sum up|rundown|go over)")
_OWN_NAME = re.compile(r"\bmy (?:first |full )?name\b|\bwho (?:am i|i am)\b|\b(?:am i|i am|i.m) called\b")
_REQUEST = re.compile(
    r"\b(?:how (?:can|do|should) i|should i|(?:can|could|would) you|suggest|recommend|help me|any (?:ideas|tips))\b"
)
_LOOKS_BACK = re.compile(r"\b(?:did|was|were|have i|had|summar\w+|brought|mentioned)\b")
_SELF = re.compile(r"\b(?:i|me|my|myself)\b")
_US = re.compile(r"\b(?:we|our|you)\b")
_REPORTED = re.compile(r"\bdid i (?:say|tell you|mention) (?:that )?((?:i|my)\b.*?)(?: was)?\W*$")
_FACTUAL = re.compile(
    r"\W*(?:who|where|when|which|how (?:old|many|much)|what(?:['’]s| is| was| are) (?:the|my))\b"
)
_PAST = re.compile(
    r"\b(?:did|was|were|had|used? to|before|previous(?:ly)?|former(?:ly)?|originally|first|ever|old(?! (?:am|is)))\b"
)
_PRESENT = re.compile(r"\b(?:now|currently|current|nowadays|these days|still|at the moment)\b")
_FORMER = re.compile(r"\b(?:used? to|previous(?:ly)?|former(?:ly)?|originally|before|my old)\b")
_QUESTION = re.compile(
    r"\?|^\W*(?:when|what|why|how|which|was|were|have|did|tell|remind|show|list|times|moments)\b"
)
_FEELING = re.compile(r"\b(?:feel|feeling|felt|mood|emotions?|emotional(?:ly)?)\b")
_OF_ME = re.compile(
    r"\b(?:(?:was|am|have) i|i (?:was|felt|feel|get|got|have been)|i['’]ve been|(?:did|do) i (?:feel|get)|me|my)"
    r"(?: (?:the|most|so|really|very|ever|last|been|feel|feeling|more))* (\w+)|\b(\w+)(?= me\b)"
)
_RECENT = re.compile(
    r"\b(?:last (?:time|thing|conversation|chat|session|message|talk|spoke|speak|discuss)|most recent|latest"
    r"|recently|lately|just (?:now|say|said|talk|tell|told|ask|discuss|mention)\w*|le(?:ft|ave) off"
    r"|where were we|were we|catch me up|earlier|previous (?:conversation|chat|session|message))\b"
)
_OVERVIEW = re.compile(
    r"\b(?:about me|who am i|(?:we|i)(?:['’]ve| have)? (?:\w+ )?(?:talk|discuss|tell|told|say))"
)
_EXACT = re.compile(
    r"[\"“`][^\"”`]{2,}[\"”`]|\b(?=[\w-]*\d)(?!(?:19|20)\d\d\b|\d+[a-z]{1,2}\b)[\w-]{4,}|\b[^\W_]+_\w+"
)
# "That error I had" and "is it true that I" say for themselves what they mean.
_POINTS_BACK = re.compile(
    r"\b(?:he|she|him|her|his|hers|they|them|their|it(?! true)|its|that(?!(?: \w+)? (?:i|you|we)\b)|those|there"
    r"|then|one|the \w+ again)\b"
)
_CARRIES_ON = re.compile(
    r"^\W*(?:and|also|but|what about|how about|what else|anything else|why\W*$|tell me more)"
)
_CAPITALISED = re.compile(r"\w [A-Z][a-z]")


@dataclass(frozen=True)
class Intent:
    periods: list[Period]
    light_terms: dict[str, float]
    """Keywords that frame the question, and how little they count."""
    topic: frozenset[str]
    """The other keywords. With none, a time, a feeling or a speaker is all there is to go by."""
    feeling: Floats | None
    """The families of emotion that it asks about."""
    is_question: bool
    factual: bool
    """It asks for a fact, on which the person's mood has no bearing."""
    when: bool
    quantity: bool
    name: bool
    of_assistant: bool
    for_advice: bool
    for_remedy: bool
    for_summary: bool
    for_help: bool
    """It is a request, which the person's tastes and standing wishes bear on."""
    for_own_name: bool
    of_self: bool
    of_us: bool
    attribute: Attribute | None
    """The home, job or the like that it asks about."""
    present: bool
    former: bool
    recent: bool
    exact: frozenset[str]
    """The keywords of its codes, numbers and quotations."""
    follows_up: bool

    def following_on(self, terms: Iterable[str]) -> "Intent":
        """With the keywords of the turns before it."""
        framing = _FRAME.intersection(terms)
        topic = self.topic | (set(terms) - framing - self.light_terms.keys())
        light = self.light_terms | dict.fromkeys(framing, _LIGHT_WEIGHT)
        return replace(self, topic=topic, light_terms=light, recent=self.recent and not topic)


def read_intent(query: str, today: date) -> Intent:
    lower = query.lower()
    if "user" in lower or "assistant" in lower:
        for pattern, pronoun in _THIRD_PERSON:
            lower = pattern.sub(pronoun, lower)
    is_question = bool(_QUESTION.search(lower))
    # "I adopted a cat yesterday" tells of yesterday, and doesn't ask about it.
    periods = asked_periods(lower, today) if is_question or not _STATEMENT.match(lower) else []
    terms = set(keywords(query))
    # "Where did I say I live?" is about the present.
    plain = _REPORTED.sub(r"do \1", lower)
    past = bool(_PAST.search(plain))
    feeling, feeling_terms = _asked_feeling(lower) if is_question else (None, set())
    of_assistant = bool(_ASSISTANT.search(lower))
    recent = bool(_RECENT.search(lower))
    dates = {term for period in periods for term in keywords(lower[slice(*period.span)])}
    framing = _FRAME | dates | (_OF_RECENCY if recent else set()) | (_OF_ADVICE if of_assistant else set())
    if feeling is not None:
        framing |= _OF_FEELING
    if lower != query.lower():
        framing |= terms.difference(keywords(lower))
    if (idiom := _IDLE_WORK.search(lower)) and (periods or recent or idiom[0].startswith("how")):
        framing |= {"work"}
    topic = frozenset(terms - framing - feeling_terms)
    if (periods or recent or of_assistant or feeling is not None) and topic <= _FILLER:
        topic = frozenset()
    points_back = _POINTS_BACK.search(lower) and len(topic) <= 3 and not _CAPITALISED.search(query)
    return Intent(
        periods=periods if past or "happened" in lower else periods + next_occurrences(lower, periods, today),
        light_terms=dict.fromkeys(terms & framing, _LIGHT_WEIGHT),
        topic=topic,
        feeling=feeling,
        is_question=is_question,
        factual=bool(topic and _FACTUAL.match(lower))
        and not _REQUEST.search(lower)
        and not _REMEDY.search(lower),
        when=bool(_WHEN.search(lower)),
        quantity=bool(_QUANTITY.search(lower)),
        name=bool(_NAME.search(lower)),
        of_assistant=of_assistant,
        for_advice=of_assistant and bool(terms & _OF_ADVICE),
        for_remedy=feeling is not None and bool(_REMEDY.search(lower)),
        for_summary=bool(_SUMMARY.search(lower)),
        for_own_name=bool(_OWN_NAME.search(lower)),
        for_help=bool(_REQUEST.search(lower)) and not _LOOKS_BACK.search(lower),
        of_us=bool(_US.search(lower)),
        of_self=bool(_SELF.search(lower)),
        attribute=None if periods or feeling is not None else asked_attribute(plain),
        present=not periods and (not past or bool(_PRESENT.search(lower))),
        former=bool(_FORMER.search(lower)),
        recent=not query.strip() or (not topic and (recent or bool(_OVERVIEW.search(lower)))),
        exact=frozenset(keywords(" ".join(_EXACT.findall(_without(lower, periods))))),
        follows_up=len(lower) < 120
        and not periods
        and not recent
        and bool(points_back or (_CARRIES_ON.match(lower) and len(topic) <= 3)),
    )


def _asked_feeling(query: str) -> tuple[Floats | None, set[str]]:
    """ "When was I most stressed?" asks about one family, "how did I feel?" about all."""
    named = {word for pair in _OF_ME.findall(query) for word in pair if word}
    if _FEELING.search(query) and _SELF.search(query):
        named.update(words(query))
    elif not named:
        return None, set()
    else:
        named -= {
            "down",
            "blue",
            "low",
            "content",
            "love",
            "trust",
            "warm",
            "interested",
            "interests",
            "hope",
        }
    families = {word: family for word in named if (family := family_of_word(word)) is not None}
    asked = np.zeros(len(FAMILIES), np.float32)
    asked[list(families.values())] = 1
    if families:
        return asked, set(content_terms(" ".join(families)))
    if not _FEELING.search(query) or re.search(r"\bfeel(?:ing)? like\b", query):
        return None, set()
    if sign := bool(named & {"good", "best", "great", "better"}) - bool(named & {"bad", "worst", "awful"}):
        return (sign * VALENCE > 0.4).astype(np.float32), {
            "good",
            "best",
            "great",
            "better",
            "bad",
            "worst",
            "aw",
        }
    return np.abs(VALENCE) / np.abs(VALENCE).max(), set()


def _without(text: str, periods: list[Period]) -> str:
    for period in reversed(periods):
        text = text[: period.span[0]] + text[period.span[1] :]
    return text
