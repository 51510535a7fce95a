import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fondly import InvalidInput
from fondly.knowledge.cutting import cut
from fondly.knowledge.documents import read_document
from tests.support.pdfs import pdf

CLEAN = "# Café\n\nZoë’s crème brûlée costs €5.\nIt is served until five."
HTML = (
    "<html><head><meta charset='{}'><title>Menu</title></head><body><h1>Café</h1>\n"
    "<p>Zoë’s crème brûlée\ncosts €5.<br>It is served until five.</p></body></html>"
)


def read(data, name="menu.md", **options):
    return read_document(data, name, most_characters=10_000, **options).text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \r\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, line_end):
    assert read(CLEAN.replace("\n", line_end).encode(encoding)) == CLEAN
    assert read(HTML.format(encoding).replace("\n", line_end).encode(encoding), "MENU.HTM") == CLEAN


def test_characters_that_look_alike_are_made_alike():
    odd = unicodedata.normalize("NFD", CLEAN).replace("five", "ﬁve").replace("served", "ser\xadved")
    assert read(odd.replace("costs ", "\x1b[32mcosts\x1b[0m\xa0").encode() + b"\x1a") == CLEAN


def test_an_encoding_can_be_named():
    assert read("Да".encode("koi8-r"), encoding="koi8-r") == "Да"
    for encoding, cause in (("utf-8", "at byte 0"), ("klingon", "name of a text encoding")):
        with pytest.raises(InvalidInput, match=cause):
            read(b"\xff", encoding=encoding)


def test_html_keeps_its_structure_and_all_that_a_reader_could_see():
    source = """<!DOCTYPE html><style>p {}</style><nav>Home</nav><script>x()</script><!-- note -->
        <h2>Sizes &amp; <em>fit</em></h2><table><tr><th>Size</th><th>Chest</th></tr>
        <tr><td><p>M</p></td><td>96</td></tr></table>
        <ul><li>Wool<li>Cotton</ul><details><summary>Refunds?</summary>In <b>five</b> days.</details>"""
    expected = "## Sizes & fit\n\nSize | Chest\nM | 96\n\n- Wool\n- Cotton\n\nRefunds?\nIn five days."
    assert read(source.encode(), "no-suffix") == expected


def test_a_table_that_lays_out_a_page_keeps_its_headings():
    assert (
        read(b"<table><tr><td><h1>Hours</h1><p>Nine.</p><p>Five.</p>", "a.html")
        == "# Hours\n\nNine.\n\nFive."
    )


@pytest.mark.parametrize("from_the_web", [False, True])
@pytest.mark.parametrize(
    "source",
    [b"<ul><li>Deep words" * 900, b"<p>&#1;<script></script>&#2;" + b"Odd words " * 90],
    ids=["deep", "odd"],
)
def test_awkward_html_is_still_read(source, from_the_web):
    assert read(source, "a.html", from_the_web=from_the_web).endswith("words")


@pytest.mark.parametrize("password", [None, ""], ids=["open", "locked against editing"])
def test_a_pdf_is_read_page_by_page(password):
    assert (
        read(pdf("Crème brûlée", None, "Closed on Mondays", password=password))
        == "Crème brûlée\n\nClosed on Mondays"
    )


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (pdf(None, "2"), "a.pdf", "scanned"),
        (pdf("Secret", password="open sesame"), "a.pdf", "encrypted"),
        (pdf("Cut short")[:200], "a.pdf", "damaged"),
        (b"PK\x03\x04\x14\x00\x06\x00", "a.docx", "not text"),
        (b"{\\rtf1 Hello}", "a.txt", "Rich Text"),
        (b"<font>Never closed" * 3000, "a.html", "to its end"),
        (b"", "a.txt", "empty"),
        (b"\xef\xbb\xbf \r\n", "a.txt", "no text"),
        (b"<!-- nothing -->", "a.html", "no text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(data, name, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(data, name)


def test_passages_carry_their_headings():
    text = "Intro\n# Shop\n## Returns\nIn 30 days.\n```\n# code\n```\n## Closed in August\n# Jobs\nNone."
    assert cut(text) == [
        "Intro",
        "Shop > Returns\nIn 30 days.\n```\n# code\n```",
        "Shop > Closed in August",
        "Jobs\nNone.",
    ]


@given(
    st.lists(
        st.tuples(st.sampled_from(["", "# ", "## ", "### ", "#### ", "```"]), st.integers(1, 120)),
        max_size=12,
    )
)
def test_cutting_loses_no_word(lines):
    text = "\n".join(
        mark + " ".join(f"w{line}x{at}" for at in range(count)) for line, (mark, count) in enumerate(lines)
    )
    passages = cut(text)
    assert {word for word in text.split() if "w" in word} <= set(" ".join(passages).split())
    assert all(len(passage) < 1000 for passage in passages)
