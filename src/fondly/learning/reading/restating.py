"""Has a small model put the person's words into statements."""

import re
from typing import NamedTuple

from fondly.languages import languages
from fondly.learning.reading.checks import tidied
from fondly.learning.reading.transcript import one_line
from fondly.models.chat import EmbeddedModel, Usage
from fondly.text.tokens import estimate_tokens
from fondly.text.words import fold, words

_EXAMPLES = {each.code: each.fact_examples.strip() for each in languages() if each.fact_examples}
_INSTRUCTION = (
    "Each remark is restated as notes on the user, in the remark's own language. "
    "A note on someone else ends with who that is, in brackets.\n\n"
)
# A full stop and the blank line after it are one token, so the grammar must allow both line ends.
_GRAMMAR = r"""
root ::= " " (%s note (" | " note){0,3}) "\n"+
note ::= [^-\n|\[ ] [^\n|\[!?！？]* [.。] (" [" [^\n\]]+ "]")?
""".strip()
_ABOUT = re.compile(r"\s*\[([^\[\]]*)\]\W*\Z")
_NOTHING = "-"
_STEM = 4
# A statement adds a verb or a noun of its own. With more than that, it has drifted or is making things up.
_LEAST_SHARE_SAID = 0.3


class Statement(NamedTuple):
    text: str
    about: str | None = None
    of_the_user: bool = False
    """It had the user as its subject."""


def can_restate(language: str) -> bool:
    return language in _EXAMPLES


async def restate(
    model: EmbeddedModel, said: str, asked: str | None, language: str, *, may_pass: bool
) -> tuple[list[Statement] | None, Usage]:
    """None if the model wrote nothing that keeps to their words. With `may_pass`, it may find no fact in them."""
    question = f"Q: {one_line(asked)}\n" if asked else ""
    prompt = f"{_INSTRUCTION}{_EXAMPLES[language]}\n\n{question}User: {one_line(said)}\nNotes:"
    grammar = _GRAMMAR % (f'"{_NOTHING}" |' if may_pass else "")
    answer = await model.continue_text(
        prompt, grammar=grammar, max_tokens=24 + 2 * estimate_tokens(said), stop=["\n"]
    )
    if answer.text.strip() == _NOTHING:
        return [], answer.usage
    notes = dict.fromkeys(each.strip() for each in answer.text.split("|")[: -1 if answer.truncated else None])
    statements = [each for each in map(_statement, notes) if keeps_to(each.text, f"{asked or ''} {said}")]
    # A note made of the question alone is the assistant's news, unless it is all that the answer affirms.
    return [
        each for each in statements if len(statements) == 1 or keeps_to(each.text, said, 0.01)
    ] or None, answer.usage


def keeps_to(statement: str, source: str, least_share: float = _LEAST_SHARE_SAID) -> bool:
    """Whether enough of its words were said, whatever their endings."""
    stems, folded = [word[: _STEM - (len(word) == _STEM)] for word in words(statement)], fold(source)
    stems = [each for each in stems if len(each) > 2 or not each.isascii() or each.isdigit()] or stems
    return bool(stems) and sum(each in folded for each in stems) >= least_share * len(stems)


def _statement(note: str) -> Statement:
    found = _ABOUT.search(note)
    text, about = (note[: found.start()], found[1]) if found else (note, None)
    tidy = tidied(text)
    return Statement(tidy, about if about and fold(about) in fold(tidy) else None, len(tidy) < len(text))
