"""Reads a file a piece at a time, as lines or as JSON, and knows which line it has reached."""

import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import ijson

from fondly.errors import InvalidInput
from fondly.transfer.types import BadRow

_CHATGPT_MEMBER = re.compile(r"conversations(-\d+)?\.json")
_UNDECODED = re.compile("[\udc80-\udcff]")
# A line may hold a whole conversation. Past these sizes nothing could be imported, so no more of it is read.
_LONGEST_LINE = 2**26
_LONGEST_JSON_STRING = 2**24
_DEEPEST = 128
_UNREADABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class Text:
    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._at_line_start = True
        self.line = 0
        self._unparsed = 0

    def readline(self, most: int) -> str:
        try:
            piece = self._stream.readline(most)
        except _UNREADABLE as error:
            raise _unreadable(error) from None
        if piece:
            self.line += self._at_line_start
            self._at_line_start = piece.endswith("\n")
        if _UNDECODED.search(piece):
            raise self.undecodable()
        return piece

    def __iter__(self) -> Iterator[str]:
        while line := self.readline(_LONGEST_LINE + 1):
            if len(line) > _LONGEST_LINE:
                raise BadRow.at(f"line {self.line}", f"a line must be at most {_LONGEST_LINE:,} characters")
            yield line

    def read(self, most: int) -> bytes:
        """For the JSON parser, which gets a line at a time so that its errors can be placed."""
        self._unparsed += len(piece := self.readline(most))
        if self._unparsed > _LONGEST_JSON_STRING:
            raise BadRow.at(
                f"line {self.line}", f"a value must be at most {_LONGEST_JSON_STRING:,} characters"
            )
        return piece.encode()

    def json_events(self, *, multiple_values: bool) -> Iterator[tuple[str, str, Any]]:
        events: Iterator[tuple[str, str, Any]] = ijson.parse(self._shallow_events(multiple_values))
        return events

    def _shallow_events(self, multiple_values: bool) -> Iterator[tuple[str, Any]]:
        """Checked before ijson names each event's place, which takes memory by the square of the depth."""
        depth = 0
        for event, value in ijson.basic_parse(self, multiple_values=multiple_values):
            self._unparsed = 0
            depth += event.startswith("start_") - event.startswith("end_")
            if depth > _DEEPEST:
                raise BadRow.at(f"line {self.line}", "this JSON is too deep")
            yield event, value

    def undecodable(self) -> BadRow:
        cause = "this can't be decoded. Save the file as UTF-8, or name its encoding, as in --encoding cp1252"
        return BadRow.at(f"line {max(self.line, 1)}", cause)


@dataclass(frozen=True)
class Source:
    """A file, or a member of an archive. It can be read any number of times."""

    path: Path
    encoding: str | None = None
    member: str | None = None

    @contextmanager
    def text(self) -> Iterator[Text]:
        with ExitStack() as opened:
            try:
                if self.member is None:
                    raw: IO[bytes] = opened.enter_context(self.path.open("rb"))
                else:
                    raw = opened.enter_context(
                        opened.enter_context(zipfile.ZipFile(self.path)).open(self.member)
                    )
                encoding = self.encoding or json.detect_encoding(raw.read(4))
                raw.seek(0)
                text = Text(io.TextIOWrapper(raw, encoding, errors="surrogateescape"))
            except LookupError:
                raise InvalidInput.about("--encoding", "must be an encoding, such as cp1252") from None
            except (*_UNREADABLE, ValueError) as error:
                raise _unreadable(error) from None
            try:
                yield text
            except UnicodeError:
                raise text.undecodable() from None

    def first_character(self) -> str:
        with self.text() as text:
            while piece := text.readline(4096):
                if piece.strip():
                    return piece.strip()[0]
        return ""

    def json_values(self, prefix: str) -> Iterator[tuple[str, Any]]:
        """Each value under an ijson prefix, with its place. Its fractions are Decimals."""
        with self.text() as text, _placing_json_errors(text):
            events = text.json_events(multiple_values=True)
            count = 0
            for at, event, value in events:
                if at == prefix:
                    count += 1
                    # A file that is all one line is better described by counting.
                    place = f"line {text.line}" + (f", item {count}" if text.line == 1 and prefix else "")
                    yield place, _build(event, value, events)

    def top_level(self, *, skipping: str) -> dict[str, Any]:
        """An object's fields, but for one that may be too large to hold."""
        with self.text() as text, _placing_json_errors(text):
            events, fields = text.json_events(multiple_values=False), {}
            for at, event, key in events:
                if (at, event) == ("", "map_key") and key != skipping:
                    _, event, value = next(events)
                    fields[key] = _build(event, value, events)
            return fields

    def first_object_has(self, key: str, wanted: str) -> bool:
        with self.text() as text, _placing_json_errors(text):
            for at, event, value in text.json_events(multiple_values=True):
                if at == key or (at, event) == ("", "end_map"):
                    return bool(value == wanted)
        return False


def _unreadable(error: Exception) -> BadRow:
    """No option skips it, since nothing after it can be read."""
    return BadRow(f"The file is damaged, or can't be read: {str(error) or 'it ends too soon'}")


def _build(event: str, value: Any, events: Iterator[tuple[str, str, Any]]) -> Any:
    builder, depth = ijson.ObjectBuilder(), 0
    while True:
        builder.event(event, value)
        depth += event.startswith("start_") - event.startswith("end_")
        if depth == 0:
            return builder.value
        _, event, value = next(events)


@contextmanager
def _placing_json_errors(text: Text) -> Iterator[None]:
    try:
        yield
    except (ijson.JSONError, UnicodeDecodeError) as error:
        cause = str(error).partition("\n")[0].partition("\\n")[0].strip(" .")
        raise BadRow.at(f"line {text.line}", f"this is not valid JSON ({cause})") from None
    except (InvalidInput, UnicodeError):
        raise
    except (ValueError, ArithmeticError, SystemError):
        # What Python refuses to convert comes out of ijson's C parser as any of these.
        raise BadRow.at(f"line {text.line}", "this JSON has too large a number") from None


def sources_in(path: Path, encoding: str | None) -> list[Source]:
    if not path.is_file():
        raise InvalidInput("That is not a file." if path.exists() else "There is no such file.")
    try:
        if not zipfile.is_zipfile(path):
            return [Source(path, encoding)]
        with zipfile.ZipFile(path) as archive:
            members = [
                name for name in archive.namelist() if _CHATGPT_MEMBER.fullmatch(PurePosixPath(name).name)
            ]
    except (*_UNREADABLE, ValueError) as error:
        raise _unreadable(error) from None
    if not members:
        raise InvalidInput(
            "This archive holds no conversations.json. If it is a workbook, save the sheet as CSV."
        )
    return [Source(path, encoding, member) for member in sorted(members)]
