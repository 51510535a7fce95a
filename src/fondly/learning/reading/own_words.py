"""Cuts the person's unread messages into the clauses in which they assert something."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fondly._base.values import Span
from fondly.learning.reading.pasted import announces_paste, foreign_spans
from fondly.learning.reading.vocabulary import (
    ADVERBS,
    FIRST_PERSON,
    NAMED,
    RELATIVE,
    ThirdParty,
    is_english,
    names_capitalised,
    plain,
    roots,
    split_subject,
)
from fondly.learning.types import TranscriptMessage
from fondly.text.patterns import any_of, word_pattern
from fondly.text.secrets import MASK, answered_secrets, find_secrets, mask_secrets
from fondly.text.sentences import last_question, sentence_spans

_SUBJECT = r"(?:i|i'?m|i'?ve|i'd|i'll|we|we're|we've|my|our|he|she|he's|she's|they|his|her)\b"
_AUXILIARY = any_of("do does did is are am was were can could should would will shall have has may")
_ASKING = (
    rf"(?:{_AUXILIARY} (?:i|you|u|we|it|there|my|that|this|they|he|she)\b|any (?:ideas?|tips|advice|\w+tions)\b"
    rf"|(?:what|where|when|why|who|which|how)(?:'?s\b| (?:(?!i\b)\w+ )?{_AUXILIARY}\b))"
)
_OWN_VERB = any_of(
    """live work have love hate like enjoy play teach study speak drive own run am was don't can't
    moved(?!~in\\b) got eat prefer volunteer grew bought became started adopted joined"""
)
_JOINER = any_of("and but so because since although though as plus now while then")
_CLAUSE_BREAK = re.compile(
    rf"; |(?<= me)\. |[:.] (?={_SUBJECT})| ?[-–]+ |—|(?:,|,? (?:and|but|so)) (?=it\b|its\b|that's)|"
    rf"(?:, where|,|,? {_JOINER}) (?:{ADVERBS} )?(?={_SUBJECT})"
    rf"|,(?: {_JOINER})? (?={_ASKING}|if\b)|(?P<shared>,? (?:and|but) (?=(?:{ADVERBS} )?{_OWN_VERB} ))|，(?=[我你])"
    r"|(?P<being>,? (?:and |currently |now )?(?=(?:living|based) in ))",
    re.IGNORECASE,
)
_PREAMBLE = any_of(
    """and but so oh well also btw by~the~way anyway honestly actually lol haha (?:hi|hey|hello)(?:~there)?
    (?:yeah|yes)(?=,?~(?:i|i'?m|i'?ve|my)\\b) ok okay um fyi plus sorry thanks turns~out
    i~(?:think|guess|meant?)(?:~to~say)?(?:~that)?(?=~(?:i|my)\\b) don't~forget(?:~that)? tbh since because
    for~context as~i~(?:said|mentioned) like~i~said just~so~you~know (?:please~)?remember(?:~that)?"""
)
_OPENER = re.compile(rf"(?:{_PREAMBLE}(?:[ ,!:]+|$))+", re.IGNORECASE)
_QUESTION = re.compile(_ASKING, re.IGNORECASE)
_STATEMENT = re.compile(rf"{_SUBJECT}(?! (?:wonder|was wondering))", re.IGNORECASE)
_TAKEN_AS_GIVEN = re.compile(
    rf"\b(?:for|with|to|about|get|give|take|help|tell|teach|near|from) (?=my )|^(?=as an? )"
    rf"|^(?:did i (?:mention|say|tell you)|do you (?:know|remember) that)(?: that)? (?={_SUBJECT})",
    re.IGNORECASE,
)
_SUPPOSING = re.compile(
    r"^(?:(?:what|even|only) )?(?:if|unless|suppose|supposing|assuming|assume|hypothetically"
    r"|for (?:example|instance)$|let'?s say|say i)\b"
    r"|^(?:i wish|in (?:my|a) dream|i (?:almost|nearly) \w+ed|yeah,? right|in another life"
    r"|in a perfect world|i (?:dreamt|dreamed|had a dream))\b|^(?:如果|假如|要是|もし|если)"
    r"|^(?:si|se|wenn) (?:yo|j|je|eu|io|ich|\w+(?:era|ara|esse|assi|essi))\b",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\bif (?:i|we|my|money|only)\b", re.IGNORECASE)
_WOULD = word_pattern("would(?:n't)? could might i'd we'd i'll will")
_RETRACTION = re.compile(
    r"\b(?:just kidding|only (?:joking|kidding)|just joking|jk)\b|^kidding\b", re.IGNORECASE
)
_PRONOUN = re.compile(r"(?:(?P<owner>his|her|their)|he|she|they)\b", re.IGNORECASE)
_MENTION = re.compile(rf"\b(?P<who>{RELATIVE})(?!'){NAMED}", re.IGNORECASE)
_JOINT_SUBJECT = re.compile(r"(?:my|our) \w+(?: \w+)?|\w+", re.IGNORECASE)
_MORE_COMPANY = re.compile(rf"(?:my|our) (?:\w+ ){{0,2}}{RELATIVE}{NAMED}(?:\W*$|,| and )", re.IGNORECASE)
YES = re.compile(
    r"(?:yes|yeah|yep|yup|i (?:do|am|have)\W*$|correct|that's right|s[ií]|oui|ja|sim)\b", re.IGNORECASE
)
NO = re.compile(r"(?:no|nope|nah|not any ?more|non|nein|não)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Clause:
    message: TranscriptMessage
    span: Span
    """Its sentence, and the earlier one that a pronoun points to."""
    text: str
    asked: str | None = None
    """The assistant's question, if this opens the answer to one."""

    @cached_property
    def sentence(self) -> str:
        return plain(self.message.text[slice(*self.span)])

    @cached_property
    def roots(self) -> frozenset[str]:
        return frozenset(roots(self.text))

    @cached_property
    def english(self) -> bool:
        return is_english(self.sentence)

    @cached_property
    def party(self) -> ThirdParty | None:
        """Who it is about, when that is someone else alone."""
        if FIRST_PERSON.search(re.sub(r"\b(?:told|tells|texted) me\b", "", self.text)) or not self.english:
            return None
        unnamed = re.match(r"(?:he|she|his|her)\b", self.text, re.IGNORECASE)
        return ThirdParty(None, None) if unnamed else split_subject(self.text)[0]


