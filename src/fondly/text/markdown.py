"""Markdown's blocks, and what of it a reader of the rendered document sees."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from fondly.text.reading import Unreadable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)\n((?:#.*\n|\n)*+[\w\"'-]+ *[:=].*\n(?:.*\n)*?)(?:\1|\.\.\.)(?:\n|$)"
)
_TITLE = re.compile(r"^title *[:=] *([\"']?)([^\s\"'|>].*)\1$", re.MULTILINE | re.IGNORECASE)
# A paragraph that is no key, item or comment. With one, the dashes around it are rules.
_PROSE = re.compile(r"\n\n\w[^\n:=]*\n")
_ADDRESS = re.compile(r"$|[#/.(]|\w+://|www\.|mailto:|data:|[^@]*\.[a-z]{2,5}(?:#|$)")
# A definition that leads nowhere is a comment, even where a missing blank line makes it part of a paragraph.
_LINK_COMMENT = r"^ {0,3}\[[^\[\]\n]+\]: *(?:#|<>) +[\"'(].*[\"')]$"
# Liquid's and Obsidian's.
_PAIRED_COMMENT = (
    r"\{%-? *comment *-?%\}(?s:(?!\{%-? *comment).)*?\{%-? *endcomment *-?%\}"
    r"|^%%\n(?s:.*?)%%|(?<!\S)%%(?:(?!%%).)+%%$"
)
# What is indented under an admonition, a tab or an element is its content, and no code.
_CONTAINER = re.compile(r'!!! |\?\?\?\+? |=== "|<(?!pre|code)[a-zA-Z][^<>]*>$')
_CODE_SPAN = re.compile(r"(<!--(?:(?!<!--).)*?-->)|\\[\\`<]|(?<!`)(`++)(?:.*?[^`])\2(?!`)", re.DOTALL)
_OPENING = re.compile(
    r"<!--|\{/\*|<([a-zA-Z][\w-]*+)((?:\"[^\"<]*\"|'[^'<]*'|[^<>])*+)>"
    f"|(?P<comment>{_LINK_COMMENT}|{_PAIRED_COMMENT})",
    re.MULTILINE,
)
_TAG = re.compile(r"<!--(?:(?!<!--).)*?-->|<(/?)([a-zA-Z][\w-]*+)[^<>]*+>", re.DOTALL)
_EMBEDDED = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]{100,}")
_VOID = ("img", "input", "br", "hr")


def without_embedded_files(source: str) -> str:
    return _EMBEDDED.sub("data:", source)


def blocks(source: str, *, html: bool = False, notes: dict[str, Any] | None = None) -> "list[Token]":
    return _parser(html).parse(source, notes)


@cache
def _parser(html: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": html, "maxNesting": 100}).disable("inline")


def visible(source: str) -> str:
    """Takes tidy text. Comments, front matter, hidden elements and unused link definitions go; code stays."""
    title = None
    if (front := _FRONT_MATTER.match(source)) and not (front[1] == "---" and _PROSE.search(front[2])):
        # Blank lines stand in for it, so that an error names the right line.
        title, source = _TITLE.search(front[2]), "\n" * front[0].count("\n") + source[front.end() :]
    if any(sign in source for sign in ("<", "]:", "{/*", "{%", "%%")):
        source = _without_markup(*_masked(source))
    # Sites show the title as the page's heading.
    if title and not any(token.tag == "h1" for token in blocks(source)):
        return f"# {title[2]}\n\n{source}"
    return source


def _masked(source: str) -> tuple[str, str]:
    """The source without unused definitions, and a copy of that in which code is blotted out."""
    notes: dict[str, Any] = {}
    tokens = blocks(source, html=True, notes=notes)
    lines = source.split("\n")
    labels = {" ".join(label.upper().split()) for label in re.findall(r"\[([^\[\]]+)\](?!:)", source)}
    definitions = [each for label, each in notes.get("references", {}).items() if label not in labels]
    for definition in definitions + notes.get("duplicate_refs", []):
        start, end = definition["map"]
        # A line such as "[Monday]: closed" is a definition only by accident, unless it leads somewhere.
        lines[start:end] = [""] * (end - start) if _leads_somewhere(definition) else lines[start:end]
    masked = lines.copy()
    above = ""
    for token in tokens:
        start, end = token.map or (0, 0)
        is_content = token.type == "code_block" and _CONTAINER.match(above) and "```" not in token.content
        above = token.content.rstrip().rpartition("\n")[2].strip() or above
        if token.type in ("fence", "code_block") and not is_content:
            masked[start:end] = ["\0" * len(line) for line in lines[start:end]]
        elif (token.type == "inline" or is_content) and ("`" in token.content or "\\" in token.content):
            masked[start:end] = _CODE_SPAN.sub(_blot, "\n".join(lines[start:end])).split("\n")
    return "\n".join(lines), "\n".join(masked)


def _leads_somewhere(definition: dict[str, Any]) -> bool:
    return bool(definition["title"]) or bool(_ADDRESS.match(definition["href"]))


def _blot(found: re.Match[str]) -> str:
    return found[1] or re.sub(".", "\0", found[0])


def _without_markup(source: str, masked: str) -> str:
    pieces, kept = [], 0
    for start, end, replacement in _edits(source, masked):
        pieces += [source[kept:start], replacement]
        kept = end
    return "".join([*pieces, source[kept:]])


def _edits(source: str, masked: str) -> Iterator[tuple[int, int, str]]:
    end, ends = 0, _element_ends(masked)
    while found := _OPENING.search(masked, end):
        start, end = found.span()
        edit: tuple[int, str] | None
        if found["comment"]:
            edit = end, ""
        elif found[1]:
            edit = _element(source, masked, found, ends.get(start))
        else:
            edit = (close, "") if (close := _comment_end(source, found)) else None
        if edit:
            end, replacement = edit
            # What filled its lines takes them along, so that the table or list around it stays in one piece.
            if not replacement and source[start - 1 : start] == source[end : end + 1] == "\n":
                end += 1
            elif not replacement and source[start - 1 : start] in ("", " ", "\n"):
                end += source[end : end + 1] == " "
            yield start, end, replacement


def _element_ends(masked: str) -> dict[int, int]:
    """By where each starts."""
    ends: dict[int, int] = {}
    opened: dict[str, list[int]] = defaultdict(list)
    for found in _TAG.finditer(masked):
        if found[2] and not found[1]:
            opened[found[2].lower()].append(found.start())
        elif found[2] and (starts := opened[found[2].lower()]):
            ends[starts.pop()] = found.end()
    return ends


def _comment_end(source: str, opening: re.Match[str]) -> int | None:
    start, closing = opening.start(), "-->" if opening[0] == "<!--" else "*/}"
    opens_line = not source[source.rfind("\n", 0, start) + 1 : start].strip()
    # Amid a sentence, an opening that another follows before any close is only being talked about.
    limit = -1 if opens_line else source.find(opening[0], opening.end())
    close = source.find(closing, start + 2, limit if limit >= 0 else None)
    if close < 0 and opens_line and closing == "-->":
        line = source.count("\n", 0, start) + 1
        raise Unreadable.about(
            "text", f"has a comment that is never closed, near line {line}, which hides the rest. Add -->"
        )
    return close + len(closing) if close >= 0 else None


def _element(source: str, masked: str, opening: re.Match[str], end: int | None) -> tuple[int, str] | None:
    """Where it ends and what stands for it, if it is hidden, a heading or preformatted."""
    from fondly.text.html.reading import read_html_file
    from fondly.text.html.tree import HEADINGS, parse
    from fondly.text.html.visibility import NEVER_SHOWN, is_hidden

    tag, start = opening[1].lower(), opening.start()
    styled = (
        parse(f"<p{opening[2]}>")[0].find(".//p") if re.search("(?i)hidden|style|open", opening[2]) else None
    )
    hidden = is_hidden(tag, {} if styled is None else styled.attrib)
    converted = tag in HEADINGS or (tag == "pre" and source[start - 1 : start] in ("", "\n"))
    if not (hidden or converted or tag in (*NEVER_SHOWN, "noscript")):
        return None
    if tag in _VOID:
        return opening.end(), ""
    if end:
        shown = read_html_file(source[start:end], end - start).text if converted else ""
        return end, shown and f"\n\n{shown}\n\n"
    # Never closed, a bare tag is being talked about, and one with attributes ends with its paragraph.
    return (masked.find("\n\n", start) + 1 or len(source), "") if hidden and opening[2] else None
