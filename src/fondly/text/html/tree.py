"""Parsing HTML, and the edits that its readers share."""

import re
from collections.abc import Iterable
from typing import TypeAlias

from lxml import etree, html

Element: TypeAlias = html.HtmlElement

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_GONE = "fondly-gone"
_PRESCAN_BYTES = 2**16
_XML_DECLARATION = re.compile(rb"\s*<\?xml[^>]*\sencoding=[\"']([\w.:-]+)")
_CHARSET = re.compile(r"charset\s*=\s*[\"']?([\w.:-]+)", re.IGNORECASE)


def parse(source: str) -> tuple[Element, bool]:
    """Also whether the parser reached the end."""
    parser = html.HTMLParser(encoding="utf-8", remove_pis=True, huge_tree=True)
    # A browser reads on after these, and the parser doesn't.
    source = re.sub(r"(?i)</(?:body|html)\s*>", "", source)
    root = etree.fromstring(source.encode(), parser) if source else None
    return html.Element("html") if root is None else root, not parser.error_log.filter_from_fatals()


def declared_charset(data: bytes) -> str | None:
    if found := _XML_DECLARATION.match(data):
        return found[1].decode()
    for meta in parse(data[:_PRESCAN_BYTES].decode("latin-1"))[0].iter("meta"):
        if charset := meta.get("charset"):
            return str(charset)
        if meta.get("http-equiv", "").lower() == "content-type" and (
            named := _CHARSET.search(meta.get("content", ""))
        ):
            return named[1]
    return None


def remove(root: Element, elements: Iterable[Element]) -> None:
    """The text that follows each stays."""
    for element in list(elements):
        element.tag = _GONE
    etree.strip_elements(root, _GONE, with_tail=False)


def unwrap(root: Element, elements: Iterable[Element]) -> None:
    """What each holds stays."""
    for element in list(elements):
        element.tag = _GONE
    etree.strip_tags(root, _GONE)


def holds(element: Element, *tags: str) -> bool:
    return next(element.iterdescendants(*tags), None) is not None


def words_of(element: Element) -> str:
    return " ".join(" ".join(element.itertext()).split())
