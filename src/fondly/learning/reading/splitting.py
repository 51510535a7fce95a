"""Parts a statement of several things, so that news about one of them doesn't take the others with it."""

import re
from collections.abc import Iterator

from fondly.learning.reading.claims import Claim
from fondly.learning.reading.vocabulary import ANIMAL, KIN, NAME, RELATION
from fondly.text.patterns import any_of

_COUNT = any_of(r"an? one two three four five six \d+")
_LINK = any_of(
    "and or but in at on from for of to with as since between about who which that when because last this"
)
_WORD = rf"(?!{_LINK}\b)[\w'&.-]+"
_WORDS = rf"{_WORD}(?: {_WORD}){{0,3}}"
_AND = re.compile(r"(,? and |, )")

_AGE = r"\d\d(?: ?(?:years? old|yo))?"
_ROLE = rf"an? (?!(?:bit|little|lot|few|tad)\b){_WORDS}(?<! one)"
_BARE_ROLE = rf"(?!an? )(?:{_WORD} )?(?:\w{{3,}}(?:er|or|ist|ian|ant)|student|nurse|chef|dev|{KIN})\b"
_PLACED = rf"(?: (?:of|at|from|in|to) {_WORDS}){{0,2}}"
_STATES = {
    "age": _AGE,
    "origin": rf"(?:originally )?from {_WORDS}",
    "home": rf"(?:based|living) in {_WORDS}",
    "health": rf"allergic to {_WORDS}|diabetic|pregnant|(?:lactose|gluten) intolerant",
    "diet": "(?:an? )?(?:vegan|vegetarian|pesc[ae]tarian)",
    "partner": rf"(?:happily )?(?:married|single|engaged|divorced|widowed)(?: to {_WORDS})?",
    "family": rf"an? (?:{_WORD} )?{KIN}{_PLACED}",
}
_STATE = re.compile("|".join([*_STATES.values(), _ROLE + _PLACED]), re.IGNORECASE)
_AGED = re.compile(rf"an? (\d\d)[ -]?(?:years?[ -]old|yo) ({_WORDS}{_PLACED})", re.IGNORECASE)
_DISTANCE = any_of("way walk drive ride hours? minutes? miles? blocks? days? weeks? months? years?")
_HAILING = re.compile(
    rf"(?!.* {_DISTANCE} from)({_ROLE}|{_AGE}) ((?:originally )?from {_WORDS})", re.IGNORECASE
)
_WITH_CHILDREN = re.compile(
    rf"(married|single|divorced) with ({_COUNT} (?:kid|child|children|son|daughter)s?)"
)
_BEING = re.compile(r"(?P<opening>i'?m|i am|my name(?:'?s| is)) (?P<rest>.+)", re.IGNORECASE)

_COMPANION = (
    rf"(?:(?:their|his|her|{_COUNT}) {_WORDS}|{NAME}|(?:{KIN}|{ANIMAL}|partner|kids)\b(?: {NAME})?)"
    rf"(?:, (?!(?:their|{_COUNT})\b){_WORD}(?: and {NAME})?(?=,|$| {_LINK}\b))?"
)
_AT_HOME = re.compile(
    r"(?P<home>(?:(?:is|has|currently|recently) )*(?:lives|living|based|moved(?! in\b)|relocated)\b.*?)"
    rf",? (?P<how>with|near(?= their)) (?P<company>{_COMPANION}(?:(?:,? and|,) (?:{_COMPANION}|{_WORD}$)){{0,3}}),?"
    r"(?:(?P<aside>, who\b.+)|(?P<rest> (?:in|on|since|for|last|this) .+))?",
    re.IGNORECASE,
)
_SOMEONE = re.compile(rf"\b{RELATION}s?\b|\bfamily\b|{NAME}")
_NEXT_COMPANION = re.compile(rf"(?:,? and|,) (?=(?:their|{_COUNT}) |{RELATION}s?\b)")
_EMPLOYER = rf"(?!(?:night|home|weekend|present|times|heart|the (?:moment|weekend))s?\b|\d){_WORDS}"
_AT_WORK = re.compile(
    rf"(?:Works|(?P<role>(?:Is|Works as) {_ROLE}))(?P<details>,? (?:at|for|as|in) .+)", re.IGNORECASE
)
_WORK_DETAIL = re.compile(rf",? ((?:at|for(?= {NAME})) {_EMPLOYER}|as {_ROLE}|in {NAME}(?: {NAME})*)")
_BELONGING = re.compile(rf"{_COUNT} {_WORDS}", re.IGNORECASE)
_AND_ANOTHER_VERB = re.compile(
    r",? and (?=(?:is|has|works|lives|loves|likes|plays|speaks) (?!(?:it|there)\b))"
)


