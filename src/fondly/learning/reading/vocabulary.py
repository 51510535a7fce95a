"""The words that the checks reason with. They know English; other languages get the checks that need none."""

import re
from dataclasses import dataclass

from fondly.languages import ENGLISH, word_list
from fondly.text.patterns import PERSON, any_of, word_pattern
from fondly.text.words import STOP_WORDS, fold, stem, words

ANIMAL = any_of(word_list("pets"))
KIN = any_of([*word_list("parents", "grandparents", "spouses"), "widow(?:er)?"])
RELATION = any_of([PERSON, ANIMAL, *word_list("professional_contacts")])
_KIND_OF_RELATION = any_of(
    """older younger elder eldest oldest youngest big little best twin late ex baby new old close good only
    other"""
)
NAME = r"(?-i:(?!I\b)[A-ZÀ-Þ][^\W\d]+)"
ADVERBS = any_of(
    """now currently recently just still also really actually finally already absolutely honestly usually
    often always sometimes mostly mainly only totally newly officially definitely generally normally"""
)
_VERB_OF_ANOTHER = any_of(
    """is was has had does doesn't isn't can't will lives works moved likes loves hates plays got studies
    teaches died passed started turned drives owns speaks went left quit bought wants"""
)
_NOT_A_NAME = any_of(
    """\\w{3,}ing has is was had have got email phone address rent salary budget name nickname surname birthday age home
    hometown job work occupation it that this there here today tomorrow yesterday life everything nothing what
    who which never once previously formerly and but so"""
)
RELATIVE = rf"(?:{_KIND_OF_RELATION}[ -]){{0,2}}(?P<relation>{RELATION})s?\b"
NAMED = rf"(?:,? (?:(?:is )?(?:called|named) )?(?P<name>{NAME}))?"
_LEADING_RELATIVE = re.compile(rf"(?:(?:my|our|their|his|her) )?{RELATIVE}{NAMED}(?:'s|,)? ?", re.IGNORECASE)
_LEADING_NAME = re.compile(
    rf"(?!(?:{ADVERBS}|{_NOT_A_NAME})\b)(?P<name>{NAME}) (?=(?:{ADVERBS} )?{_VERB_OF_ANOTHER}\b)",
    re.IGNORECASE,
)
_GIVEN_NAME = re.compile(
    rf"(\b(?:name is|(?:an? (?:\w+ )?{RELATION}|is) called|named) )(\w+)(?=\.?$|,| and )", re.IGNORECASE
)

FIRST_PERSON = word_pattern("i i'?m i'?ve i'd i'll me myself we we're we've us")
POSSESSIVE = word_pattern("my our mine")
DIED = word_pattern("died passed~away passed~on dead put~down put~to~sleep")
LIKING = word_pattern("likes? loves? enjoys? adores? fond fan keen")
DISLIKING = word_pattern(
    """hates? dislikes? detests? gone~off loathes? despises? can(?:'?t|~?not)~(?:stand|bear|abide)
    (?:not|\\w+n'?t|never|no~longer)~(?:\\w+~){0,2}(?:likes?|loves?|enjoys?|fan|fond|keen)"""
)
INTENDING = word_pattern(
    """plans? planning wants? wanted hopes? hoping thinking considering considers might may~(?!\\d) maybe
    perhaps will going~to gonna intends? dreams? dreaming would wish(?:es)? aims? about~to looking~to
    trying~to"""
)

_FOREIGN = frozenset(word_list("function_words"))
_ENGLISH = frozenset(word_list("stop_words", language=ENGLISH))
_SYNONYM_LIST = """
mother:mum,mom,mummy,mommy father:dad,daddy sister:sis brother:bro child:kid,kids husband:hubby girlfriend:gf
boyfriend:bf grandmother:grandma,granny,gran,nan grandfather:grandpa,grandad,granddad aunt:auntie dog:puppy
cat:kitten favorite:favourite,fave,fav color:colour neighbor:neighbour colleague:coworker manager:boss
live:reside,based,move,relocate,settle,home like:love,enjoy,adore,fond,fan,keen
hate:dislike,detest,loathe,despise work:job,employed run:runner swim:swimmer drum:drummer cycle:cyclist 1:one
2:two 3:three 4:four 5:five 6:six 7:seven 8:eight 9:nine 10:ten 11:eleven 12:twelve
"""
_SYNONYMS = {
    stem(word): stem(entry.split(":")[0])
    for entry in _SYNONYM_LIST.split()
    for word in entry.split(":")[1].split(",")
}
_FILLER_LIST = """
currently recently still really actually finally already absolutely honestly totally definitely quite big huge
lot much anymore longer user person im ive dont doesnt cant isnt never said mentioned anyway
"""
_EMPTY = STOP_WORDS | _FOREIGN | frozenset(_FILLER_LIST.split())
_DERIVED = re.compile(r"(?<=[a-z]{4})(?:ist|ian|er|ic|i|o|e)$")


def root(word: str) -> str:
    """Looser than a stem: teacher meets teaches, and allergy meets allergic."""
    stemmed = stem(word)
    return _DERIVED.sub("", _SYNONYMS.get(stemmed, stemmed))


def roots(text: str) -> list[str]:
    return [root(word) for word in words(text) if word not in _EMPTY]


LIGHT = frozenset(roots("got keeps called named name plays go goes old years aged"))
"""Words whose presence doesn't change what a fact says."""
FRAMING = LIGHT | frozenset(
    roots(
        "lives works likes hates prefers wants plans stand new started stopped quit left sold used gave owns"
    )
)
"""Words that shape a fact without being what it is about."""


def is_english(text: str) -> bool:
    letters = [each for each in fold(text) if each.isalpha()]
    if sum(each.isascii() for each in letters) * 2 < len(letters):
        return False
    found = words(text)
    return sum(word in _FOREIGN for word in found) <= sum(word in _ENGLISH for word in found) - (
        # "a", "in" and "me" are words in many languages, so they don't outvote a foreign one.
        sum(word in ("a", "in", "me", "no", "do", "an", "am") for word in found) if _FOREIGN & {*found} else 0
    )


def plain(text: str) -> str:
    return " ".join(text.replace("’", "'").split())


def names_capitalised(text: str) -> str:
    """People type names in lower case, and the checks know a name by its capital."""
    return _GIVEN_NAME.sub(lambda match: match[1] + match[2][0].upper() + match[2][1:], text)


@dataclass(frozen=True)
class ThirdParty:
    """Someone other than the person."""

    relation: str | None
    name: str | None

    @classmethod
    def of(cls, match: re.Match[str]) -> "ThirdParty":
        relation, name = match.groupdict().get("relation"), match["name"]
        return cls(relation and root(words(relation)[0]), name and root(fold(name)))

    @property
    def roots(self) -> set[str]:
        return {each for each in (self.relation, self.name) if each}


def same_party(one: ThirdParty | None, other: ThirdParty | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.name == other.name if one.name and other.name else bool(one.roots & other.roots)


def split_subject(text: str) -> tuple[ThirdParty | None, str]:
    """Who a statement opens with, unless it is the person, and the rest of it."""
    match = _LEADING_RELATIVE.match(text) or _LEADING_NAME.match(text)
    return (ThirdParty.of(match), text[match.end() :]) if match else (None, text)
