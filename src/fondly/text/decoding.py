"""The one place where a user's bytes become text. Nothing is guessed, and nothing is replaced."""

import codecs
import re
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import IO

import webencodings  # type: ignore[import-untyped]

from fondly.errors import InvalidInput

_PIECE = 2**16
_MARKS = {
    codecs.BOM_UTF8: ("utf-8", "utf-8-sig"),
    codecs.BOM_UTF16_LE: ("utf-16", "utf-16-le", "utf-32", "utf-32-le"),
    codecs.BOM_UTF16_BE: ("utf-16", "utf-16-be"),
}
# Python counts these among its text encodings, but no file is saved in them.
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")
# What a letter and the quotation mark after it, as in „groß“, happen to spell in UTF-8.
_BY_CHANCE = re.compile(r"(?<=[A-Za-z])[\u0240-\u02af\u0340-\u07ff](?![^\x00-\x7f])")


class Undecodable(InvalidInput):
    @classmethod
    def at(cls, line: int, cause: str, example: str) -> "Undecodable":
        advice = f"Save the file as UTF-8 text, or name its encoding, as in --encoding {example}"
        return cls(f"line {line}: {cause}. {advice}")


def decode(data: bytes, encoding: str | None = None) -> str:
    """In the named encoding. With none named, UTF-8, unless a byte-order mark says UTF-16."""
    return "".join(decode_stream(BytesIO(data), encoding))


def decode_stream(stream: IO[bytes], encoding: str | None = None) -> Iterator[str]:
    """As `decode`, a piece at a time. Line ends stay as they are."""
    data = stream.read(_PIECE)
    step, line, at_start = _decoder(encoding, data), 1, True
    while True:
        try:
            text = step(data, not data)
        except UnicodeDecodeError as error:
            line += _line_ends(error.object[: error.start].decode(error.encoding, "ignore"))
            cause = f"the byte 0x{error.object[error.start]:02X} isn't valid {encoding or error.encoding}"
            raise Undecodable.at(line, cause, "cp1252") from None
        except UnicodeError as error:
            raise Undecodable.at(line, f"this isn't {encoding} ({error})", "utf-16-le") from None
        if (nul := text.find("\0")) >= 0:
            cause = "there is a NUL character, as in a binary file, UTF-32, or UTF-16 with no byte-order mark"
            raise Undecodable.at(line + _line_ends(text[:nul]), cause, "utf-16-le")
        yield text.removeprefix("\ufeff") if at_start else text
        if not data:
            return
        line, at_start, data = line + _line_ends(text), False, stream.read(_PIECE)


def decode_response(body: bytes, charset: str | None, *, cut_short: bool = False) -> str:
    """As a browser reads `charset`, and else as UTF-8. A body that was `cut_short` may end within a character."""
    decoder = webencodings.IncrementalDecoder(web_encoding(charset) or webencodings.UTF8, "strict")
    try:
        return str(decoder.decode(body, not cut_short))
    except UnicodeDecodeError as error:
        byte = error.object[error.start]
        raise Undecodable(f"has the byte 0x{byte:02X}, which isn't valid {decoder.encoding.name}") from None


def web_encoding(label: str | None) -> webencodings.Encoding | None:
    """What a browser takes a declared charset to mean, if that is an encoding of text."""
    found = webencodings.lookup(label or "")
    return None if found and found.name in ("replacement", "x-user-defined") else found


def _decoder(encoding: str | None, opening: bytes) -> Callable[[bytes, bool], str]:
    if encoding is None:
        step: Callable[[bytes, bool], str] = webencodings.IncrementalDecoder("utf-8", "strict").decode
        return step
    try:
        "a".encode(encoding)
        if (codec := codecs.lookup(encoding)).name in _NOT_FOR_FILES:
            raise LookupError
    except (LookupError, ValueError):
        raise InvalidInput.about(
            "--encoding", f"must be a text encoding, such as cp1252, not {encoding[:40]!r}"
        ) from None
    if any(opening.startswith(mark) and codec.name not in names for mark, names in _MARKS.items()):
        raise Undecodable(f"line 1: a byte-order mark says this isn't {encoding}. Leave out --encoding")
    if codec.name.startswith("utf"):
        return codec.incrementaldecoder("strict").decode
    # What is called Latin-1 is Windows' superset, whose quotation marks it would turn into control characters.
    return _CodePage("cp1252" if codec.name == "iso8859-1" else encoding).decode


class _CodePage:
    """A code page takes nearly any bytes, so naming one for UTF-8 would turn "é" into "Ã©" without an error."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._decoder = codecs.getincrementaldecoder(name)("strict")
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._fitting = self._by_chance = self._stray = self._trailing_bytes = 0
        self._line_of_stray = 1

    def decode(self, data: bytes, final: bool) -> str:
        text, as_utf8 = self._decoder.decode(data, final), self._utf8.decode(data, final)
        if not self._stray:
            self._line_of_stray += _line_ends(as_utf8.partition("\ufffd")[0])
        self._stray += (stray := as_utf8.count("\ufffd"))
        self._fitting += len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) - stray
        self._by_chance += len(_BY_CHANCE.findall(as_utf8))
        self._trailing_bytes += len(data) - len(text)
        if final and self._fitting:
            garbled = f"holds UTF-8, which {self._name} would garble"
            if not self._stray:
                raise Undecodable(f"{garbled}. Use --encoding utf-8")
            # Much of a text with two bytes to a character passes for UTF-8 by chance.
            if self._fitting - self._by_chance >= self._stray and not self._trailing_bytes:
                raise Undecodable(
                    f"{garbled}. Retype what is wrong in line {self._line_of_stray}, and save it"
                )
        return text


def _line_ends(text: str) -> int:
    return text.count("\n") or text.count("\r")
