"""Reads the messages of a file from another product, whichever kind of file it is."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fondly.errors import InvalidInput
from fondly.limits import RequestLimits
from fondly.transfer.chatgpt import Tree
from fondly.transfer.dates import Dates
from fondly.transfer.files import Source
from fondly.transfer.records import Records
from fondly.transfer.tables import table_rows
from fondly.transfer.types import BadRow, ImportOptions, Incoming, Report, digest


class Reading:
    """One pass over a file."""

    def __init__(self, options: ImportOptions, dates: Dates, limits: RequestLimits) -> None:
        self.report = Report()
        self._options = options
        self._dates = dates
        self._limits = limits
        self._records = Records(dates, options.conversation, self.report)

    def messages(self, source: Source) -> Iterator[Incoming]:
        opening, suffix = source.first_character(), source.path.suffix.lower()
        if not opening:
            raise InvalidInput("The file is empty.")
        if opening == "[" and suffix not in (".csv", ".tsv"):
            for place, value in source.json_values("item"):
                yield from self._from_json(place, value)
        elif opening == "{" and _is_spread_over_lines(source):
            for place, value in source.json_values(""):
                yield from self._from_json(place, value)
        elif opening == "{" or suffix in (".jsonl", ".ndjson", ".json"):
            yield from self._from_lines(source)
        else:
            for place, headings, cells in table_rows(source):
                with self._row(place):
                    yield from self._checked(self._records.from_row(place, headings, cells))

    def _from_lines(self, source: Source) -> Iterator[Incoming]:
        with source.text() as text:
            for line in text:
                # Files that were joined end to end keep a byte-order mark at each joint.
                line = line.strip().lstrip("\ufeff").removesuffix(",")
                if line and not line.startswith(("#", "//", "```")):
                    with self._row(place := f"line {text.line}"):
                        yield from self._from_json(place, _parse_line(line))

    def _from_json(self, place: str, value: Any) -> Iterator[Incoming]:
        if isinstance(value, dict) and isinstance(value.get("messages"), list):
            named = (value[key] for key in ("conversation", "conversation_id", "id") if value.get(key))
            conversation = str(next(named, None) or digest(value))
            for count, record in enumerate(value["messages"], 1):
                with self._row(inner := f"{place}, message {count}"):
                    yield from self._checked(self._records.from_object(inner, record, conversation))
            return
        with self._row(place):
            if isinstance(value, dict) and "mapping" in value:
                branches = self._options.all_branches
                for each in Tree.of(value).messages(self._dates, place, self.report, all_branches=branches):
                    with self._row(place):
                        yield from self._checked(each)
            else:
                yield from self._checked(self._records.from_object(place, value))

    def _checked(self, incoming: Incoming | None) -> Iterator[Incoming]:
        if incoming is not None:
            self._limits.check_message("content", incoming.message.content)
            yield incoming

    @contextmanager
    def _row(self, place: str) -> Iterator[None]:
        try:
            yield
        except BadRow:
            raise
        except InvalidInput as error:
            if not self._options.skip_bad_rows:
                raise BadRow.at(place, f"{error}. Correct it, or add --skip-bad-rows.") from None
            self.report.bad_rows.append(f"{place}: {error}")


def _is_spread_over_lines(source: Source) -> bool:
    with source.text() as text:
        return next(line.strip() for line in text if line.strip()).endswith(("{", "["))


def _parse_line(line: str) -> Any:
    try:
        return json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"this is not valid JSON ({error.msg}, column {error.colno})") from None
    except (ValueError, RecursionError):
        raise InvalidInput("this JSON is too deep, or has too long a number") from None