def statements(said: str) -> list[str]:
    """ "I'm Ida, 40, a vet" is three statements, each in the first person."""
    match = _BEING.fullmatch(said)
    if match is None:
        return [said]
    first, *others = _states(match["rest"])
    return [f"{match['opening']} {first}", *(f"I'm {each}" for each in others)]


def parts(claim: Claim) -> list[Claim]:
    """The single facts in a fact. One whose shape the rules don't know stays whole."""
    if claim.party or claim.denied or claim.intended:
        return [claim]
    text = claim.text.removesuffix(".")
    pieces = _AND_ANOTHER_VERB.split(text) if claim.slots else [text]
    found = [
        Claim(f"{part[0].upper()}{part[1:]}.", topic)
        for position, piece in enumerate(pieces)
        for part, topic in _parted(piece[0].upper() + piece[1:], None if position else claim.topic)
    ]
    return found if len(found) > 1 else [claim]


def _parted(text: str, topic: str | None) -> Iterator[tuple[str, str | None]]:
    opening, _, rest = text.partition(" ")
    if (match := _AT_HOME.fullmatch(text)) and _is_company(match):
        if " " in (home := match["home"] + (match["rest"] or "")):
            yield home, "home"
        companions = _NEXT_COMPANION.split(match["company"])
        companions[-1] += match["aside"] or ""
        for each in companions:
            yield f"Lives {match['how']} {each}", "pet" if re.search(rf"\b{ANIMAL}s?\b", each) else "family"
    elif opening == "Has" and all(map(_BELONGING.fullmatch, things := _AND.split(rest)[::2])):
        # "A dog, a beagle" is one animal.
        yield from ((f"Has {each}", topic) for each in (things if " and " in rest else [rest]))
    elif opening == "Is":
        for state in _states(rest):
            kinds = (kind for kind, pattern in _STATES.items() if re.fullmatch(pattern, state, re.IGNORECASE))
            yield from _at_work(f"Is {state}", next(kinds, topic))
    else:
        yield from _at_work(text, topic)


def _is_company(match: re.Match[str]) -> bool:
    """One also lives "with a garden" and moves "with their books"."""
    their_own = match["home"].startswith("Lives") and match["company"].startswith("their ")
    return their_own or bool(_SOMEONE.search(match["company"]))


def _at_work(text: str, topic: str | None) -> list[tuple[str, str | None]]:
    """The role, the employer and the town each change without the others."""
    match = _AT_WORK.fullmatch(text)
    if match is None or _WORK_DETAIL.sub("", match["details"]) or (text.startswith("Is ") and topic != "job"):
        return [(text, topic)]
    details = [f"Works {each}" for each in _WORK_DETAIL.findall(match["details"])]
    return [(each, "job") for each in (match["role"], *details) if each]


def _states(text: str) -> list[str]:
    """What someone is, item by item: "34, a nurse and a mum of two"."""
    first, *rest = _AND.split(text)
    if not (_STATE.fullmatch(first) or re.fullmatch(rf"{_WORD}(?: {NAME})?", first)):
        return _unpacked(text)
    items = [first]
    for gap, item in zip(rest[::2], rest[1::2], strict=True):
        bare = re.fullmatch(_BARE_ROLE + _PLACED, item, re.IGNORECASE)
        # In "married to Tom, a doctor" and "allergic to nuts and pepper", the item belongs to the one before.
        describes = bare or (gap == ", " and re.match("an? ", item))
        if describes and re.search(r"\b(?:to|at|in|of|from) ", items[-1]):
            return [text]
        # "A rock and roll singer" is one thing, and "a vet and mum" two.
        if bare and gap != ", " and re.match("an? ", items[-1]) and not re.match(rf"{KIN}\b", item):
            return [text]
        state = _with_article(item) if bare else item
        if not (_STATE.fullmatch(state) or _unpacked(state) != [state]):
            return [text]
        items.append(state)
    return [each for item in items for each in _unpacked(item)]


def _unpacked(state: str) -> list[str]:
    if match := _AGED.fullmatch(state):
        return [match[1], *_unpacked(_with_article(match[2]))]
    if match := _HAILING.fullmatch(state):
        return [match[1], match[2]]
    if match := _WITH_CHILDREN.fullmatch(state):
        return [match[1], f"a parent of {match[2]}"]
    return [state]


def _with_article(noun: str) -> str:
    return f"{'an' if re.match('(?i)[aeio]', noun) else 'a'} {noun}"
