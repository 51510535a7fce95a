"""The words that depend on a language, as one TOML file for each. `en.toml` explains every list."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ENGLISH = "en"


@dataclass(frozen=True)
class Language:
    code: str
    words: dict[str, str]
    """Each list by its name. White space parts its entries."""
    spaced: bool = True
    """False where a word may touch the next, as in Chinese."""
    script: str | None = None
    """The first word of its letters' Unicode names, if words in that script should go to its `stemmer`."""
    stemmer: str | None = None
    fact_examples: str = ""
    """Shows the embedded model how to word facts. Without them it keeps the person's own clause."""


@cache
def languages() -> list[Language]:
    """English comes last, so that in a pattern "code secret" is tried before "code"."""
    paths = sorted(Path(__file__).parent.glob("*.toml"), key=lambda path: (path.stem == ENGLISH, path.stem))
    found = [Language(path.stem, **tomllib.loads(path.read_text(encoding="utf-8"))) for path in paths]
    for language in found:
        if unknown := language.words.keys() - found[-1].words.keys():
            raise ValueError(
                f"{language.code}.toml has lists that en.toml lacks: {', '.join(sorted(unknown))}"
            )
    return found


def word_list(*names: str, language: str | None = None, spaced: bool | None = None) -> list[str]:
    """The entries of the named lists in every language, or in one, or in those that are `spaced` or aren't."""
    if unknown := set(names) - languages()[-1].words.keys():
        raise KeyError(*unknown)
    return [
        entry
        for each in languages()
        if language in (None, each.code) and spaced in (None, each.spaced)
        for name in names
        for entry in each.words.get(name, "").split()
    ]
