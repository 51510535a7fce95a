"""HTML as text, with its headings in Markdown."""

import re

import trafilatura
from lxml import etree, html

_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_PARAGRAPHS = {"p", "table", "ul", "ol", "dl", "pre", "blockquote", "section", "article", "details", "hr"}
_LINES = {"div", "br", "tr", "dt", "dd", "summary", "caption", "figcaption", "header", "footer", "address"}
_UNREAD = "//script | //style | //template | //noscript | //svg | //iframe | //title | //nav | //*[@role='navigation']"
_AROUND_THE_TEXT = "//aside | //footer | //body/header[not(.//h1)] | //*[@hidden]"
_SPACE = re.compile(r"\s+")
# In a short page, extraction has too little to go on, and keeps everything with its lines broken up.
_SHORT_PAGE = 600


def read_html(source: str, *, main_text_only: bool) -> tuple[str, str | None]:
    """Its text and its title.

    Extracting the main text drops what looks like furniture, such as the fold-out answers of a help page.
    That suits a page someone links to, but not a file that was chosen for what is in it.
    """
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(source.encode(), parser) if source else None
    if root is None:
        return "", None
    title = root.findtext("head/title") or root.xpath("string(//h1)")
    for element in root.xpath(f"{_UNREAD} | {_AROUND_THE_TEXT}" if main_text_only else _UNREAD):
        if element.getparent() is not None:
            element.drop_tree()
    text = _all_text(root)
    if main_text_only and len(text) > _SHORT_PAGE:
        text = trafilatura.extract(root, include_comments=False, favor_recall=True, fast=True) or text
    return text, str(title) or None


def _all_text(root: html.HtmlElement) -> str:
    parts, preformatted, in_one_line = [], 0, 0
    for event, element in etree.iterwalk(root, events=("start", "end")):
        tag, opens = element.tag, event == "start"
        step = 1 if opens else -1
        if tag in _HEADINGS:
            parts.append(f"\n\n{_HEADINGS[tag]} " if opens else "\n\n")
        elif tag == "li":
            parts.append("\n- " if opens else "")
        elif tag in ("td", "th"):
            parts.append(" | " if opens and element.getprevious() is not None else "")
        elif tag in _PARAGRAPHS:
            parts.append(" " if in_one_line else "\n\n")
        elif tag in _LINES and (opens or element.tail):
            parts.append(" " if in_one_line and tag != "tr" else "\n")
        preformatted += step * (tag == "pre")
        in_one_line += step * (tag in _HEADINGS or tag in ("td", "th"))
        words = (element.text if opens else element.tail) or ""
        parts.append(words if preformatted else _SPACE.sub(" ", words))
    lines = (" ".join(line.split()) for line in "".join(parts).split("\n"))
    return "\n".join(lines)
