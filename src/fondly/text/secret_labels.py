"""Secrets that are known by what they are called: "my PIN is 0482", "hunter2 is the password"."""

import re
from collections.abc import Callable, Iterator

from fondly._base.values import Span
from fondly.languages import word_list
from fondly.text.patterns import any_of, in_any_language, word_pattern
from fondly.text.words import STOP_WORDS

_DESCRIPTION = word_pattern(word_list("descriptions"))
_AFTERTHOUGHT = word_pattern(word_list("afterthoughts"))
_SECRET_CODE = word_pattern(word_list("secret_codes"))
_OTHER_CODE = word_pattern(word_list("other_codes", "references"))
_REFERENCE_BEFORE = re.compile(in_any_language("references") + "[ -]$")
_OTHER_KEY = word_pattern(word_list("other_keys"))
_OTHER_ACCOUNT = word_pattern(word_list("other_accounts"))
_VAGUE_CODE = word_pattern(word_list("vague_code_labels"))
_VAGUE_NUMBER = word_pattern(word_list("vague_number_labels"))

_IS = any_of(word_list("is_words", spaced=True))
_UNSPACED_IS = any_of(word_list("is_words", spaced=False))
_FOR = any_of(word_list("for_words"))
_QUALIFIER = rf"(?: {_FOR}(?: [^\s:=,;?!]{{0,30}}[^\s:=,;?!.]){{1,6}}?| (?:wi-?fi|again|here|now|today|api))?"
_STILL = any_of(word_list("still_words"))
_LINK = re.compile(
    rf"[\"'*`\]]{{0,2}}{_QUALIFIER}(?:(?:,? it)?(?: {_IS}|['’]s| (?:has been |was )?(?:changed|set|reset) to)"
    rf"(?: {_STILL})?(?:[ \t]?[:,]\s{{0,3}}|\s{{1,3}})|[ \t]{{0,3}}(?:=>|->|:=|[:=：]|[-–—] |\?(?: it['’]?s| it is)? )"
    rf"\*{{0,2}}\s{{0,3}}|[^\W\da-z]{{0,4}}?{_UNSPACED_IS}[:：]? ?)"
)
_GAP = re.compile(r"[ ,]{0,2}(?:number |[(#])?")
_LOOSE_GAP = re.compile(r",?(?: [\w'’]{1,12},?){0,6}? (?:is|was|be|it['’]?s|as|try|use|namely|like),? ")
_BEFORE_LABEL = re.compile(
    r"(?<!\S)[\"'“]?(\d{3}[ -]\d{3}|[^\s\"'“”]{4,64})[\"'”]?,? "
    rf"{any_of(word_list('is_words_after_value'))} {any_of(word_list('possessives'))}(?: [\w-]{{1,20}}){{0,2}} $",
    re.IGNORECASE,
)

