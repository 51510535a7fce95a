"""Markdown from a reshaped tree. markdownify does the work, with additions where it would lose meaning."""

import re
import textwrap
from typing import TYPE_CHECKING, Any

from bs4.element import NavigableString, Tag
from lxml import html

from fondly.text.html.tree import Element

if TYPE_CHECKING:
    MarkdownConverter = Any  # Its stubs leave out the methods that are there to be overridden.
else:
    from markdownify import MarkdownConverter

_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
# Words that Markdown would take for a heading, its underline or a code fence.
_LOOKS_LIKE_MARKUP = re.compile(r"\s*(?:#{1,6}\s|```|~~~|[-=]+\s*$)")


def as_markdown(root: Element) -> str:
    converter = _Converter(
        bs4_options="lxml",
        heading_style="atx",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        wrap=True,
        wrap_width=None,
    )
    return str(converter.convert(html.tostring(root, encoding="unicode")))


def _shifted(sign: str, text: str, element: Tag) -> str:
    if not (words := text.strip()):
        return text
    after = element.next_sibling
    runs_on = isinstance(after, str) and after[:1].isalnum() and not text.endswith(" ")
    plain = re.fullmatch(r"[-−]?\w+|\W", words) and not runs_on
    return (f"{sign}{words}" if plain else f"{sign}({words})") + " " * text.endswith(" ")


class _Converter(MarkdownConverter):  # type: ignore[misc]
    def process_text(self, el: NavigableString, parent_tags: set[str]) -> str:
        text: str = super().process_text(el, parent_tags)
        before = el.previous_sibling
        if "_noformat" in parent_tags:
            return text
        if "_inline" in parent_tags:
            return text.replace("|", r"\|") if "tr" in parent_tags else text
        if isinstance(before, Tag) and before.name == "br":
            text = text.lstrip()
        elif before is not None:
            return text
        return f"\\{text.lstrip()}" if _LOOKS_LIKE_MARKUP.match(text) else text

    def convert_hN(self, n: int, el: Tag, text: str, parent_tags: set[str]) -> str:
        text = f"{el.get('data-marker', '')} {text}".strip()
        if not text or "_inline" in parent_tags:
            return f" {text} "
        return str(super().convert_hN(n, el, text, parent_tags))

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        marker = f"{el.get('data-marker', '-')} "
        return (
            f"{marker}{textwrap.indent(text.strip(), ' ' * len(marker)).lstrip()}\n" if text.strip() else ""
        )

    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        fence = "`" + max(["``", *re.findall("`+", text)], key=len)
        code = text.rstrip().lstrip("\n")
        return f"\n\n{fence}\n{code}\n{fence}\n\n" if code else ""

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return _shifted("^", text, el)

    def convert_sub(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return text.translate(_LOWERED) if text.strip().isdigit() else _shifted("_", text, el)

    def convert_del(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return re.sub(r"\S(?:.*\S)?", r"~~\g<0>~~", text)

    convert_s = convert_strike = convert_del

    def convert_hr(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return "\n\n"

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"[{alt}]" if (alt := " ".join(str(el.get("alt", "")).split())) else ""

    def convert_input(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        kind = str(el.get("type", "text")).lower()
        if kind in ("checkbox", "radio"):
            return "[x]" if el.has_attr("checked") else "[ ]"
        return f"[{el['value']}]" if el.get("value") and kind not in ("hidden", "password") else ""

    def convert_option(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"[{text.strip()}{' (selected)' * el.has_attr('selected')}]" if text.strip() else ""

    convert_button = convert_option

    def process_tag(self, node: Tag, parent_tags: set[str]) -> str:
        """MathML's operators are in its element names, and its operands in their order."""
        form = _FORMULAS.get(node.name)
        parts = node.find_all(recursive=False) if form else []
        if not form or len(parts) != form.count("{}"):
            text = str(super().process_tag(node, parent_tags))
            return f"√({text})" if node.name == "msqrt" else text
        operands = (self.process_tag(part, parent_tags).strip() for part in parts)
        return form.format(*(each if each.isalnum() else f"({each})" for each in operands))


_FORMULAS = {"msup": "{}^{} ", "msub": "{}_{} ", "msubsup": "{}_{}^{} ", "mfrac": "({}/{})"}
