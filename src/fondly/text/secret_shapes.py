"""Secrets that give themselves away by their form: check digits, vendors' prefixes, sheer randomness."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from stdnum import iban, luhn
from stdnum.br import cpf
from stdnum.es import dni, nie
from stdnum.iso7064 import mod_11_2
from stdnum.it import codicefiscale

from fondly._base.values import Span
from fondly.languages import word_list
from fondly.text.patterns import any_of, in_any_language

_DIGIT = re.compile(r"\d")
_UNBROKEN = re.compile(r"(?<!\S)\S{16,}")
_VENDOR_PREFIX = any_of(
    r"""sk- [sr]k_(?:live|test)_ whsec_ gh[pousr]_ github_pat_ glpat- xox[abeprs]- xapp- AIza ya29\. hf_ npm_
    pypi- gsk_ xai- SG\. shp(?:at|ss)_ dop_v1_ GOCSPX- fondly_(?:api|eph)_"""
)
_KEY = re.compile(
    rf"(?<![\w-])(?:{_VENDOR_PREFIX}(?=[\w.-]{{0,60}}[\dA-Z])[\w-]{{12,}}(?:\.[\w-]{{16,}})?"
    r"|A[KS]IA[A-Z\d]{16}\b|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|\d{8,10}:AA[\w-]{30,})",
    re.ASCII,
)
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,64}:(?![$<{%*\[]|pass(?:word)?@)([^\s/@]{1,128})@")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----[\w\s+/=:,\\]*(?:-----END [A-Z ]{1,40}-----)?"
)
_RANDOM = re.compile(r"(?<![\w+/.=%,\\-])(?:[a-z]{2,8}_)?[A-Za-z\d][\w-]{30,126}(?![\w+/=(-]|\.\w)", re.ASCII)
_CARD = re.compile(
    r"(?<![\da-zA-Z+/#=_-])(?<!\d[.,])[2-6]\d{3}"
    r"(?:\d{10,15}|([ .\xa0-]{1,3})(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))(?![\da-zA-Z]|-\d)"
)
_ISSUER = re.compile(r"(?:4|5[0-8]|2[2-7]|6|35)\d+|3[47]\d{13}|3[068]\d{12}")
_IBAN = re.compile(r"(?<![A-Za-z\d])[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z\d]{4}){2,7}(?:[ -]?[A-Za-z\d]{1,3})?")
_SHORTEST_IBAN = 15
_NOT_PERSONAL = in_any_language("references", "other_numbers", after="")
_LINKING = any_of(word_list("reference_labels", "is_words"))
_OTHER_LABEL = re.compile(rf"{_NOT_PERSONAL}(?:\.?[ -]?{_LINKING}){{0,3}}\W{{0,4}}$", re.IGNORECASE)
_IDENTITY_NUMBERS: dict[str, Callable[[str], bool]] = {
    r"(?!000|666)\d{3}-(?!00)\d\d-\d{4}": bool,  # US social security numbers have no check digit,
    r"[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]": bool,  # nor have UK national insurance numbers.
    r"\d{3}\.\d{3}\.\d{3}-\d\d": cpf.is_valid,
    r"\d{8}-?[A-Z]": dni.is_valid,
    r"[XYZ]-?\d{7}-?[A-Z]": nie.is_valid,
    r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]": codicefiscale.is_valid,
    r"\d{6}(?:19|20)\d{9}[\dX]": mod_11_2.is_valid,
}
_IDENTITY = re.compile(
    rf"(?<![\w/#-])(?<!\d\.)(?:{'|'.join(f'({shape})' for shape in _IDENTITY_NUMBERS)})(?![\w-])", re.ASCII
)
_IDENTITY_CHECKS = list(_IDENTITY_NUMBERS.values())


def shaped_secrets(text: str) -> Iterator[Span]:
    if "PRIVATE KEY" in text:
        yield from (match.span() for match in _PRIVATE_KEY.finditer(text))
    for run in _UNBROKEN.finditer(text):
        yield from _keys(text, *run.span())
    if _DIGIT.search(text):
        yield from _numbers(text)


def _keys(text: str, start: int, end: int) -> Iterator[Span]:
    yield from (match.span() for match in _KEY.finditer(text, start, end))
    yield from (match.span(1) for match in _URL_PASSWORD.finditer(text, start, end))
    for match in _RANDOM.finditer(text, start, end):
        if _is_random(match[0]) and not _is_called_something_else(match):
            yield match.span()


def _is_random(token: str) -> bool:
    """Hashes have one case, and long identifiers change case only between words."""
    kinds = ["0" if each.isdigit() else "A" if each.isupper() else "a" for each in token if each.isalnum()]
    changes = sum(one != other for one, other in pairwise(kinds))
    return len(set(kinds)) == 3 and changes > len(kinds) * 0.45


def _numbers(text: str) -> Iterator[Span]:
    for match in _CARD.finditer(text):
        digits = "".join(filter(str.isdigit, match[0]))
        issued = _ISSUER.fullmatch(digits) and (len(digits) >= 16 or digits[0] == "3")
        if issued and luhn.is_valid(digits) and not _is_called_something_else(match):
            yield match.span()
    for match in _IBAN.finditer(text):
        # The pattern may have run on into the words that follow.
        ends = [word.end() for word in re.finditer(r"\w+", match[0]) if word.end() >= _SHORTEST_IBAN]
        if valid := [end for end in ends if iban.is_valid(match[0][:end], check_country=False)]:
            yield match.start(), match.start() + valid[-1]
    for match in _IDENTITY.finditer(text):
        if _IDENTITY_CHECKS[(match.lastindex or 1) - 1](match[0]) and not _is_called_something_else(match):
            yield match.span()


def _is_called_something_else(match: re.Match[str]) -> bool:
    return bool(_OTHER_LABEL.search(match.string, max(0, match.start() - 50), match.start()))
