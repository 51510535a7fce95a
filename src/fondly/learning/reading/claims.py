"""What a fact's words claim: about whom, for or against, and which one-valued things they settle."""

import re
from functools import cached_property

from fondly.learning.reading.dating import without_dates
from fondly.learning.reading.vocabulary import (
    ADVERBS,
    DISLIKING,
    FRAMING,
    INTENDING,
    KIN,
    LIGHT,
    LIKING,
    NAME,
    ThirdParty,
    plain,
    roots,
    split_subject,
)
from fondly.text.patterns import ENDED, NEGATOR, any_of
from fondly.text.words import fold

_AUXILIARIES = re.compile(rf"(?:(?:{ADVERBS}|is|are|has|have|been) )*", re.IGNORECASE)
_DETAIL = any_of(
    "with since for on in at as from and because after but called named every when who which now"
)
_BEFORE_DETAIL = re.compile(rf",| \(| (?={_DETAIL}\b)")
_VALUE = rf"(?P<value>.+?)(?=,| \(| {_DETAIL}\b|\.?$)"
_WORKING = any_of(
    r"works? working employed hired (?:started|got|took|an?)\b.*\b(?:job|work|working|role|position)"
)
_STATUS = any_of("single married engaged divorced widowed separated dating")
_DIET = any_of("vegan vegetarian pesc[ae]tarian omnivore")
_SLOT_PATTERNS = {
    "name": rf"^(?:(?:first |full |real )?name is|called|named) {_VALUE}",
    "nickname": rf"^(?:(?:\w+ to be|should be) (?:called|addressed as)|goes by|nickname is|known as) {_VALUE}",
    "age": r"^(?:aged?(?: is)? |turned )?(?P<value>\d{1,3})(?:[ -]years?[ -]old\b| now\b|\.?$)",
    "home": (
        r"^(?:lives?|living|resides|based|moved|relocated|settled|home is)\b(?: \w+){0,4}? (?:in|to) "
        rf"(?!an? |the (?-i:[a-z])|\d){_VALUE}"
    ),
    "employer": rf"^{_WORKING}\b.*? (?:at|for|by) (?!night|home|the weekend|\d){_VALUE}",
    "occupation": rf"^(?:(?:{_WORKING}|retrained|started)\b.*? as|(?:got |was )?promoted to) {_VALUE}",
    "diet": rf"^(?:(?:an?|went|became?|gone|turned|strict|fully) )*(?P<value>{_DIET})",
    "status": rf"^(?:got |happily )?(?P<value>{_STATUS})\b(?! (?:mum|mom|dad|parent))",
    "partner": rf"^(?:got )?(?:married to|engaged to|dating) (?P<value>{NAME})",
    "vehicle": rf"^(?:drives (?:an? )|car is ){_VALUE}",
}
_SLOTS = {slot: re.compile(pattern, re.IGNORECASE) for slot, pattern in _SLOT_PATTERNS.items()}
_ROLE = re.compile(rf"^(?:became )?an? (?!(?:\w+ )?{KIN}\b){_VALUE}", re.IGNORECASE)
_ROLE_AT = re.compile(rf"^(?:an? .+? (?:at|for)|joined|started at|at) (?=(?-i:[A-Z])){_VALUE}", re.IGNORECASE)
_ATTRIBUTE = re.compile(
    r"^(?P<what>(?:favou?rite|new|current|preferred|main) [\w -]{1,30}?|birthday|surname|pronouns|time ?zone"
    r"|[\w -]{0,20}?(?:address|number|size|budget|e-?mail|salary|rent|weight|height)) (?:is|are) (?P<value>.+)",
    re.IGNORECASE,
)
_SOLE_RELATIVE = re.compile(
    r"^(?:an? )?(?:new )?(?P<what>wife|husband|girlfriend|boyfriend|partner|manager|boss)(?:'s name)?"
    rf"(?: is)?(?: called| named)? (?P<value>{NAME})\.?$",
    re.IGNORECASE,
)
_TALLY = re.compile(r"^(?P<value>\d+|one|two|three|four|five|six) (?P<what>\w+)(?: now)?\.?$", re.IGNORECASE)
_RATHER = re.compile(r"^prefers (?P<value>.+?) (?:to|over|rather than) (?P<other>.+)", re.IGNORECASE)
_WORKS_AS = re.compile(r"\bwork(?:s|ing)? as\b|\b\w+ to be (?=called)|\bowns?\b", re.IGNORECASE)
_NAMES = re.compile(rf"(?<=[\w,] ){NAME}")
_NOT_ABOUT_HOME = ("job", "preference", "hobby", "like", "vehicle")
_FROM = re.compile(r"\bfrom\b", re.IGNORECASE)


