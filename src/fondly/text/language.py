"""Tells which language a text is in."""

from collections.abc import Container

import py3langid

_ENOUGH_CHARACTERS = 1000


def language_of(text: str, among: Container[str] | None = None) -> str:
    """Its ISO 639 code. A few words are often too few to tell."""
    ranked = py3langid.rank(text[:_ENOUGH_CHARACTERS])
    return str(next(code for code, _ in ranked if among is None or code in among))