_QUOTED = re.compile(r"[\"“'‘`«「]([^\"”'’`»」\n]{1,200})[\"”'’`»」]")
_TOKEN = re.compile(r"[!-~\xa1-\u052f]{1,512}")
_PLAIN_WORDS = re.compile(r"[^\W\d_]+(?: [^\W\d_]+){0,23}")
_DIGITS = re.compile(
    r"(?:[A-Za-z]{1,5}-?|[A-Z]{1,4} )?\d[\dA-Za-z]{0,34}(?:[ ./-](?:\d[\dA-Z]{0,11}|[A-Z]+\b)){0,11}"
)
_SPELT_DIGIT = any_of(word_list("digits"))
_SPELT = re.compile(rf"{_SPELT_DIGIT}(?:[ ,-]{{1,2}}{_SPELT_DIGIT}){{3,18}}\b", re.IGNORECASE)
_DATE = re.compile(
    r"(?:19|20)\d\d(?:s|-(?:19|20)\d\d)|(?:19|20)\d\d(?:[-/.]\d\d?){2}|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d|\d+\.\d\d?(?:\.\d+)?"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_UNIT = re.compile(
    r" ?(?:%|(?:char|digit|line|word|byte|bit|time|day|year|token|dollar|euro|pound|point|mile|usd|eur|gbp)\w*\b)"
)
_SOURCE_CODE = re.compile(
    r"[$<{%\[(*/~]\D*$|[$<{%]\{|\(?[A-Za-z_][\w.]*(?:[(\[]|=['\"])|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+$|[A-Za-z]*(?:_[A-Za-z]+)+$"
    r"|https?:|\[secret\]|"
    r"[a-z]+(?:Password|Token|Key|Secret)$|(?i:(?:pass(?:wor|w)d|pwd|secret|str|string|your\D*|x+|\W+)$)"
    r"|(?i:1password|[a-z]*2fa|sha-?\d+|aes-?\d+|argon2\w*|pbkdf2|base64|md5|oauth2?|wpa[23]|utf-?8)$"
)


def _label(name: str) -> re.Pattern[str]:
    # An underscore may come before a label, as in DB_PASSWORD.
    return re.compile(in_any_language(name, before=r"(?<![^\W_])", after=r"(?![^\W\d])"))


_Value = Callable[[re.Match[str], str, int, bool], Span | None]
"""Given a label, the text, a place in it, and whether an "is" or a colon led there: the secret at that place."""


def labelled_secrets(text: str) -> Iterator[Span]:
    lowered = text.replace("İ", "i").lower()  # The one letter whose lower case is longer.
    for labels, value_at in _KINDS if _MAY_HOLD_A_CODE.search(lowered) else _KINDS[:1]:
        covered = 0
        for label in labels.finditer(lowered):
            if label.start() >= covered and (span := _value_of(label, text, value_at)):
                covered = span[1]
                yield span


def _value_of(label: re.Match[str], text: str, value_at: _Value) -> Span | None:
    link = _LINK.match(label.string, label.end())
    if link and (span := value_at(label, text, link.end(), True)):
        return span
    gaps = (_GAP, _LOOSE_GAP) if value_at is _password or label[0] in ("pin", "otp") else (_GAP,)
    for gap in (pattern.match(text, label.end()) for pattern in gaps):
        if gap and (gap[0] or not label[0].isascii() or label[0].endswith(("#", "."))):
            span = value_at(label, text, gap.end(), False)
            if span and not _YEAR.fullmatch(text, *span):
                return span
    before = _BEFORE_LABEL.search(text, max(0, label.start() - 120), label.start())
    return value_at(label, text, before.start(1), False) if before else None


def _token(text: str, at: int) -> Span:
    """A quoted string's inside, or a run of characters less the punctuation that ends its sentence."""
    if quoted := _QUOTED.match(text, at):
        return quoted.span(1)
    match = _TOKEN.match(text, at)
    token = re.split(r"&\w+=|[\"'],", match[0], maxsplit=1)[0] if match else ""
    return at, at + len(token.rstrip(".,;:?)]}\"'*`"))


def _password(label: re.Match[str], text: str, at: int, linked: bool) -> Span | None:
    start, end = _token(text, at)
    value = text[start:end]
    if value.lower() == "password" and text.endswith(" is ", 0, at):
        return start, end
    if (
        (len(value) < 3 and not value.isdigit())
        or value[0] == " "
        or _SOURCE_CODE.match(value)
        or _DATE.fullmatch(value)
        or _UNIT.match(text, end)
    ):
        return None
    if start > at:
        return (
            (start, end) if linked or (at - label.end() <= 1 and " " not in value) or _is_odd(value) else None
        )
    if value.isdigit() and (digits := _number(text, at, 4)):
        return digits
    if _is_odd(value):
        return start, end
    if not linked:
        named = value.istitle() and text.endswith(("with password ", "the password "), 0, at)
        return (start, end) if named and value.lower() not in STOP_WORDS else None
    return _spelt(text, at) or _plain_password(label, text, start, end)


def _is_odd(value: str) -> bool:
    """No word looks like this."""
    if re.fullmatch(r"\d+(?:st|nd|rd|th|[ap]m|-[a-z]+)|\d+[-:]\d\d?|\S+@\S+\.[a-z]+", value):
        return False
    return len(value) >= 4 and bool(re.search(r"[\d@#$%^&*+]|!\w", value))


def _plain_password(label: re.Match[str], text: str, start: int, end: int) -> Span | None:
    """Tells "is swordfish" and "is plum river engine" from "is too short" and "is stored safely"."""
    asked = "?" in text[label.end() : start]
    if re.fullmatch(r"[^\W\d]+(?:-[^\W\d]+){2,}", text[start:end]):
        return start, end
    run = _PLAIN_WORDS.match(text, start)
    if not run or text[run.end() : run.end() + 1] in ("'", "’", "-"):
        return None
    words = run[0].split(" ")
    link = text[label.end() : start]
    if text.endswith(("_", "."), 0, label.start()) and (" =" in link or len(words) > 1):
        return None  # An identifier, in code or in prose about code.
    if " =" in link and re.match(r" ?[,=+)]| or ", text[end : end + 4]):
        return None
    if len(words) >= 12 and sum(word in STOP_WORDS for word in words) <= 2:
        return run.span()
    kept = words[: next((n for n, word in enumerate(words) if word.lower() in STOP_WORDS), len(words))]
    if not kept or len(kept[0]) < 3 or (asked and len(words) > 1):
        return None
    described = sum(bool(_DESCRIPTION.fullmatch(word)) for word in kept)
    if _DESCRIPTION.fullmatch(kept[0]) and len(kept) - described < 3:
        return None
    # In "a password to protect files", the "to" introduces no value.
    if text.endswith(" to ", 0, start) and not re.search(
        r"chang|set|updat", label.string[max(0, label.start() - 40) : start]
    ):
        return None
    if len(kept) == 2 and _AFTERTHOUGHT.fullmatch(kept[1]):
        return start, end
    return start, max(end, start + len(" ".join(kept)))


def _spelt(text: str, at: int) -> Span | None:
    match = _SPELT.match(text, at)
    return match.span() if match else None


def _number(text: str, at: int, fewest_digits: int) -> Span | None:
    match = _DIGITS.match(text, at + (text[at : at + 1] in tuple("\"'“‘`#")))
    if not match or _DATE.fullmatch(match[0]) or _UNIT.match(text, match.end()):
        return _spelt(text, at)
    return match.span() if sum(map(str.isdigit, match[0])) >= fewest_digits else None


def _around(label: re.Match[str], at: int) -> str:
    """The two words before a label, and those between it and its value."""
    before = label.string[max(0, label.start() - 30) : label.start()].replace("_", " ").split()[-2:]
    return " ".join([*before, label.string[label.end() : at]])


def _is_another_code(label: re.Match[str], at: int) -> bool:
    """The nearest word decides: a "verification code for my order" is a secret, and a "bank error code" isn't."""
    before = label.string[max(0, label.start() - 30) : label.start()].replace("_", " ").split()[-2:]
    after = label.string[label.end() : at].split()
    for word in [*before[-1:], *after[:2], *before[:-1], *after[2:]]:
        if (other := _OTHER_CODE.search(word)) or _SECRET_CODE.search(word):
            return bool(other)
    return bool(_OTHER_CODE.search(" ".join(before)))


def _code(label: re.Match[str], text: str, at: int, linked: bool) -> Span | None:
    around = _around(label, at)
    guarding = bool(_SECRET_CODE.search(around))
    if _VAGUE_CODE.fullmatch(label[0]):
        spoken = linked and not re.search("[=\"']", around)
        if _is_another_code(label, at) or not (guarding or spoken):
            return None
        if not guarding:
            span = _number(text, at, 4)
            return span if span and re.fullmatch(r"[\d -]{4,9}|\D+", text[slice(*span)]) else None
    start, end = _token(text, at)
    grouped = re.fullmatch(r"\w{4,5}(?:-\w{4,5}){2,}", text[start:end])
    mixed = (guarding or label[0] == "clave") and linked and (grouped or _is_odd(text[start:end]))
    short = label[0].startswith("cv") or (guarding and linked)
    number = _number(text, at, 3 if short else 4)
    if mixed and not _SOURCE_CODE.match(text[start:end]) and (number is None or number[1] < end):
        return None if _UNIT.match(text, end) or _DATE.fullmatch(text, start, end) else (start, end)
    return number


def _identifying_number(label: re.Match[str], text: str, at: int, linked: bool) -> Span | None:
    vague = _VAGUE_NUMBER.fullmatch(label[0])
    of_a_reference = (vague or label[0].startswith("id")) and _REFERENCE_BEFORE.search(
        label.string, max(0, label.start() - 30), label.start()
    )
    if of_a_reference or _OTHER_ACCOUNT.search(_around(label, at)):
        return None
    return _number(text, at, 8 if vague else 5)


def _key(label: re.Match[str], text: str, at: int, linked: bool) -> Span | None:
    around = _around(label, at)
    if label[0] == "pass" and not linked:
        return None
    if label[0] in ("login", "creds", "credentials") and (pair := _USER_AND_PASSWORD.match(text, at)):
        at = pair.end()
    start, end = _token(text, at)
    value = text[start:end]
    if " " in value or _SOURCE_CODE.match(value) or _OTHER_KEY.search(around):
        return None
    vague = label[0] in ("key", "token", "secret") and not re.search(
        r"api|access|auth|client|bot|jwt", around
    )
    long_word = not vague and linked and len(value) >= 20 and value.isalpha()
    mixed = long_word or (_is_odd(value) and any(each.isalpha() for each in value))
    return (start, end) if mixed and len(value) >= (16 if vague else 6 if linked else 8) else None


_USER_AND_PASSWORD = re.compile(r"[\w.@+-]{1,64}(?: ?[/:] ?| and )")
_MAY_HOLD_A_CODE = re.compile(rf"\d|key|code|token|{_SPELT_DIGIT}[ ,-]{{1,2}}{_SPELT_DIGIT}")
_KINDS: list[tuple[re.Pattern[str], _Value]] = [
    (_label("password_labels"), _password),
    (_label("code_labels"), _code),
    (_label("number_labels"), _identifying_number),
    (_label("key_labels"), _key),
]
