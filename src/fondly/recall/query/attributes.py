"""What a person has one of at a time, such as a home or a job, and the ways they ask and tell of it.

An encoder sees little in common between "I work at Acme" and "I got laid off", and much between "I live in
Boston" and "My sister lives in Oslo". Only the wording shows which one replaces the other.
"""

import re
from typing import NamedTuple

from fondly.languages import word_list
from fondly.text.patterns import PERSON, any_of
from fondly.text.sentences import split_sentences
from fondly.text.words import content_terms


class Attribute(NamedTuple):
    asked: re.Pattern[str]
    told: re.Pattern[str]
    terms: list[str]
    """Keywords that find the passages in which it may be told."""


_ADVERBS = r"(?:(?:just|now|still|finally|recently|actually|currently|also|been|officially|already|all) )*"
# People drop the subject: "Just moved to Denver", "Sold the van and got a bike".
_I = rf"(?:\b(?:i|we)(?:['’]?(?:m|ve|re)| am| are| have| was| were)? |^\W*|[,:;] |\band ){_ADVERBS}"
_DO_I = rf"(?:do |did |am )?(?:i|we)(?:['’]m| am)? {_ADVERBS}(?:used? to )?"
_MY = r"\bmy (?:current |new |old |last |previous )?"
_NO_THING = r"(?! (?:an?|the|my|our|his|her|some|it|them|on|up|by|in on)\b)"
_PARTNERS = word_list("spouses", "partners")
_PARTNER = any_of(_PARTNERS)
_MAKES = (
    "car truck van suv hatchback sedan minivan toyota honda ford chevy chevrolet tesla subaru nissan mazda "
    "hyundai kia volkswagen vw audi bmw mercedes volvo jeep lexus fiat renault peugeot skoda porsche dodge "
    "rivian prius civic corolla camry"
)
_PHONES = "phone iphone android pixel samsung galaxy"
_GOT = r"(?:bought|got|leased|own|have|use|picked up|(?:switched|upgraded|changed)(?: \w+){0,3} to)"
_DISPOSED_OF = r"(?:sold|traded(?: in)?|scrapped|totall?ed|replaced|got rid of)"


def _owning(things: str) -> str:
    thing = (
        rf"(?:[\w-]+ ){{0,2}}(?:{'|'.join(things.split())})\b(?! (?:wash|seat|call|case|park|bill|number))"
    )
    return rf"{_I}(?:{_GOT} (?:an? |the )|{_DISPOSED_OF} (?:my|our|the) ){thing}|{_MY}{thing} is an?\b"


def _attribute(asked: str, told: str, words: str) -> Attribute:
    return Attribute(re.compile(asked), re.compile(told), content_terms(words))


_ATTRIBUTES = (
    _attribute(
        rf"\b{_DO_I}(?:lived?|living|reside|based|located)\b(?! with)"
        rf"|{_MY}(?:home ?)?(?:city|town|address|location)\b|\b(?:city|town|country) (?:am i|i.m) in\b",
        rf"{_I}(?:(?:live|living|based|settled|settling|reside) (?:in|into|at|near|on)\b"
        rf"|(?:moved|relocated|emigrated)\b{_NO_THING})|\bis (?:my |our )?(?:new )?home\b|{_MY}address is\b"
        r"|\b(?:since|after) (?:moving|the move) to\b|\b(?:my|our) new (?:apartment|flat|house|home|place) in\b",
        "live moved relocated emigrated based settled reside home address apartment flat",
    ),
    _attribute(
        rf"\b(?:where|who|company) {_DO_I}work(?:ing|ed)?\b(?! (?:out|on|with))|\bdo i still work\b"
        rf"|{_MY}(?:job|employer|occupation|profession|workplace)\b(?! (?:interview|search|offer|appl))"
        r"|\bdo for (?:a living|work)\b|\bam i (?:still )?(?:un)?employed\b",
        rf"{_I}(?:(?:work|working|employed) (?:at|for|as)\b(?! (?:night|home|hours|a (?:bit|while)|\d))"
        r"|(?:started|starting|got|landed|took|accepted|quit|left|lost|changed|switched|have) (?:\w+ ){0,3}"
        r"(?:jobs?|role|position|careers?|offer)\b(?! (?:interview|for))|started (?:working )?(?:at|as)\b(?! \d)"
        rf"|joined\b{_NO_THING}(?! (?:in|forces)\b)|(?:got )?(?:laid off|fired|hired|promoted|made redundant)\b"
        r"|retired|resigned|retrained|unemployed)|\bfirst (?:day|week) (?:at|as)\b(?! (?:school|the gym))"
        rf"|{_MY}(?:job|employer) is\b",
        "work job employed employer role position career offer started joined laid fired hired promoted "
        "redundant retired resigned retrained unemployed first",
    ),
    _attribute(
        rf"\bwho(?:['’]s| is| was) {_MY}{_PARTNER}(?!['’])|\bmy {_PARTNER}(?:['’]s name| called)"
        rf"|\bdo i (?:still )?have an? {_PARTNER}|\brelationship status\b"
        r"|\bam i (?:still |currently )?(?:married|single|engaged|dating|seeing (?:any|some)|in a relationship)",
        rf"\bmy (?:new {_PARTNER}|{_PARTNER}(?:['’]s name)? is (?:called |named )?\w+\W*$)"
        rf"|{_I}(?:broke up|broken up|split up|separated|single|dating|going out with|seeing someone"
        rf"|(?:got |getting )?(?:married|engaged|divorced))\b(?! (?:the|in an?|back))"
        r"|\b(?:broke up with|dumped|left) me\b",
        f"{' '.join(_PARTNERS)} broke split separated single dating seeing married engaged divorced dumped",
    ),
    _attribute(
        rf"\b(?:car|vehicle) {_DO_I}(?:have|own|driv)|\bwhat {_DO_I}driv"
        rf"|\b(?:what|which)\b.*{_MY}car(?: is| was| now)?\W*$",
        rf"{_I}(?:drive|driving) an?\b|{_owning(_MAKES)}",
        f"drive {_MAKES}",
    ),
    _attribute(
        rf"\bphone {_DO_I}(?:have|own|us)|\b(?:what|which)\b.*{_MY}phone(?: is| was| now)?\W*$",
        _owning(_PHONES),
        _PHONES,
    ),
    _attribute(
        rf"\b(?:am i|do i) (?:still )?(?:an? )?(?:vegetarian|vegan|pescatarian|eat meat)|{_MY}diet\W*$",
        rf"{_I}(?:(?:went|gone|became|turned|not|no longer|stopped being) )?(?:an? )?(?:vegetarian|vegan|pescatarian)\b"
        rf"|{_I}(?:\S+ ){{0,2}}(?:eat|eating|gave up|given up) meat\b",
        "vegetarian vegan pescatarian meat",
    ),
)

