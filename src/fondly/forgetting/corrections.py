"""Tells a correction that only adds detail from one that takes the old words back."""

from difflib import SequenceMatcher

import regex

from fondly.text.patterns import ENDED, NEGATOR
from fondly.text.words import STOP_WORDS, fold

_TOKEN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\w+#]+(?:[.,'’]\w+)*|[,(，、（]")
# Or an aside. Chinese has no capitals, but puts no denial last.
_NAME_OR_NUMBER = regex.compile(r"[\p{Lu}\d,(，、（]|^\p{Han}( \p{Han})+$")
_ARTICLES = {"a", "an"}
_MOST_QUALIFIERS = 2


def adds_detail(old: str, new: str) -> bool:
    """Whether what said the old words is still true. In doubt it isn't, since kept words undo a correction."""
    if any(len(sign.findall(new)) != len(sign.findall(old)) for sign in (NEGATOR, ENDED)):
        return False
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    # One more word can be a denial, and only English ones are known.
    is_english = new.isascii() and any(
        len(word) > 1 and word != "in" for word in STOP_WORDS & {*map(fold, after)}
    )
    edits = SequenceMatcher(None, [*map(fold, before)], [*map(fold, after)], autojunk=False).get_opcodes()
    for change, start, end, new_start, new_end in edits:
        added = [word for word in after[new_start:new_end] if fold(word) not in _ARTICLES]
        if change == "equal":
            continue
        # A new opening is a new subject: "Mother has cancer."
        if start == 0 or not {*map(fold, before[start:end])} <= _ARTICLES:
            return False
        if not added:
            continue
        if end == len(before):
            if not (is_english or _NAME_OR_NUMBER.search(" ".join(added))):
                return False
        elif not ((is_english or fold(before[start - 1]) in STOP_WORDS) and _qualifies(added, before[end])):
            return False
    return True


def _qualifies(added: list[str], following: str) -> bool:
    """As in "an intensive care nurse", but not "a fear of cancer", nor "New York"."""
    makes_a_name = added[-1][0].isupper() and following[0].isupper()
    return len(added) <= _MOST_QUALIFIERS and not STOP_WORDS & {*map(fold, added)} and not makes_a_name
