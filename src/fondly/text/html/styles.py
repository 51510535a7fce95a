"""The little of CSS that changes what a text says: hiding, striking out, raising, lowering, parting and numbering."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import cssselect2
import tinycss2

from fondly.text.html.tree import Element

_PROPERTIES = re.compile(
    r"display|visibility|opacity|font-size|line-through|vertical-align|list-style|white-space|mso-element",
    re.IGNORECASE,
)
_MEANINGFUL = re.compile(
    r"none|hidden|collapse|line-through|super|sub|0[a-z%]*|block|flex|grid|pre|(lower|upper)-.*"
)
_NAME = re.compile(r"[.#][\w-]+")
_ALWAYS = ("", "all", "screen", "only screen")


@lru_cache(1024)
def declarations(style: str) -> dict[str, str]:
    if not _PROPERTIES.search(style):
        return {}
    parsed = [each for each in tinycss2.parse_blocks_contents(style) if each.type == "declaration"]
    return {
        each.lower_name: tinycss2.serialize(each.value).strip().lower()
        for each in sorted(parsed, key=lambda each: each.important)
    }


def hides(style: dict[str, str]) -> bool:
    return style.get("display") == "none" or style.get("visibility") in ("hidden", "collapse")


def inline_stylesheets(root: Element) -> None:
    """Writes the rules of the document's own stylesheets into the `style` of the elements that they match."""
    rules = [
        rule
        for sheet in root.iter("style")
        for rule in _rules(tinycss2.parse_stylesheet(sheet.text or ""), sheet.get("media", ""))
    ]
    shown = [
        (selector, _subject(selector))
        for selector, style in rules
        if not hides(declarations(style)) and declarations(style).keys() & {"display", "visibility"}
    ]
    matcher, matters = cssselect2.Matcher(), False
    for selector, style in rules:
        # What another rule shows in some state, as `.open .answer` does, is a fold-out that a reader can open.
        names = hides(declarations(style)) and _subject(selector)
        if names and any(names <= its and other != selector for other, its in shown):
            continue
        try:
            for compiled in cssselect2.compile_selector_list(selector):
                matcher.add_selector(compiled, style)
        except cssselect2.SelectorError:
            continue
        matters = matters or any(map(_MEANINGFUL.fullmatch, declarations(style).values()))
    for each in cssselect2.ElementWrapper.from_html_root(root).iter_subtree() if matters else ():
        if styles := [style for _, _, pseudo, style in matcher.match(each) if pseudo is None]:
            whole = ";".join([*styles, each.etree_element.get("style", "")])
            each.etree_element.set("style", "".join(filter(str.isprintable, whole)))


def _rules(nodes: list[Any], media: str) -> Iterator[tuple[str, str]]:
    """What is hidden only on some screens is seen on others."""
    if (media := media.strip().lower()) == "print":
        return
    for node in nodes:
        if node.type == "at-rule" and node.lower_at_keyword in ("media", "layer") and node.content:
            inner = tinycss2.serialize(node.prelude) if node.lower_at_keyword == "media" else media
            yield from _rules(tinycss2.parse_rule_list(node.content), inner)
        elif node.type == "qualified-rule":
            parsed = declarations(style := tinycss2.serialize(node.content))
            if parsed and (media in _ALWAYS or not hides(parsed)):
                yield from ((each.strip(), style) for each in tinycss2.serialize(node.prelude).split(","))


def _subject(selector: str) -> set[str]:
    return set(_NAME.findall(re.split(r"[\s>+~]", selector)[-1]))
