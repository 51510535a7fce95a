"""Rewrites a tree into the few elements that Markdown can express."""

from copy import deepcopy

from lxml import etree, html

from fondly.text.html.styles import declarations
from fondly.text.html.tree import HEADINGS, Element, holds, unwrap, words_of

_BLOCKS = (
    *("address", "aside", "center", "details", "dialog", "fieldset", "figure", "footer", "form", "header"),
    *("hgroup", "legend", "main", "noscript", "summary", "textarea"),
)
# Emphasis and link targets would crowd a passage, and say little.
_PLAIN = ("a", "abbr", "b", "em", "font", "i", "small", "span", "strong", "u")
_CELLS = ("td", "th")
_ROWS = "tr | */tr"
_ROMAN = (("c", 100), ("xc", 90), ("l", 50), ("xl", 40), ("x", 10), ("ix", 9), ("v", 5), ("iv", 4), ("i", 1))
_LIST_STYLES = {"lower-alpha": "a", "lower-latin": "a", "lower-roman": "i"}
_LIST_STYLES |= {name.replace("lower", "upper"): kind.upper() for name, kind in _LIST_STYLES.items()}
# The converter recurses, and unclosed tags nest without end.
_DEEPEST = 100
_MOST_REPEATED_CELLS = 50_000
_LONGEST_REPEATED_CELL = 300


def reshape(root: Element) -> None:
    for element in root.xpath("//*[@style]"):
        _part(element, declarations(element.get("style")))
        _mark(element, declarations(element.get("style")))
    for element in root.xpath("//*[@role='heading']"):
        element.tag = f"h{min(max(_number(element, 'aria-level', 2), 1), 6)}"
    for line in root.xpath("//pre//*[self::div or self::p or self::li]"):
        line.tag = "span"
        if not line.text_content().endswith("\n") and not holds(line, "br", "div"):
            etree.SubElement(line, "br")
    etree.strip_tags(root, *_PLAIN)
    for element in root.iter(*_BLOCKS):
        element.tag = "div"
    _flatten_depths(root)
    for ordered in root.iter("ol"):
        _number_items(ordered)
    # An item that holds headings is a part of the page, not a line of it.
    for item in root.iter("li", "dd", "dt"):
        if holds(item, *HEADINGS):
            item.tag = "div"
            if marker := item.get("data-marker"):
                next(item.iter(*HEADINGS)).set("data-marker", marker)
    room = _MOST_REPEATED_CELLS
    for table in list(root.iter("table")):
        if _lays_out(table):
            for part in table.xpath(f". | {_ROWS} | tr/* | */tr/*"):
                part.tag = "div"
        else:
            _lift_title(table)
            room = _repeat_spanning_cells(table, room)


def _part(element: Element, style: dict[str, str]) -> None:
    """Keeps apart what only CSS puts on lines or in boxes of its own, so that 4 and 5 don't read 45."""
    if (
        style.get("white-space") == "pre"
        and element.tag in ("div", "p")
        and "\n" in element.text_content().strip()
    ):
        element.tag = "pre"
    elif next(element.iterancestors("pre"), None) is None:
        display = style.get("display", "")
        boxes = [element] if display in ("block", "flex", "grid") else []
        for box in boxes + (element.findall("*") if display.endswith(("flex", "grid")) else []):
            if box.tag in (*_PLAIN, "label", "time"):
                box.text, box.tail = f" {box.text or ''}", f" {box.tail or ''}"


def _mark(element: Element, style: dict[str, str]) -> None:
    struck = "line-through" in style.get("text-decoration", "") + style.get("text-decoration-line", "")
    if element.tag in _PLAIN and (
        shift := {"super": "sup", "sub": "sub"}.get(style.get("vertical-align", ""))
    ):
        element.tag = shift
    elif struck and element.tag in _PLAIN:
        element.tag = "del"
    elif struck and element.tag not in ("del", "s", "strike"):
        for each in element.findall("*") if element.tag == "tr" else [element]:
            inner = deepcopy(each)
            inner.tag, inner.tail, each.text, each[:] = "del", None, None, [inner]


def _flatten_depths(root: Element) -> None:
    depth, deep = 0, []
    for event, element in etree.iterwalk(root, events=("start", "end")):
        depth += 1 if event == "start" else -1
        if event == "start" and depth > _DEEPEST and element.find("*/*/*") is not None:
            deep.append(element)
    for element in deep:
        element.addprevious(html.Element("br"))
    unwrap(root, deep)


def _number(element: Element, attribute: str, default: int) -> int:
    try:
        return int(element.get(attribute, "")[:9])
    except ValueError:
        return default


def _number_items(ordered: Element) -> None:
    items = ordered.xpath("li | div/li")
    step = 1 if ordered.get("reversed") is None else -1
    number = _number(ordered, "start", 1 if step > 0 else len(items))
    style = declarations(ordered.get("style", ""))
    kind = _LIST_STYLES.get(
        style.get("list-style-type", style.get("list-style", "")), ordered.get("type", "1")
    )
    for item in items:
        number = _number(item, "value", number)
        item.set("data-marker", f"{_numeral(number, kind)}.")
        number += step


def _numeral(number: int, kind: str) -> str:
    if kind in ("a", "A") and 0 < number <= 26:
        return chr(ord(kind) + number - 1)
    if kind not in ("i", "I") or not 0 < number < 400:
        return str(number)
    letters = ""
    for letter, worth in _ROMAN:
        count, number = divmod(number, worth)
        letters += letter * count
    return letters.upper() if kind == "I" else letters


def _lays_out(table: Element) -> bool:
    if table.get("role") == "presentation" or holds(table, "table", "pre"):
        return True
    return not table.xpath("tr/*[2] | */tr/*[2]") or (holds(table, *HEADINGS) and not holds(table, "th"))


def _lift_title(table: Element) -> None:
    """A cell merged across the top would be taken for the header row, in place of the one below it."""
    for row in table.xpath(_ROWS):
        cells = row.xpath("td | th")
        if len(cells) != 1 or _number(cells[0], "colspan", 1) < 2:
            return
        cells[0].tag = "div"
        table.addprevious(cells[0])
        row.getparent().remove(row)


def _repeat_spanning_cells(table: Element, room: int) -> int:
    """So that each row is whole by itself, and each value is in its column. Returns the room that is left."""
    above: dict[int, tuple[Element, int]] = {}
    for row in table.xpath(_ROWS) if table.xpath(".//@rowspan | .//@colspan") else ():
        own = [cell for cell in row if cell.tag in _CELLS]
        cells: list[Element] = []
        is_banner = len(own) == 1 and not above
        own.reverse()
        while own or (len(cells) in above and room > 0):
            if len(cells) in above and room > 0:
                cell, left = above.pop(len(cells))
                if left > 1:
                    above[len(cells)] = cell, left - 1
                cells.append(_repeated(cell))
                room -= 1
                continue
            cell = own.pop()
            width, height = _number(cell, "colspan", 1), _number(cell, "rowspan", 1)
            cell.attrib.clear()
            for at in range(1 if is_banner else max(1, min(width, room, 100))):
                if height > 1:
                    above[len(cells)] = cell, height - 1
                cells.append(_repeated(cell) if at else cell)
                room -= bool(at)
        row[:] = cells
    return room


def _repeated(cell: Element) -> Element:
    is_short = len(words_of(cell)) <= _LONGEST_REPEATED_CELL and cell.xpath("count(.//*)") < 10
    return deepcopy(cell) if is_short else html.Element("td")
