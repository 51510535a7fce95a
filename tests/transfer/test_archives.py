import io
import json
import zipfile

import pytest

from fondly import InvalidInput


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def chats(text):
    said = {"author": {"role": "user"}, "content": {"parts": [text]}}
    return json.dumps([{"id": text, "mapping": {"a": {"message": said}}}])


PART = "User Online Activity/Conversations__x-chatgpt-000"
PORTAL = {
    "report.html": "",
    f"{PART}1.zip": zipped(
        {"conversations-000.json": chats("Cats"), "files/conversations.json": chats("No")}
    ),
    f"{PART}2.zip": zipped({"conversations-001.json": chats("Dogs")}),
    "User Online Activity/Files__x-files-0001.zip": zipped({"conversations.json": chats("No")}),
}
UNZIPPED = {
    f"{PART}1/conversations-000.json": chats("Cats"),
    f"{PART}2/conversations-001.json": chats("Dogs"),
}
PLAIN = {"user.json": "{}", "conversations-000.json": chats("Cats"), "conversations-001.json": chats("Dogs")}


@pytest.mark.parametrize("members", [PLAIN, PORTAL, UNZIPPED, PORTAL | UNZIPPED], ids=range(4))
def test_a_download_is_read_zipped_or_unzipped(fondly, load, stored, tmp_path, members):
    zipfile.ZipFile(io.BytesIO(zipped(members))).extractall(tmp_path / "unzipped")
    fondly("import", tmp_path / "unzipped", "--user", "kim")
    load(zipped(members), name="export.zip")
    assert stored() == stored(user="kim") == [["Cats"], ["Dogs"]]


def test_an_archive_that_cannot_be_taken_is_refused_with_its_cause(load):
    bomb = zipped({"conversations.json": b"[[" + b"{}," * 2**22 + b"{}]]"})
    for content, cause in [
        (bomb, "at most 200.*ARCHIVE_RATIO"),
        (zipped({"Conversations.zip": bomb}), "ARCHIVE_RATIO"),
        (zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped(PLAIN)})})}), "at most 3 deep"),
        (zipped(PLAIN, zipfile.ZIP_BZIP2), "Unzip it"),
        (zipped(PLAIN)[:-30], "ends too soon"),
        (zipped({"ada/conversations.json": "[]", "bo/conversations.json": "[]"}), "several exports"),
        (zipped({"xl/workbook.xml": ""}), "Save the sheet as CSV"),
        (zipped({"photo.png": ""}), "no conversations.json"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            load(content, name="export.zip")


@pytest.mark.parametrize(
    ("limit", "opening", "filler"),
    [
        ("ROWS", b"role,content\n", b"\n"),
        ("ROWS", b"[", b'{"messages": []},'),
        ("BAD_ROWS", b"[", b"{},"),
        ("CHAT_MESSAGES", b'[{"chat_messages": [' + b"{}," * 200 + b"{}]}", b"\n"),
        ("COLUMNS", b"role,content" + b"," * 200 + b"\n", b"\n"),
        ("ITEM_VALUES", b"[[", b"{},"),
        ("ITEM_VALUES", b'{"messages": [' + b"{}," * 200 + b"{}]}\n", b"\n"),
        ("ITEM_CHARACTERS", b"role,", b"a"),
        ("ITEM_CHARACTERS", b"[[", b'"a",\n'),
    ],
    ids=range(9),
)
def test_a_list_past_its_limit_is_refused_before_it_is_read_whole(load, limit, opening, filler):
    # Reading to the end would meet the byte that can't be decoded.
    content, name = opening + filler * 2**17 + b"\xff", f"FONDLY_LIMITS__IMPORTS__{limit}"
    with pytest.raises(InvalidInput, match=f"at most 100. {name}"):
        load(content, "--skip-bad-rows", name="log", **{name: "100"})


def test_the_members_of_a_zip_are_counted(load):
    with pytest.raises(InvalidInput, match="files in it must be at most 4"):
        load(zipped(PORTAL), FONDLY_LIMITS__IMPORTS__ARCHIVE_MEMBERS="4")


@pytest.mark.parametrize(
    ("opening", "filler", "cause"), [(b'["', b"a", "a value must"), (b"[", b"[", "too deep")]
)
def test_endless_json_is_refused(load, opening, filler, cause):
    with pytest.raises(InvalidInput, match=cause):
        load(opening + filler * (2**24 + 2**20) + b"\xff", name="log")


def test_a_zip_from_powershell_is_read(load, stored):
    load(zipped({"export\\conversations.json": chats("Cats")}), name="export.zip")
    assert stored() == [["Cats"]]
