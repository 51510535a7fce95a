"""Whether a new fact repeats, refines or contradicts a known one."""

import re

from fondly.languages import word_list
from fondly.learning.reading.claims import Claim, sole_relative
from fondly.learning.reading.own_words import Clause
from fondly.learning.reading.vocabulary import DIED, DISLIKING, roots, same_party
from fondly.text.patterns import ENDED, NEGATOR, word_pattern

_IN_ADDITION = word_pattern("also too as~well second another on~the~side part-time weekends volunteer\\w*")
_CORRECTING = word_pattern(
    """instead switched swapped traded replaced changed correction meant mistake wrong actually from~now~on
    rather~than forget scratch~that"""
)
_CHANGING = word_pattern(
    """now nowadays these~days new moved became turned started got finished graduated over again back lost
    ended was~born gave~birth promoted retired healed"""
)
_ENDS_A_SLOT = {
    ("employer", "occupation"): word_pattern(
        r"(?:quit|left|lost|resigned~from)~(?:\w+~)?(?:job|work) laid~off (?:was|got|been)~(?:fired|sacked)"
        r" made~redundant unemployed retired between~jobs"
    ),
    ("vehicle",): word_pattern(
        r"(?:sold|scrapped|got~rid~of)~(?:\w+~)?car (?:n't|not|no~longer)~(?:have~a~car|drives?)"
    ),
    ("status", "partner"): word_pattern("broke~up split~up broken~up divorced separated (?:is|am|'m)~single"),
}
_EATS = re.compile(r"\b(?:eats?|eating) (?:(?P<meat>meat|chicken|beef|pork|steak)|fish)", re.IGNORECASE)
_GAVE_UP = re.compile(r"\b(?:(?:switched|changed) from|swapped|traded|replaced) (.+?) (?:to|for|with) ", re.I)
_STUDYING = re.compile(r"(?:is )?(?:an? (?:\w+ ){0,2}student|stud(?:ies|ying)\b.* at)\b", re.IGNORECASE)
_PARTNERS = frozenset(roots(" ".join(word_list("spouses", "partners"))))
# One can have, like or speak many things, so a second doesn't unseat the first.
_MANY_AT_ONCE = frozenset(
    roots("likes hates plays speaks allergic owns adopted bought visited collects knows")
)
_TOPICS_OF_MANY = (None, "other", "pet", "family", "like", "dislike", "hobby", "language", "event", "health")
_LIVING_WITH = "Lives with "
_HAVING = ("Has ", _LIVING_WITH)
_NAMING = ("name", "nickname")


def repeats(new: Claim, old: Claim) -> bool:
    """The known fact already says all that the new one does."""
    if new.text.casefold() == old.text.casefold():
        return True
    if not new.roots & old.roots or not _agree(new, old):
        return False
    if new.meaning and new.meaning == old.meaning:
        return not (new.names and old.names) or bool(new.names & old.names)
    if not same_party(new.party, old.party):
        return False
    if new.meaning and new.meaning in old.openings:
        return True
    settled = bool(new.slots) and all(value == old.slots.get(slot) for slot, value in new.slots.items())
    return settled and new.core <= old.core


def refines(new: Claim, old: Claim) -> bool:
    """The new fact is the known one with a detail added."""
    return old.meaning in new.openings and bool(old.meaning) and _agree(new, old)


def _agree(new: Claim, old: Claim) -> bool:
    alike = (new.stance, new.denied, new.intended) == (old.stance, old.denied, old.intended)
    return alike and not _slots_clash(new, old)


def _slots_clash(new: Claim, old: Claim) -> bool:
    return any(
        not (value <= old.slots[slot] or old.slots[slot] <= value)
        for slot, value in new.slots.items()
        if slot in old.slots
    )


def contradicts(new: Claim, old: Claim, clause: Clause) -> bool:
    """Both can't be true now, as far as rules can tell without a model's help."""
    if new.intended:
        return False
    if new.party and DIED.search(new.text):
        named = new.party.name in old.roots if new.party.name else new.party.relation in old.roots
        survivors = new.party.name is not None and len(old.names) > 1 and " and " in old.text
        about_them = old.party is not None or (old.text.startswith(_HAVING) and not survivors)
        return named and about_them and not DIED.search(old.text)
    if (role := sole_relative(new)) and (former := sole_relative(old)):
        return role[0] == former[0] and role[1] != former[1]
    if _ends_slot(new.text, old) and new.party is None and not repeats(new, old):
        return True
    if not same_party(new.party, old.party):
        return False
    if _slots_clash(new, old):
        # "I'm a writer" is no farewell to nursing, unless it comes with a "now".
        loosely = not re.search(r"(?i)\b(?:work|job)", new.text) and new.slots.keys() == {"occupation"}
        return not _IN_ADDITION.search(clause.sentence) and (not loosely or marks_a_change(clause))
    if old.text.startswith(_LIVING_WITH) and re.match(r"(?i)liv\w+ (?:alone|on their own)", new.predicate):
        return old.topic != "pet"
    if _eats_against(new, old) or _eats_against(old, new):
        return True
    if (swap := _GAVE_UP.search(new.text)) and not old.denied and {*roots(swap[1])} & old.core:
        return old.stance == 0
    if re.match("(?i)graduated", new.predicate) and _STUDYING.match(old.text):
        return not re.search(r"\d{4}", clause.text)
    if any(slot in new.slots for slot in _NAMING) and marks_a_change(clause):
        called = [old.slots[slot] for slot in _NAMING if slot in old.slots]
        return any(len(name) == 1 and not name & new.roots for name in called)
    return _reverses(new, old)


