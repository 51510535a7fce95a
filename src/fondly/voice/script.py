"""Turns a reply's Markdown into the words that a person would read aloud."""

import re
from bisect import bisect_right

import regex
from markdown_it import MarkdownIt

_MARKDOWN = MarkdownIt("commonmark").enable("strikethrough")
_FENCE = re.compile(r"[\s>]*(?:(?:[-*+]|\d+[.)])\s+)?(?P<mark>`{3,}(?!.*`)|~{3,})(?P<rest>.*)")
_LINE_MARKS = re.compile(r"^(?:\s*(?:>|#{1,6}\s|[-*+•]\s|\[[ xX]\]\s))+")
_REWRITES = [
    (regex.compile(pattern, regex.IGNORECASE), spoken)
    for pattern, spoken in [
        (r"[\[(<{]\s*(?:mood|emotion)\s*[:=][^\])>}]{0,80}[\])>}]|\[\^?\d{1,3}\]", ""),
        (r"\]\([^\s)]*\)", ""),  # The end of a link that began in an earlier sentence.
        (r"\b(?:https?://(?:[^\s/@]*@)?(?:www\.)?|www\.)([\w-]+(?:\.[\w-]+)*)(?:\S*[\w/=])?", r"\1"),
        (r"(?<=\d)\s?\*\s?(?=\d)", " × "),
        (r"(?<!\S)(?:[:;]-?[()DP]|<3)(?![\w(])", ""),
        (r"[\ufe0e\ufe0f\u20e3\U000e0020-\U000e007f]|\u200d(?=\p{Extended_Pictographic})", ""),
        (
            r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\u2190-\u21ff\u2500-\u27bf]",
            " ",
        ),
        (r"^\s*\||\|\s*$|[*`\[\]]|~~|(?<!\w)#+(?!\d)", ""),
        (r"\s*\|\s*", ", "),
        (r"[_\\\p{Cc}]", " "),
        (r"\s+", " "),
        (r" (?=[.,!?;:](?:\s|$))", ""),
    ]
]


class SpokenText:
    """Follows a reply as it is written, since a sentence alone doesn't show that it is in a block of code."""

    def __init__(self) -> None:
        self._text = ""
        self._read_to = 0
        self._line_start = 0
        self._fence = ""
        self._code_bounds: list[int] = []

    def write(self, delta: str) -> None:
        self._text += delta
        while (end := self._text.find("\n", self._line_start)) >= 0:
            if fence := _FENCE.match(self._text[self._line_start : end]):
                if not self._fence:
                    self._fence = fence["mark"]
                    self._code_bounds.append(self._line_start)
                elif fence["mark"].startswith(self._fence) and not fence["rest"].strip():
                    self._fence = ""
                    self._code_bounds.append(end)
            self._line_start = end + 1

    def skip(self, sentence: str) -> None:
        self._read_to = self._text.find(sentence, self._read_to) + len(sentence)

    def words(self, sentence: str) -> str:
        """Takes the reply's sentences in order. Empty when this one has nothing to say."""
        self.skip(sentence)
        start = self._read_to - len(sentence)
        in_code = bisect_right(self._code_bounds, start) % 2 or _FENCE.match(sentence)
        return "" if in_code else speakable(sentence)


def speakable(sentence: str) -> str:
    [line] = _MARKDOWN.parseInline(_LINE_MARKS.sub("", sentence))
    text = "".join(" " if token.type == "html_inline" else token.content for token in line.children or ())
    for pattern, spoken in _REWRITES:
        text = pattern.sub(spoken, text)
    return text.strip() if any(character.isalnum() for character in text) else ""
