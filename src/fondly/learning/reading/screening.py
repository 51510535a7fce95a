"""Picks the clauses worth a small model's time. Each call costs about a second, and most chat holds no fact."""

import re
from collections.abc import Set

from fondly.learning.reading.claims import Claim
from fondly.learning.reading.own_words import Clause
from fondly.learning.reading.restating import PAST
from fondly.learning.reading.vocabulary import FIRST_PERSON, FRAMING, NAME, POSSESSIVE, roots
from fondly.text.patterns import any_of, word_pattern

_LONGEST_CLAUSE = 300
_LONGEST_SHORT_ANSWER = 120
_I = r"(?:i|we)(?:'?m|'re|'?ve|'ll|'d| am| are| was| have| will| would)?"
_HEDGE = any_of(
    r"""\w+ly just so very still also kinda kind~of a~bit a~little pretty quite too all not don'?t didn'?t
    can'?t can do never been feel(?:ing)? super always"""
)
_ABOUT_THE_TALK = any_of(
    """thinks? thought guess see know knew hope agree mean meant wonder(?:ed|ing)? appreciate bet understand
    suppose imagine believe(?!~in) forg[eo]t remember noticed? realis?z?ed? apologi[sz]e promise
    wait try tried check ask(?:ed|ing)? said told attached need(?:ed)? get~(?:it|that|an?) hear(?:d)? felt
    should must gotta have~to let keep~(?:you|that|it) give~(?:it|that) take~a~look(?:ed)?
    want~(?:an?|the|some|more|it|this|that)
    (?:want(?:ed)?|like)~to~(?:know|ask|see|say|hear|understand|check|make~sure|talk|share)"""
)
_JUST_NOW = any_of(
    """making having looking trying waiting getting sitting eating drinking watching listening heading doing
    going~to~(?:bed|sleep|try) walking lying cooking running~late kidding joking typing chilling relaxing woke
    tired sleepy bored hungry fine good great ok okay well alright glad happy sad sorry sure excited confused
    stuck lost(?!~\\w) busy ready done back here curious annoyed frustrated exhausted grateful thankful late
    off proud thrilled stoked on~(?:the|my)~(?:bus|train|way|phone) at~(?:home|work|the)"""
)
_PASSING = re.compile(rf"{_I} (?:{_HEDGE} )*(?:{_ABOUT_THE_TALK}|(?P<now>{_JUST_NOW}))\b", re.IGNORECASE)
_LASTING = word_pattern(
    r"""every always usually never years months since baby twins married divorced job surgery treatment degree
    phd allerg\w+ diagnos\w+ wheelchair master'?s course weight business project app game book learn\w* quit
    save medication insulin how~to good~at"""
)
_MOMENTARY = word_pattern(
    r"""right~now just~now in~\w+~(?:minutes?|sec|moment|bit) rather~not~(?:say|tell)
    (?:had|ate)~.*~for~(?:breakfast|lunch|dinner)
    (?:hurts?|aches?|is|feels?|am|i'?m)~.*\b(?:today|tonight|this~morning)"""
)
_POINTS_AT_THE_TALK = re.compile(
    rf"{_I} (?:{_HEDGE} )*\w+ (?:it|that|this|those|these|them|you|your|how|what)\b(?! to\b| when\b|.*n't)",
    re.IGNORECASE,
)
_HEARSAY = re.compile(
    r"(?i)\b(?:said|says|wrote|texted(?: me)?|told me)\W*$|^(?:people|everyone|they) (?:think|assume)|^my character"
)
_ADDRESSED = word_pattern("you your ya u")
_POINTER = re.compile(r"(?<=\w )(?:it|them|him|these|those|(?:this|that|her)(?=\W*$))\b(?! (?:to|days)\b)")
_VAGUE = frozenset(roots("might may maybe probably try give"))
_PILLARS = {"name", "nickname", "employer", "occupation", "diet"}
_NO_SUBJECT = re.compile(
    rf"(?:(?:just|recently|finally|currently|still) )?(?:been|{PAST}|born|allergic|living|working|studying|love|hate"
    rf"|can't stand|live|work|(?:big|huge|massive) fan|always|never|from now on|name's"
    rf"|(?:this is|it's) {NAME}|(?:\w+ )?\w+ here"
    r"|(?:as|being) an?)\b"
    r"|\d\d ?(?:years old|yo\b|[mf]\b)",
    re.IGNORECASE,
)
_ABOUT_SOMETHING_ELSE = re.compile(
    r"(?:please )?(?:you|your|that|this|it|thanks?|let|tell|give|show|help|write|explain|make|find|send|remind"
    r"|excuse|trust|sounds|good|nice|great)\b(?!.*\b(?:call me|my (?:name|favou?rite))\b)",
    re.IGNORECASE,
)
_SMALL_TALK = re.compile(
    r"\W*(?:\w+, )?(?:how(?:'s| is| are| was| have| has| can| may| did| does| about)|what's (?:up|new)|would you"
    r"|shall|should i|can (?:i|you)|could|do you (?:want|need)|want|any(?:thing)? |is there|does that|did that"
    r"|what (?:can i|do you think|would you like to|else))",
    re.IGNORECASE,
)


def answers_a_personal_question(clause: Clause) -> bool:
    asked = clause.asked or ""
    if len(clause.message.text.strip()) > _LONGEST_SHORT_ANSWER:
        return False
    return bool(re.search(r"(?i)\b(?:you|your|s?he|his|her)\b", asked)) and not _SMALL_TALK.match(asked)


def may_hold_a_fact(clause: Clause, familiar: Set[str]) -> bool:
    """`familiar` holds the words of known facts, so that news of someone already known is read."""
    text = clause.text
    if len(text) > _LONGEST_CLAUSE or text.endswith(":"):
        return False
    if not clause.english:
        return len(clause.roots) >= 2 or (bool(clause.roots) and len(text.split()) >= 2)
    if answers_a_personal_question(clause):
        return not _is_passing(text)
    if _is_passing(text) or _POINTS_AT_THE_TALK.match(text) or _HEARSAY.search(text):
        return False
    if len(clause.roots) + len(clause.roots - FRAMING) < 2 or _leans_on_its_context(clause):
        return False
    if _NO_SUBJECT.match(text):
        return True
    if _ABOUT_SOMETHING_ELSE.match(text):
        return False
    known_name = clause.party is not None and clause.party.name in familiar
    return known_name or bool(FIRST_PERSON.search(text) or POSSESSIVE.search(text))


def is_plainly_lasting(fact: str) -> bool:
    """Too costly to lose to a small model's slip: an allergy, a name, a job, or the end of something."""
    claim = Claim(fact)
    return bool(claim.slots.keys() & _PILLARS or re.search(r"\ballerg|\bno longer|\bany ?more\b", fact))


def _leans_on_its_context(clause: Clause) -> bool:
    """ "I might try that" would mean nothing as a fact."""
    if _ADDRESSED.search(clause.text.partition(",")[0]):
        return not re.search(
            r"(?i)\bcall me|\bprefer|\brather|\bwhen you|\byou to\b|^(?:always|never)", clause.text
        )
    pointer = _POINTER.search(clause.text)
    return pointer is not None and len(set(roots(clause.text[: pointer.start()])) - FRAMING - _VAGUE) < 2


def _is_passing(text: str) -> bool:
    return bool(_PASSING.match(text) or _MOMENTARY.search(text)) and not _LASTING.search(text)
