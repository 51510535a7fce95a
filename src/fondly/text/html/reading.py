"""Reads a file whole, or a linked page's main text."""

from lxml import etree

from fondly.text.html.converter import as_markdown
from fondly.text.html.main_text import keep_main_text
from fondly.text.html.shaping import reshape
from fondly.text.html.styles import inline_stylesheets
from fondly.text.html.tree import parse, remove
from fondly.text.html.visibility import hidden_elements, place_streamed, remove_what_is_not_text
from fondly.text.reading import Document, Unreadable, require_room

# The time and memory that conversion takes grow with the tags.
_MOST_TAGS_IN_A_FILE = 500_000
_MOST_TAGS_OF_A_PAGE = 60_000


def read_html_file(source: str, most_characters: int) -> Document:
    if source.count("<") > _MOST_TAGS_IN_A_FILE:
        raise Unreadable.about("file", f"must have at most {_MOST_TAGS_IN_A_FILE:,} tags. Split it")
    root, whole = parse(source)
    if not whole:
        raise Unreadable.about(
            "file", "is HTML that can't be read to its end, perhaps because its tags are never closed"
        )
    code = sum(len((each.text or "").strip()) for each in root.iter("script", "style", etree.Comment))
    require_room(sum(len(text.strip()) for text in root.itertext()) - code, most_characters)
    place_streamed(root)
    inline_stylesheets(root)
    remove_what_is_not_text(root)
    remove(root, [*hidden_elements(root), *root.iter("noscript")])
    reshape(root)
    return Document(as_markdown(root))


def read_html_page(source: str) -> Document:
    pieces = source.split("<", _MOST_TAGS_OF_A_PAGE + 1)
    too_long = len(pieces) > _MOST_TAGS_OF_A_PAGE + 1
    root, whole = parse("<".join(pieces[:-1]) if too_long else source)
    title = root.findtext("head/title") or root.xpath("string(//h1)")
    scripted = bool(root.xpath("//script[not(contains(@type, 'json'))]"))
    for segment in place_streamed(root):
        segment.tag = "noscript"
    remove_what_is_not_text(root)
    keep_main_text(root, scripted=scripted)
    reshape(root)
    return Document(as_markdown(root), str(title), cut_short=too_long or not whole)