def secret_spans(said: Sequence[TranscriptMessage], position: int) -> list[Span]:
    """A bare `4821` is a secret when the message before asked for a PIN."""
    text = said[position].text
    question = _question_before(said, position)
    return find_secrets(text) if question is None else answered_secrets(question, text)


def own_clauses(said: Sequence[TranscriptMessage]) -> list[Clause]:
    clauses: list[Clause] = []
    for position, message in enumerate(said):
        if message.role == "user" and message.unread:
            clauses += _with_pronouns_resolved(_clauses_of(said, position))
    return clauses


def _clauses_of(said: Sequence[TranscriptMessage], position: int) -> list[Clause]:
    message, asked = said[position], _question_before(said, position)
    announced = (
        position > 0
        and said[position - 1].role == "assistant"
        and announces_paste(said[position - 2].text if position > 1 else "", said[position - 1].text)
    )
    letters = list(message.text.replace("’", "'"))
    secrets = secret_spans(said, position)
    for start, end in secrets:
        letters[start:end] = "\1" * (end - start)
    for start, end in foreign_spans(message.text, announced=announced):
        letters[start:end] = "\0" * (end - start)
    text = "".join(letters)
    clauses: list[Clause] = []
    for span in sentence_spans(text):
        sentence = plain(text[slice(*span)])
        if retraction := _RETRACTION.search(sentence):
            if retraction.start() < 8 and clauses:
                clauses = [each for each in clauses if each.span != clauses[-1].span]
            sentence = sentence[retraction.end() :].lstrip(" ,.!")
        for part in _assertions(sentence):
            if "\1" not in part and MASK not in part:
                clauses.append(Clause(message, span, part, asked))
            asked = None
    return clauses


