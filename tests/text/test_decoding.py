import codecs

import pytest

from fondly import InvalidInput
from fondly.text.decoding import decode

# Long enough that characters are cut between pieces.
TEXT = "Café\u2019s 猫 🐈\r\n" * 9000


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        (TEXT.encode(), None),
        (TEXT.encode("utf-8-sig"), None),
        (TEXT.encode("utf-8-sig"), "utf-8"),
        (TEXT.encode("utf-16"), None),
        (codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"), None),
        (TEXT.encode("utf-16-le"), "utf-16-le"),
        (TEXT.encode("utf-32"), "utf-32"),
        (TEXT.encode("gb18030"), "GB18030"),
    ],
    ids=range(8),
)
def test_a_file_is_read_by_its_mark_or_its_named_encoding(data, encoding):
    assert decode(data, encoding) == TEXT


@pytest.mark.parametrize(
    ("data", "encoding", "cause"),
    [
        (TEXT.encode() + b"It\x92s", None, "line 9001: the byte 0x92 isn't valid utf-8"),
        (b"a\rb\r\xc3", None, "line 3: the byte 0xC3"),
        (b"a\n\x81", "cp1252", "line 2: the byte 0x81 isn't valid cp1252"),
        ("Hi".encode("utf-16-le"), None, "line 1: .*no byte-order mark"),
        ("Hi".encode("utf-16-le"), "utf-16", "line 1: .*BOM"),
        ("Hi".encode("utf-32"), None, "line 1: .*UTF-32"),
        (b"a\nb\0", "latin-1", "line 2: .*NUL"),
        ("Café".encode("utf-8-sig"), "cp1252", "byte-order mark"),
        ("Café".encode("utf-8-sig"), "utf-16-le", "byte-order mark"),
        ("Café".encode("utf-16"), "utf-16-be", "byte-order mark"),
        ("Café".encode(), "cp1251", "holds UTF-8"),
        ("你好世界".encode(), "gbk", "holds UTF-8"),
        *[(b"Hi", name, "text encoding") for name in ("klingon", "hex", "rot13", "unicode_escape", "\0", "")],
    ],
    ids=range(18),
)
def test_what_cannot_be_read_is_refused_with_its_cause(data, encoding, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        decode(data, encoding)
    assert "--encoding" in str(refusal.value)


@pytest.mark.parametrize("text", ["It\u2019s €5…", "„groß“", "“CAFÉ”"])
@pytest.mark.parametrize("name", ["cp1252", "latin-1"])
def test_windows_text_is_read_under_either_name(text, name):
    assert decode(text.encode("cp1252"), name) == text