# An agent that searches for the person speaks of them in the third person.
_ROUNDABOUT = (
    (re.compile(r"\b(?:the )?user['’]s\b"), "my"),
    (re.compile(r"\bdoes the user\b"), "do i"),
    (re.compile(r"\bis the user\b"), "am i"),
    (re.compile(r"\bthe user\b"), "i"),
    (re.compile(r"\bdid i (?:say|tell you|mention) (?:that )?((?:i|my)\b.*?)(?: was)?\W*$"), r"do \1"),
)
_HYPOTHETICAL = re.compile(
    r"\b(?:might|maybe|if (?:i|we)|wish|thinking (?:about|of)|considering|(?:want|hope|hoping|d (?:love|like)) to)\b"
)
_SOMEONE_ELSE = re.compile(rf"\b(?:my|our) (?:\w+ )?({PERSON})s?\b(?! (?:\w+ )?and i\b)")
_FACT_OPENING = re.compile(r"^(?:the )?(?:user )?(\w+s) ")
_FIRST_PERSON = {"is": "am", "has": "have", "was": "was"}
_OWN = re.compile(r"\b(?:i|we|my)\b")
_SPEAKER = re.compile(r"\b(?:i|we)\b")


def asked_attribute(query: str) -> Attribute | None:
    plain = query.lower()
    for wording, plainly in _ROUNDABOUT:
        plain = wording.sub(plainly, plain)
    return (
        next((each for each in _ATTRIBUTES if each.asked.search(plain)), None) if _OWN.search(plain) else None
    )


def states_attribute(attribute: Attribute, text: str) -> bool:
    """Whether the speaker says how it stands with them: no wish, no question, and nobody else's news."""
    for sentence in map(str.lower, split_sentences(text)):
        if not sentence.endswith("?") and (told := attribute.told.search(sentence)):
            before = sentence[: told.start()]
            of_another = _SOMEONE_ELSE.search(before) and not _SPEAKER.search(sentence[: told.end()])
            if not of_another and not _HYPOTHETICAL.search(sentence[: told.end()]):
                return True
    return False


def in_first_person(fact: str) -> str:
    """Makes "Lives in Denver" read "I live in Denver"."""
    return _FACT_OPENING.sub(lambda found: f"i {_FIRST_PERSON.get(found[1], found[1][:-1])} ", fact.lower())


def could_replace(later: str, subject: str) -> bool:
    """Not if it is only a wish, or is all about someone whom the subject doesn't mention."""
    if all(_HYPOTHETICAL.search(sentence.lower()) for sentence in split_sentences(later)):
        return False
    later = later.lower()
    others = set(_SOMEONE_ELSE.findall(later))
    return not others or bool(_SPEAKER.search(later)) or any(each in subject.lower() for each in others)
