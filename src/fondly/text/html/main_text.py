"""Reduces a linked page to what it has to say."""

import re
import unicodedata
import warnings
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice

from lxml import etree

from fondly.text.html.tree import HEADINGS, Element, holds, remove, words_of
from fondly.text.html.visibility import hidden_elements

_AROUND_THE_TEXT = (
    "//*[self::aside or self::footer or self::header[not(.//h1)]][not(ancestor::main or ancestor::article)]"
    " | //dialog | //*[@role='dialog' or @role='contentinfo' or @role='progressbar']"
)
_MAIN = "//main | //*[@role='main']"
# Where front-end frameworks draw an application, over whatever the server put there.
_MOUNT = "//*[@id='root' or @id='app' or @id='__next' or @id='__nuxt'] | //app-root"
_WAITING = re.compile(r"(?:\.\.\.|…)$|javascript", re.IGNORECASE)
_LONGEST_NOTICE = 250
_SHORTEST_STATEMENT = 25
# In a short page, extraction has too little to go on.
_SHORT_PAGE = 600
# Extraction's time grows with the elements, and past this many it would use up much of the page's.
_MOST_ELEMENTS = 20_000


def keep_main_text(root: Element, *, scripted: bool) -> None:
    """Nothing is left of a page that only waits for its scripts."""
    remove(root, root.xpath(_AROUND_THE_TEXT))
    remove(root, (each for each in root.iter("noscript") if _is_notice(words_of(each))))
    hidden = hidden_elements(root)
    held_back = [each for each in hidden if each.get("hidden") is not None and _is_prose(words_of(each))]
    spare = _copies(list(root.iter("noscript")) or held_back)
    remove(root, hidden)
    if _is_placeholder(root, scripted):
        root.clear()
        etree.SubElement(root, "body").extend(spare)
        remove(root, hidden_elements(root))
    elif len(words_of(root)) > _SHORT_PAGE:
        _drop_furniture(root)


def _copies(elements: list[Element]) -> list[Element]:
    among = set(elements)
    copies = [deepcopy(each) for each in elements if among.isdisjoint(each.iterancestors())]
    for copy in copies:
        copy.tag, copy.tail = "div", None
        copy.attrib.clear()
    return copies


def _is_prose(words: str) -> bool:
    return len(words) >= _SHORTEST_STATEMENT and not _is_notice(words)


def _is_notice(words: str) -> bool:
    return not words or (len(words) < _LONGEST_NOTICE and bool(_WAITING.search(words)))


def _lines(root: Element) -> Iterator[tuple[str, bool]]:
    """Each run of text outside <noscript>, and whether it is a heading's."""
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        if event == "start" and element.tag == "noscript":
            walk.skip_subtree()
        elif line := (
            (element.text if event == "start" else element is not root and element.tail) or ""
        ).strip():
            yield line, event == "start" and element.tag in HEADINGS


def _is_placeholder(root: Element, scripted: bool) -> bool:
    lines = list(islice(_lines(root), _LONGEST_NOTICE))
    if sum(len(line) for line, _ in lines) >= _LONGEST_NOTICE:
        return False
    if not scripted:
        return all(line.endswith(("...", "…")) for line, _ in lines)
    said = " ".join(line for line, is_heading in lines if not is_heading and not _WAITING.search(line))
    if any(map(str.isdigit, said)):
        return False
    # Counted in bytes, since Chinese says as much in fewer characters.
    is_brief = len(said.encode()) < _SHORTEST_STATEMENT
    if root.xpath(_MOUNT):
        return is_brief or not holds(root, "p", "li")
    return is_brief and not said.endswith((".", "!", "。"))


def _drop_furniture(root: Element) -> None:
    """The extractor only chooses among the blocks, since its own output loses numbering, indentation and marks."""
    if root.xpath("count(//*)") > _MOST_ELEMENTS or not (extracted := _letters(_extracted(root))):
        return
    whole = {*root.xpath(_MAIN), *root.iter("article", "noscript", "table", "pre", "details", "h1")}
    around = {ancestor for each in whole for ancestor in each.iterancestors()}
    furniture, waiting = [], root.findall("body")
    while waiting:
        for child in waiting.pop():
            if child in whole or child.tag not in ("div", "section", "form", "ul"):
                continue
            pieces = [_letters(text) for text in child.itertext()]
            kept = sum(len(piece) for piece in pieces if piece in extracted)
            if child not in around and kept < min(sum(map(len, pieces)) / 4, _SHORTEST_STATEMENT * 2):
                furniture.append(child)
            elif kept < sum(map(len, pieces)) * 0.95:
                waiting.append(child)
    remove(root, furniture)


def _letters(text: str) -> str:
    return re.sub(r"\W+", "", unicodedata.normalize("NFC", text))


def _extracted(root: Element) -> str:
    # Importing it warns of a missing proxy library, which only its own downloader would use.
    warnings.filterwarnings("ignore", "SOCKS support in urllib3")
    import trafilatura

    try:
        return trafilatura.extract(deepcopy(root), favor_recall=True, fast=True) or ""
    except (RecursionError, ValueError):  # Very deep nesting, or a character that XML forbids.
        return ""