def _question_before(said: Sequence[TranscriptMessage], position: int) -> str | None:
    if position == 0 or said[position].role != "user" or said[position - 1].role != "assistant":
        return None
    question = last_question(said[position - 1].text)
    return plain(mask_secrets(question)) if question else None


def _assertions(sentence: str) -> Iterator[str]:
    """The sentence's clauses, less those that ask or suppose."""
    parts = [bare for part in _split(sentence) if (bare := _without_opener(part))]
    asks = sentence.rstrip("!) ").endswith(("?", "？", "؟"))
    supposes = bool(_CONDITION.search(sentence)) or any(_SUPPOSING.match(part) for part in parts)
    imagining = False
    for number, part in enumerate(parts, 1):
        if _SUPPOSING.match(part) or (supposes and _WOULD.search(part)):
            # "If it helps, I'm vegan" is an assertion; what follows "if I were" is not.
            imagining = imagining or not re.match(r"if (?:it|that|you)\b", part, re.IGNORECASE)
        elif imagining:
            continue
        elif _QUESTION.match(part) or (asks and (number == len(parts) or not _STATEMENT.match(part))):
            if given := _TAKEN_AS_GIVEN.search(part):
                yield part[given.end() :].rstrip("?")
        else:
            yield part


def _without_opener(part: str) -> str:
    opener = _OPENER.match(part)
    return (part[opener.end() :] if opener else part).strip(" ,")


def _split(sentence: str) -> Iterator[str]:
    start, subject = 0, ""
    for gap in _CLAUSE_BREAK.finditer(sentence):
        part = subject + sentence[start : gap.start()]
        if gap[0] == " and " and not gap["shared"] and _JOINT_SUBJECT.fullmatch(_without_opener(part)):
            continue
        if _goes_on_about_company(part, sentence[gap.end() :]):
            continue
        if gap["shared"] and not re.match(r"(?:i|we)\b", _without_opener(part), re.IGNORECASE):
            continue
        if gap["being"] and not re.match(
            r"i(?:'?m| am) (?:an?|from|\d+) ", _without_opener(part), re.IGNORECASE
        ):
            continue
        yield part
        start, subject = gap.end(), "I " if gap["shared"] else "I am " if gap["being"] else ""
    yield subject + sentence[start:]


def _goes_on_about_company(part: str, rest: str) -> bool:
    """ "And our two kids" is no new clause, nor is "who is a vet" a question."""
    if rest.startswith("who ") and "?" not in rest:
        return any(mention.end() == len(part) for mention in _MENTION.finditer(part))
    return " with " in part and bool(_MORE_COMPANY.match(rest))


def _with_pronouns_resolved(clauses: list[Clause]) -> Iterator[Clause]:
    """After "I have a daughter", "She is six" reads "My daughter is six"."""
    who, start = "", 0
    for clause in clauses:
        pronoun = _PRONOUN.match(clause.text)
        plural = who.endswith(("s", "children")) and who.islower() and not who.endswith("ss")
        if pronoun and who and plural == pronoun[0].lower().startswith("the"):
            rest = re.sub(r"^'s(?= (?:been|got)\b)", " has", clause.text[pronoun.end() :])
            rest = re.sub(r"^'ve", " have", re.sub(r"^'re", " are", re.sub(r"^'s", " is", rest)))
            owner = ("'" if plural else "'s") if pronoun["owner"] else ""
            yield replace(clause, text=f"My {who}{owner}{rest}", span=(start, clause.span[1]))
            continue
        found = _MENTION.search(names_capitalised(clause.text))
        who = f"{found['who']} {found['name'] or ''}".strip() if found else ""
        start = clause.span[0]
        yield clause