def marks_a_change(clause: Clause) -> bool:
    return bool(_CHANGING.search(clause.sentence) or _CORRECTING.search(clause.sentence))


def _eats_against(eater: Claim, dieter: Claim) -> bool:
    eats = _EATS.search(eater.text)
    if not eats or "diet" not in dieter.slots or eater.denied or eater.stance < 0:
        return False
    return bool(eats["meat"]) or "veg" in dieter.text.lower()


def _ends_slot(text: str, old: Claim) -> bool:
    for slots, ending in _ENDS_A_SLOT.items():
        if ending.search(text) and not old.denied:
            if old.party is None and any(slot in old.slots for slot in slots):
                return True
            if (
                "partner" in slots
                and old.roots & _PARTNERS
                and (old.text.startswith(_HAVING) or sole_relative(old))
            ):
                return True
    return False


def _reverses(new: Claim, old: Claim) -> bool:
    if not new.core or not old.core or _leaves_part_of_a_list(new, old):
        return False
    if new.stance and old.stance:
        return new.stance != old.stance and (new.core <= old.core or (new.ended and old.core <= new.core))
    if new.denied and not old.denied and old.stance >= 0:
        # Having no dog doesn't stop one liking dogs, nor does leaving a town change where one was born.
        if (old.stance and not new.ended) or old.topic == "origin":
            return False
        values = old.slots.values()
        if new.core <= old.core:
            return bool(new.core & {*roots(old.predicate)[:4]}) or any(value & new.core for value in values)
        return new.ended and any(value <= new.core for value in values)
    if old.denied and not new.denied and not new.stance:
        return old.core <= new.core and old.core <= {*roots(new.predicate)[: len(old.roots) + 1]}
    return False


def _leaves_part_of_a_list(new: Claim, old: Claim) -> bool:
    """Going off coffee says nothing of the tea in "Loves coffee and tea"."""
    items = [Claim(each).core for each in re.split(r",? and |, ", old.predicate)]
    return not old.slots and " and " in old.predicate and any(each and not each & new.core for each in items)


def may_confirm(new: Claim, old: Claim, clause: Clause) -> bool:
    """Whether to believe a model that says a known fact covers the new one, which would then be lost."""
    related = bool(new.core & old.core) or (new.topic is not None and old.topic in (None, new.topic))
    return related and new.names <= old.names and not contradicts(new, old, clause)


def may_retire(new: Claim | None, old: Claim, clause: Clause) -> bool:
    """Whether to believe a model that says the person's words put an end to a known fact."""
    if new and (contradicts(new, old, clause) or refines(new, old)):
        return True
    if clause.party and not clause.party.roots & old.roots:
        return False
    said = clause.sentence
    correcting = bool(_CORRECTING.search(said))
    changing = not clause.english or correcting or bool(_CHANGING.search(said))
    undoing = any(pattern.search(said) for pattern in (ENDED, DIED, NEGATOR, DISLIKING))
    mentioned = old.core & {*roots(said), *roots(clause.asked or "")}
    added = new is not None and old.text.startswith("Has ") and not (correcting or undoing)
    # A new job in Leeds mentions the town, and says nothing against living there.
    beside = new is not None and bool(old.slots) and not old.slots.keys() & new.slots.keys()
    if _ends_slot(said, old) or (
        mentioned and (correcting or undoing or (changing and not (added or beside)))
    ):
        return True
    if new is None or _IN_ADDITION.search(clause.text) or not same_party(new.party, old.party):
        return False
    if old.text.startswith(_LIVING_WITH) != new.text.startswith(_LIVING_WITH):
        return False
    verb = roots(new.predicate)[:1]
    if verb and verb == roots(old.predicate)[:1]:
        return correcting or not (verb[0] in _MANY_AT_ONCE or added)
    if not clause.english and new.core & old.core:
        return True
    if old.topic == new.topic and old.topic not in (None, "other"):
        return correcting or (changing and old.topic not in _TOPICS_OF_MANY)
    # "Is a nurse" and "Works as a teacher" share no word, and the first has no topic to go by.
    roles = [bool(re.match("(?i)(?:is|works as)(?: now)? an? ", each.text)) for each in (new, old)]
    return changing and all(roles)
