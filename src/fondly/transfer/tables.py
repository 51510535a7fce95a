"""Finds the header and the separator of a CSV file, and reads its rows."""

import csv
from collections.abc import Iterator

from fondly.errors import InvalidInput
from fondly.transfer.fields import locate_fields
from fondly.transfer.files import Source, Text
from fondly.transfer.types import BadRow

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 100
_LONGEST_CELL = 2**26


def table_rows(source: Source) -> Iterator[tuple[str, list[str], list[str]]]:
    """The place, headings and cells of each row that holds something."""
    csv.field_size_limit(_LONGEST_CELL)
    with source.text() as text:
        separator, headings = _find_header(text)
        reader = csv.reader(
            map(_without_padding, text), delimiter=separator, skipinitialspace=True, strict=True
        )
        while True:
            place = f"line {text.line + 1}"
            try:
                cells = _trimmed(next(reader))
            except StopIteration:
                return
            except csv.Error as error:
                raise BadRow.at(place, f"a quotation mark is unclosed or not doubled ({error})") from None
            if cells and cells != headings and not _is_decoration(cells):
                yield place, headings, cells


def _without_padding(line: str) -> str:
    """Strict reading, which notices an unclosed quotation, would refuse spaces after a closed one."""
    bare = line.rstrip(" \n")
    return bare + "\n" if bare.endswith('"') else line


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_decoration(cells: list[str]) -> bool:
    is_comment = len(cells) == 1 and cells[0].startswith(("#", "```"))
    return is_comment or not "".join(cells).strip("-=_:")


def _find_header(text: Text) -> tuple[str, list[str]]:
    for line in text:
        for separator in _SEPARATORS:
            headings = _trimmed(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            if _names_role_and_content(headings, text.line):
                return separator, headings
        if text.line > _LINES_ABOVE_HEADER:
            break
    raise InvalidInput(
        "No header row names both a `role` and a `content` column, and the file isn't JSON or JSON Lines."
    )


def _names_role_and_content(headings: list[str], line: int) -> bool:
    if not {"role", "content"} <= {field for each in headings for field in locate_fields((each,))}:
        return False
    try:
        locate_fields(tuple(headings))
    except InvalidInput as error:
        raise BadRow.at(f"line {line}", error) from None
    return True