class Claim:
    def __init__(self, text: str, topic: str | None = None) -> None:
        self.text = plain(text)
        self.topic = topic

    @cached_property
    def party(self) -> ThirdParty | None:
        return split_subject(self.text)[0]

    @cached_property
    def predicate(self) -> str:
        """What is said of the subject, from its main word on."""
        return _from_main_word(split_subject(self.text)[1])

    @cached_property
    def roots(self) -> frozenset[str]:
        return frozenset(roots(self.text))

    @cached_property
    def core(self) -> frozenset[str]:
        """What it is about, leaving out how and when."""
        timeless = frozenset(roots(without_dates(self.text)))
        return frozenset(roots(ENDED.sub("", without_dates(self.text)))) - FRAMING or timeless

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(fold(name) for name in _NAMES.findall(without_dates(self.text)))

    @cached_property
    def stance(self) -> int:
        """1 for liking, -1 for disliking, else 0."""
        opening = " ".join(self.predicate.split()[:5])
        if DISLIKING.search(opening):
            return -1
        return int(bool(LIKING.search(opening)) and " to be called" not in self.text)

    @cached_property
    def ended(self) -> bool:
        return bool(ENDED.match(self.predicate) or re.search(r"\b(?:any ?more|no longer)\b", self.text))

    @cached_property
    def denied(self) -> bool:
        """Says that something is not so, or no longer so."""
        return not self.stance and (self.ended or bool(NEGATOR.search(" ".join(self.predicate.split()[:2]))))

    @cached_property
    def intended(self) -> bool:
        return bool(INTENDING.match(self.predicate)) and " to be called" not in self.text

    @cached_property
    def meaning(self) -> frozenset[str]:
        """Equal for two wordings of one thing, given the same stance."""
        return _meaning(self.text)

    @cached_property
    def openings(self) -> list[frozenset[str]]:
        """The meanings it has when cut short before a detail, each of which it implies."""
        if self.denied or self.stance < 0:
            return []
        return [_meaning(self.text[: gap.start()]) for gap in _BEFORE_DETAIL.finditer(self.text)]

    @cached_property
    def slots(self) -> dict[str, frozenset[str]]:
        """Things of which a person has one at a time, with their values."""
        if self.denied:
            return {}
        predicate = without_dates(self.predicate)
        patterns = list(_SLOTS.items())
        if self.topic in _NOT_ABOUT_HOME and predicate.lower().startswith("moved"):
            patterns.remove(("home", _SLOTS["home"]))  # As in "Moved to Linux".
        if self.topic == "job":
            patterns += [("occupation", _ROLE), ("employer", _ROLE_AT)]
        found = {slot: match["value"] for slot, pattern in patterns if (match := pattern.match(predicate))}
        for match in (_ATTRIBUTE.match(predicate), _TALLY.match(predicate)):
            if match:
                found[" ".join(roots(re.sub("(?i)^(?:new|current) ", "", match["what"])))] = match["value"]
        if match := _RATHER.match(predicate):
            found[" or ".join(sorted(roots(f"{match['value']} {match['other']}")))] = match["value"]
        return {slot: value for slot, text in found.items() if (value := frozenset(roots(text)))}


def sole_relative(claim: Claim) -> tuple[str, str] | None:
    """The role and the name in "Manager is Tom"."""
    match = _SOLE_RELATIVE.match(_from_main_word(claim.text))
    return (roots(match["what"])[0], fold(match["value"])) if match else None


def _from_main_word(text: str) -> str:
    auxiliaries = _AUXILIARIES.match(text)
    return text[auxiliaries.end() :] if auxiliaries else text


def _meaning(text: str) -> frozenset[str]:
    bare = LIKING.sub("", DISLIKING.sub("", _WORKS_AS.sub("", text)))
    return (frozenset(roots(bare)) - LIGHT) | ({"from"} if _FROM.search(bare) else set())
