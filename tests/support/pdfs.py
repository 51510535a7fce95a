"""Small PDFs."""

import io

from pypdf import PdfWriter
from pypdf.generic import (
    ArrayObject,
    DecodedStreamObject,
    DictionaryObject,
    NameObject,
    NumberObject,
    TextStringObject,
)


def _named(**entries):
    return DictionaryObject(
        {
            NameObject(f"/{key}"): NameObject(f"/{value}") if isinstance(value, str) else value
            for key, value in entries.items()
        }
    )


def _object(value):
    if isinstance(value, dict):
        return DictionaryObject({NameObject(f"/{key}"): _object(each) for key, each in value.items()})
    if isinstance(value, list):
        return ArrayObject(map(_object, value))
    if isinstance(value, int):
        return NumberObject(value)
    return NameObject(value) if value.startswith("/") else TextStringObject(value)


def pdf(*pages, password=None, stamp=b"", annotations=()):
    """A page whose text is None holds only a picture, as a scan does. `annotations` go on the first page."""
    writer = PdfWriter()
    font = _named(Type="Font", Subtype="Type1", BaseFont="Helvetica", Encoding="WinAnsiEncoding")
    for text in pages:
        page, content = writer.add_blank_page(600, 800), DecodedStreamObject()
        page[NameObject("/Resources")] = _named(Font=_named(F1=font))
        if text is None:
            content.set_data(
                b"q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID \x80 EI Q BT /F1 9 Tf (%s) Tj ET" % stamp
            )
        else:
            content.set_data(b"BT /F1 12 Tf 50 700 Td (%s) Tj ET" % text.encode("cp1252"))
        page.replace_contents(content)
    for annotation in annotations:
        writer.add_annotation(0, _object(annotation))
    if password is not None:
        writer.encrypt(password, "the owner's password", algorithm="AES-128")
    file = io.BytesIO()
    writer.write(file)
    return file.getvalue()
