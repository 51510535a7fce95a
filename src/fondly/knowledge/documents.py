"""Reads the text out of a file: plain text, Markdown, HTML or PDF."""

import io
import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path, PurePath

from fondly.errors import InvalidInput, TooLarge
from fondly.values import made_storable

_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_HTML_OPENING = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+html|html)\b", re.IGNORECASE)
_PDF_HEADER = re.compile(rb"\W{0,1024}%PDF-")
_LINE_END = re.compile(r"\r{0,2}\n|[\r\f\v\x85\u2028\u2029]")
# Colour codes, control characters, soft hyphens, zero-width spaces and byte-order marks.
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\u2060\ufeff]")
_ODD_SPACE = re.compile(r"[\xa0\u2007\u202f]")
_LIGATURE = re.compile(r"[\ufb00-\ufb06]")
_KINDS = "Fondly reads plain text, Markdown, HTML and PDF"


@dataclass(frozen=True)
class Document:
    text: str
    title: str | None = None
    """What it calls itself."""


class Unreadable(InvalidInput):
    code = "unreadable_file"


def tidy(text: str) -> str:
    """One spelling for text that looks the same, however it was saved."""
    text = _INVISIBLE.sub("", _LINE_END.sub("\n", made_storable(text)))
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), _ODD_SPACE.sub(" ", text))
    lines = "\n".join(line.rstrip() for line in unicodedata.normalize("NFC", text).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines).strip()


def read_bytes(path: str | os.PathLike[str], most: int) -> bytes:
    try:
        with Path(path).open("rb") as file:
            data = file.read(most + 1)
    except (OSError, TypeError, ValueError) as error:
        raise Unreadable.about("file", f"can't be opened: {getattr(error, 'strerror', error)}") from None
    if len(data) > most:
        raise TooLarge(f"A file must be at most {most:,} bytes.")
    return data


def read_document(
    data: bytes,
    name: str,
    *,
    most_characters: int,
    media_type: str = "",
    encoding: str | None = None,
    from_the_web: bool = False,
) -> Document:
    """A PDF is read only until it has passed `most_characters`.

    `from_the_web` keeps only a page's main text, and passes over a bad byte, since nobody can mend it.
    """
    suffix = PurePath(name).suffix.lower()
    if not data:
        raise Unreadable.about("file", "is empty")
    if _PDF_HEADER.match(data) or suffix == ".pdf":
        document = _read_pdf(data, most_characters)
    else:
        document = Document(tidy(_decode(data, encoding, "replace" if from_the_web else "strict")))
        if suffix in _HTML_SUFFIXES or media_type in _HTML_TYPES or _HTML_OPENING.match(document.text):
            document = _read_html(document.text, from_the_web)
        elif document.text.startswith("{\\rtf"):
            raise Unreadable.about("file", f"is Rich Text. {_KINDS}: save it as one of those")
    if not (text := tidy(document.text)):
        raise Unreadable.about("file", "holds no text")
    return Document(text, " ".join(tidy(document.title or "").split())[:255] or None)


def _decode(data: bytes, encoding: str | None, errors: str) -> str:
    import chardet

    encoding = encoding or chardet.detect(
        data, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True, max_bytes=len(data)
    ).get("encoding")
    if encoding is None:
        raise Unreadable.about("file", f"is not text. {_KINDS}: save it as one of those")
    try:
        return data.decode(encoding, errors)
    except UnicodeDecodeError as error:
        raise Unreadable.about("file", f"is not {encoding} at byte {error.start}. Save it as UTF-8") from None
    except (LookupError, ValueError):
        raise Unreadable.about("encoding", "is not the name of a text encoding") from None


def _read_html(source: str, main_text_only: bool) -> Document:
    from fondly.knowledge.markup import read_html

    try:
        return Document(*read_html(source, main_text_only=main_text_only))
    except ValueError as error:
        raise Unreadable.about("file", str(error)) from None


def _read_pdf(data: bytes, most_characters: int) -> Document:
    import pypdf

    pages, size = [], 0
    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        for page in reader.pages:
            pages.append(page.extract_text())
            size += len(pages[-1])
            if size > most_characters:
                break
        title = reader.metadata and reader.metadata.title
    except pypdf.errors.FileNotDecryptedError:
        raise Unreadable.about("file", "is an encrypted PDF. Save a copy without its password") from None
    except Exception as error:  # A damaged file can make pypdf raise nearly anything.
        raise Unreadable.about(
            "file", f"is not a readable PDF ({type(error).__name__}): it may be damaged"
        ) from None
    text = "\n\n".join(pages)
    # A scan may still have page numbers stamped on it.
    if not any(map(str.isalpha, text)):
        raise Unreadable.about(
            "file", "is a PDF with no text, such as a scanned one. Run it through OCR first"
        )
    return Document(text, title if isinstance(title, str) else None)
