"""HTML as text, with its headings in Markdown."""

import re
import warnings

from lxml import etree, html

_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_PARAGRAPHS = {"p", "table", "ul", "ol", "dl", "pre", "blockquote", "section", "article", "details", "hr"}
_LINES = {
    "div",
    "br",
    "li",
    "tr",
    "dt",
    "dd",
    "summary",
    "caption",
    "figcaption",
    "header",
    "footer",
    "address",
}
_UNREAD = "//script | //style | //template | //noscript | //svg | //iframe | //title | //nav | //*[@role='navigation']"
_AROUND_THE_TEXT = "//aside | //footer | //body/header[not(.//h1)] | //*[@hidden]"
_SPACE = re.compile(r"\s+")
# In a short page, extraction has too little to go on, and keeps everything with its lines broken up.
_SHORT_PAGE = 600
# Extraction's time grows with the elements, and past this many it would use up much of the page's.
_MOST_ELEMENTS = 20_000


def read_html(source: str, *, main_text_only: bool) -> tuple[str, str | None]:
    """Its text and its title.

    Extracting the main text drops what looks like furniture, such as the fold-out answers of a help page.
    That suits a page someone links to, but not a file that was chosen for what is in it.
    """
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(source.encode(), parser) if source else None
    if root is None:
        return "", None
    if parser.error_log.filter_from_fatals() and not main_text_only:
        raise ValueError("is HTML that can't be read to its end, perhaps because its tags are never closed")
    title = root.findtext("head/title") or root.xpath("string(//h1)")
    for element in root.xpath(f"{_UNREAD} | {_AROUND_THE_TEXT}" if main_text_only else _UNREAD):
        element.tag = "script"
    etree.strip_elements(root, "script", with_tail=False)
    text = _all_text(root)
    if main_text_only and len(text) > _SHORT_PAGE and root.xpath("count(//*)") <= _MOST_ELEMENTS:
        text = _main_text(root) or text
    return text, str(title) or None


def _main_text(root: html.HtmlElement) -> str | None:
    # Importing it warns of a missing proxy library, which only its own downloader would use.
    warnings.filterwarnings("ignore", "SOCKS support in urllib3")
    import trafilatura

    try:
        return trafilatura.extract(root, include_comments=False, favor_recall=True, fast=True)
    except (RecursionError, ValueError):  # Very deep nesting, or a character that XML forbids.
        return None


def _all_text(root: html.HtmlElement) -> str:
    parts: list[str] = []
    # Line breaks wait for the next words, so that nested blocks make one break between them.
    breaks = preformatted = in_one_line = 0
    for event, element in etree.iterwalk(root, events=("start", "end")):
        tag, opens = element.tag, event == "start"
        step = 1 if opens else -1
        is_one_line = tag in _HEADINGS or (tag in ("td", "th", "li") and not _is_layout(element))
        in_one_line -= is_one_line and not opens
        if tag in _HEADINGS or tag in _PARAGRAPHS or tag in _LINES:
            parts.append(" ")
            if not in_one_line or tag in ("li", "tr"):
                breaks = max(breaks, 1 if tag in _LINES else 2)
        in_one_line += is_one_line and opens
        preformatted += step * (tag == "pre")
        words = (
            (_marker(element) if is_one_line else "") + (element.text or "") if opens else element.tail or ""
        )
        if words.strip():
            parts.append("\n" * breaks)
            breaks = 0
        parts.append(words if preformatted else _SPACE.sub(" ", words))
    return "\n".join(" ".join(line.split()) for line in "".join(parts).split("\n"))


def _is_layout(element: html.HtmlElement) -> bool:
    """A cell or an item that holds headings is a part of the page, not a line of it."""
    return next(element.iter(*_HEADINGS), None) is not None


def _marker(element: html.HtmlElement) -> str:
    if element.tag in ("td", "th"):
        return "" if element.getprevious() is None else " | "
    return "- " if element.tag == "li" else _HEADINGS.get(element.tag, "")
