"""Turns "I keep my bees on the roof" into "Keeps their bees on the roof". A small model would lose details."""

import re

from fondly.learning.reading.own_words import NO, YES
from fondly.learning.reading.vocabulary import ADVERBS, NAME, RELATION, names_capitalised, split_subject
from fondly.text.patterns import any_of

_CONTRACTIONS = {
    "i'm": "I am",
    "im": "I am",
    "i've": "I have",
    "ive": "I have",
    "i'd": "I would",
    "i'll": "I will",
}
_CONTRACTIONS |= {"we're": "we are", "we've": "we have", "we'd": "we would", "we'll": "we will"}
_CONTRACTION = re.compile(rf"\b(?:{'|'.join(_CONTRACTIONS)})\b", re.IGNORECASE)
_THIRD_PERSON = {"am": "is", "are": "is", "were": "was", "have": "has", "do": "does", "weren't": "wasn't"}
_THIRD_PERSON |= dict.fromkeys(("don't", "dont"), "doesn't") | dict.fromkeys(("haven't", "havent"), "hasn't")
_THIRD_PERSON |= {
    "aren't": "isn't",
    "cant": "can't",
    "didnt": "didn't",
    "been": "has been",
    "wanna": "wants to",
}
PAST = any_of(
    r"""\w+[^\We]ed \w+reed was had did got went came left quit lost won met made took gave sold bought built
    found grew ran swam wrote read broke fell became began spent taught told saw ate drank drove flew kept
    paid sang slept spoke felt knew thought put hurt cut set hit caught chose brought sent rode wore threw
    woke heard said tore"""
)
_UNCHANGING = re.compile(rf"{PAST}|\w+n't|can|cannot|could|will|would|should|might|may|must|shall|gotta")
_PRONOUNS = {
    "i am": "they are",
    "i was": "they were",
    "i": "they",
    "we": "they",
    "my": "their",
    "our": "their",
}
_PRONOUNS |= {"me": "them", "us": "them", "mine": "theirs", "myself": "themselves", "ourselves": "themselves"}
_PRONOUNS |= {"you": "the assistant", "your": "the assistant's"}
# "US", "ME", the I of "World War I" and a copper mine are no pronouns.
_PRONOUN = re.compile(
    r"\b(?:(?<!War )(?<!Type )[Ii](?: am| was)?(?![.-])|[Ww]e|[Mm]y|[Oo]ur(?:selves)?|me|us|myself|your?"
    r"|(?<=of )mine|(?<=is )mine)\b"
)
_ADVERB = any_of(
    rf"""{ADVERBS} \w{{3,}}(?<!app)(?<!supp)(?<!rep)ly never almost even last sure both all no~longer kinda kind~of
    sort~of once"""
)
_WHEN = (
    r"(?:yesterday|today|tomorrow|(?:last|this|next|every|on|in|since|back in) \w+|\w+ \w+ ago|as an? \w+)"
)
_OWN_STATEMENT = re.compile(
    rf"(?:(?P<when>{_WHEN}),? )?(?:(?P<company>my \w+(?: {NAME})?|{NAME}) and )?(?:I|we) "
    rf"(?P<adverbs>(?:{_ADVERB} )*)(?P<verb>[a-z]+(?:'t|-[a-z]+)?)\b(?P<rest>.*)",
    re.IGNORECASE,
)
_SECOND_VERB = re.compile(r"(?:(?<=^ and )|(?<= and )(?=[a-z]+[^s\W] (?:it|them|an?|the|my)\b))[a-z]+")
_CALL_ME = re.compile(
    r"(?:.* )?(?<!n't )(?<!not )(?<!never )(?:calls? me|address me as|refer to me as) "
    rf"(?!(?:an?|at|on|back|when|if|later|crazy|old)\b)(?P<name>\w+(?: {NAME})?)",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(
    rf"I am (?P<name>(?!an?\b)\w+(?: {NAME})?)(?:,.*)?",
    re.IGNORECASE,
)
_TRAILING = any_of(
    """by~the~way btw too as~well remember you~know anyway though tho lol haha actually honestly these~days
    nowadays (?<!right~)now please thanks from~now~on unfortunately sadly"""
)
_AFTERTHOUGHT = re.compile(rf"(?:,? {_TRAILING}|[^\w)\"”%+#]){{1,8}}$", re.IGNORECASE)
_YES_OR_NO_QUESTION = re.compile(
    r"(?:.*, |so |and )?(?P<verb>are|do|have|can) you (?P<rest>(?:(?! or ).)+)\?", re.IGNORECASE
)
_WHAT_IS_YOUR = re.compile(
    r"\bwhat(?:'s| is) your (?P<what>(?:\w+'s )?name|favou?rite(?: \w+){1,2}(?=\?))", re.IGNORECASE
)
_SIGNING_IN = re.compile(rf"(?i)(?:(?:this is|it's|(?:the )?name's) ({NAME})|({NAME}) here)(?:,.*)?")
_IN_THE_ROLE = re.compile(
    r"(?:as|being) (an? (?!kid|child|teen|result|matter|joke|rule|side|example|aside|reminder|follow)[^,]+)(?:,.*)?",
    re.I,
)
_ME_AND = re.compile(rf"^me and (my {RELATION}s?|{NAME}) ", re.IGNORECASE)
_TOGETHER = {"married": "to", "engaged": "to", "divorced": "from", "separated": "from"}
_DROPPED_SUBJECT = re.compile(
    rf"(?:{_ADVERB} )*(?:(?P<be>(?:allergic|born|living|working|studying|based|married|retired)\b)"
    rf"|(?:been|{PAST}|love|hate|can't stand|live|work) (?!(?:you|it|that|this|is)\b))",
    re.IGNORECASE,
)


def as_statement(clause: str, asked: str | None) -> str:
    """Spells out what was left unsaid: the "I" of "Been ill", or the whole of a bare yes or no."""
    text = _AFTERTHOUGHT.sub("", clause)
    question = _YES_OR_NO_QUESTION.fullmatch(asked or "")
    if question and (answer := YES.fullmatch(text) or NO.fullmatch(text)):
        verb, no = question["verb"].lower().replace("are", "am"), answer.re is NO
        rest = re.sub(r"\b(?:any|still|ever) ", "", question["rest"]).replace("your ", "my ")
        return f"I {verb} not {rest}" if no else f"I {verb} {rest}".replace("I do ", "I ")
    text = re.sub(rf"(?i)^(?:{YES.pattern}|{NO.pattern})[, ]+(?=(?:i|we|my)\b)", "", text, count=1)
    if match := _IN_THE_ROLE.fullmatch(text):
        return f"I am {match[1]}"
    if re.match("(?i)(?:big|huge|massive) fan of ", text):
        return f"I am a {text[0].lower()}{text[1:]}"
    text = _ME_AND.sub(r"\1 and I ", text)
    if match := _DROPPED_SUBJECT.match(text):
        verb = "" if not match["be"] else "was " if match["be"].lower() == "born" else "am "
        return f"I {verb}{text[0].lower()}{text[1:]}"
    return text


def introduction(statement: str) -> str | None:
    """For a statement known to give a name, which rules alone can't tell from "I'm Danish"."""
    match = _INTRODUCTION.fullmatch(_spelt_out(statement)) or _SIGNING_IN.fullmatch(statement)
    return f"Name is {_capitalised(match[match.lastindex or 1])}." if match else None


def as_answer(fact: str, topic: str, asked: str) -> str:
    """Puts back what a model left out of a short answer: that "Priya" is a name, and whose."""
    named = re.fullmatch(r"(?i)name is (.+)", fact)
    value = named[1] if named else fact
    if not named and (len(fact.split()) > 2 or re.match(r"(?i)(?:is|has|\w+s) ", fact)):
        return fact
    if wanted := _WHAT_IS_YOUR.search(asked):
        return f"{_capitalised(wanted['what'])} is {value}"
    return f"Name is {value}" if topic == "name" else fact


def _spelt_out(text: str) -> str:
    return _CONTRACTION.sub(lambda match: _CONTRACTIONS[match[0].lower()], text)


def restated(statement: str) -> str | None:
    """None when the statement has no shape that the rules know."""
    text = _spelt_out(statement)
    if match := _CALL_ME.match(text):
        return f"Goes by {_capitalised(match['name'])}."
    if match := _OWN_STATEMENT.fullmatch(text):
        fact = _conjugated(match)
    elif match := re.fullmatch(rf"my ({RELATION})(?: ({NAME}))?", text, re.IGNORECASE):
        article = "an" if match[1][0] in "aeiou" else "a"
        fact = f"Has {article} {match[1]}" + (f" called {match[2]}" if match[2] else "")
    elif match := re.fullmatch(
        r"(?:my|our) (.+ (?:is|are|was|were|has|have) .+|\w+'s .+)", text, re.IGNORECASE
    ):
        fact = re.sub(rf"(?i)^(?!{RELATION})(\w+)'s (?!.*\b(?:is|was)\b)", r"\1 is ", match[1]).replace(
            " is been ", " has been "
        )
    elif split_subject(text)[0]:
        fact = re.sub(r"(?i)^(?:my|our) ", "", text)
    elif match := re.fullmatch(
        r"(?!\w+(?:ing|ed|y)\b|same|over|nothing|all)((?:\w+ )?\w+) here", text, re.IGNORECASE
    ):
        fact = f"Describes themselves as “{match[1]}”"
    else:
        return None
    fact = _PRONOUN.sub(lambda match: _PRONOUNS[match[0].lower()], fact)
    return names_capitalised(f"{_capitalised(fact)}.")


def _conjugated(match: re.Match[str]) -> str:
    verb, rest = match["verb"].lower(), match["rest"]
    if verb == "have":
        rest = re.sub(r"^ got\b", "", rest)
    elif verb not in _THIRD_PERSON and not _UNCHANGING.fullmatch(verb):
        rest = _SECOND_VERB.sub(lambda second: _third_person(second[0]), rest)
    joined = _TOGETHER.get(rest.rpartition(" ")[2], "with")
    company = f" {joined} {match['company']}" if match["company"] else ""
    when = f" {match['when'][0].lower()}{match['when'][1:]}" if match["when"] else ""
    adverbs = re.sub(
        r"\b(?:also|just|really|actually|still|now|both|all|finally|honestly|even|personally|totally) ",
        "",
        match["adverbs"],
    )
    return f"{adverbs}{_third_person(verb)}{rest}{company}{when}"


def _third_person(verb: str) -> str:
    if verb in _THIRD_PERSON or _UNCHANGING.fullmatch(verb):
        return _THIRD_PERSON.get(verb, verb)
    if re.search("[^su]s$", verb):
        return verb
    if re.search("[^aeiou]y$", verb):
        return f"{verb[:-1]}ies"
    return verb + ("es" if verb.endswith(("s", "sh", "ch", "x", "z", "o")) else "s")


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
