"""Which parts of a document a reader sees."""

import re
from collections.abc import Mapping

from lxml import etree

from fondly.text.html.styles import declarations, hides
from fondly.text.html.tree import Element, remove

NEVER_SHOWN = ("script", "style", "template", "title", "iframe", "datalist", "noembed", "noframes")
_NOT_TEXT = (
    "//svg | //audio | //video | //rp | //annotation | //annotation-xml | //nav | //*[@role='navigation']"
)
_CONTROLS = "//@aria-controls | //@data-target | //@data-bs-target | //@popovertarget"
_ZERO = re.compile(r"0+(?:\.0*)?[a-z%]*")
_SEGMENT = re.compile(r"(.*)S:([0-9a-f]+)")


def is_hidden(tag: str, attributes: Mapping[str, str], *, leaf: bool = True) -> bool:
    style = declarations(attributes.get("style", ""))
    return (
        hides(style)
        # Word saves reviewers' comments at the foot of the page.
        or style.get("mso-element") in ("comment-list", "comment")
        or attributes.get("hidden", "until-found") != "until-found"
        or (tag == "dialog" and "open" not in attributes)
        # Around other elements, these only lay them out or fade them in.
        or (leaf and any(_ZERO.fullmatch(style.get(name, "")) for name in ("font-size", "opacity")))
    )


def hidden_elements(root: Element) -> list[Element]:
    """Not the tabs and fold-outs that a control on the page opens."""
    opened = {name.lstrip("#") for names in root.xpath(_CONTROLS) for name in names.split()}
    return [
        each
        for each in root.xpath("/*/*//*[@hidden or @style or self::dialog]")
        if is_hidden(each.tag, each.attrib, leaf=not len(each))
        and each.get("role") != "tabpanel"
        and each.get("id") not in opened
    ]


def _empty_invisible_cells(root: Element) -> None:
    """They keep their place, so removing one would move the rest of its row into the wrong columns."""
    for cell in root.xpath("//td[@style] | //th[@style]"):
        style = declarations(cell.get("style"))
        if (
            is_hidden(cell.tag, cell.attrib, leaf=not len(cell))
            and style.get("display") != "none"
            and cell.get("hidden") is None
        ):
            cell.text, cell[:] = None, []
            del cell.attrib["style"]


def remove_what_is_not_text(root: Element) -> None:
    etree.strip_elements(root, etree.Comment, *NEVER_SHOWN, with_tail=False)
    remove(root, root.xpath(_NOT_TEXT))
    _empty_invisible_cells(root)


def place_streamed(root: Element) -> list[Element]:
    """Does what React's scripts would: moves each hidden segment to its marker, in place of the stand-in.

    Returns the segments that have no marker.
    """
    markers = {each.get("id"): each for each in root.iter("template")}
    stand_ins: set[Element] = set()
    unplaced = []
    for marker in markers.values():
        before = marker.getprevious()
        if before is not None and before.text in ("$?", "$!") and marker not in stand_ins:
            stand_ins.update(_stand_in(marker))
    for segment in root.xpath("//*[contains(@id, 'S:')][@hidden or ../@hidden]"):
        if not (name := _SEGMENT.fullmatch(segment.get("id"))):
            continue
        segment.attrib.pop("hidden", None)
        marker = markers.get(f"{name[1]}B:{name[2]}", markers.get(f"{name[1]}P:{name[2]}"))
        if marker is None or segment in marker.iterancestors():
            unplaced.append(segment)
        else:
            segment.tag = "span"
            marker.addprevious(segment)
    remove(root, stand_ins)
    return unplaced


def _stand_in(marker: Element) -> list[Element]:
    """What follows the marker, as far as the comment that closes its boundary."""
    found, depth, marker.tail = [], 1, None
    for sibling in marker.itersiblings():
        if sibling.tag is not etree.Comment:
            found.append(sibling)
        elif not (depth := depth + sibling.text.startswith("$") - (sibling.text == "/$")):
            break
        sibling.tail = None
    return found
