"""Finds passwords, codes, keys, and card, account and identity numbers in text."""

import re

from fondly.values import Span

MASK = "[secret]"
_LABELLED = re.compile(
    r"(?i)\b(?:password|passphrase|contraseña|pin|verification code|api key|ssn|(?:account|passport) number)"
    r"\s*(?:is|es|:|=|(?=\d))\s*(\d[\d -]*\d|\S*[^\s.,])"
)
_CARD = re.compile(r"\b((?:\d{4}[ -]?){3}\d{4})\b")


def find_secrets(text: str) -> list[Span]:
    """Where the secret values are, in order."""
    return sorted({match.span(1) for pattern in (_LABELLED, _CARD) for match in pattern.finditer(text)})


def looks_secret(text: str) -> bool:
    return bool(find_secrets(text))


def mask_secrets(text: str) -> str:
    return mask_spans(text, find_secrets(text))


def mask_spans(text: str, spans: list[Span]) -> str:
    for start, end in reversed(spans):
        text = text[:start] + MASK + text[end:]
    return text
