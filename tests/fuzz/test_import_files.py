"""A damaged file is imported or refused by name. Whatever was imported can be read, recalled and exported."""

import io
import itertools
import json
import zipfile

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fondly import FondlyError, NotFound
from fondly._base.access import Access
from fondly.storage.paging import Paging
from fondly.transfer.types import ImportOptions
from tests.fuzz.values import examples, spoiled
from tests.support.importing import importer

RECORD = {
    "role": "user",
    "content": "I play the cello.",
    "name": "Sam",
    "created_at": "2023-05-08T10:00:00Z",
    "conversation": "one",
    "emotions": [{"label": "joy", "intensity": 0.5}],
}
MESSAGE = {
    "author": {"role": "user"},
    "create_time": 1.7e9,
    "content": {"content_type": "text", "parts": ["Hi"]},
}
NODES = {"root": {"parent": None, "message": None}, "first": {"parent": "root", "message": MESSAGE}}
CHATGPT = [{"id": "one", "title": "Cello", "create_time": 1.7e9, "current_node": "first", "mapping": NODES}]
SAID = {"uuid": "m", "sender": "human", "created_at": 1.7e9, "content": [{"type": "text", "text": "Hi"}]}
CLAUDE = [{"uuid": "one", "name": "Cello", "account": {"uuid": "a"}, "chat_messages": [SAID]}]
TABLE = 'role,content,created_at\nuser,"I play, badly.",2023-05-08 10:00\nassistant,Lovely!,25/12/2023\n'
SPLINTERS = [
    b"",
    b"\0",
    b'"',
    b"\r",
    b"\n",
    b",",
    b"{",
    b"\xff",
    b"\xed\xa0\x80",
    b"\\ud800",
    b"e99999",
    b"9" * 5000,
]


def zipped(content, name="conversations.json"):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as writer:
        writer.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return archive.getvalue()


@st.composite
def damaged(draw, content):
    at = draw(st.integers(0, len(content)))
    lost = draw(st.sampled_from([0, 1, 1, 5, len(content)]))
    return (
        content[:at]
        + draw(st.sampled_from(SPLINTERS) | st.binary(min_size=1, max_size=1))
        + content[at + lost :]
    )


def as_file(value):
    return json.dumps(value).encode()


@pytest.fixture
def survives(server, customer, tmp_path):
    names = (f"person-{number}" for number in itertools.count())

    def check(content, options=None):
        """How many messages were stored. A refusal stores none, and anything else stores what it reports."""
        (path := tmp_path / "history").write_bytes(content)
        name = next(names)
        try:
            report = importer(server.core).run(
                Access(), path, name, options or ImportOptions(), lambda *_: None
            )
        except FondlyError as error:
            assert not error.retryable and str(error).encode()
            with pytest.raises(NotFound):
                server.core.conversations.list_of_person(Access(), name, Paging())
            return 0
        export = customer.get(f"/v1/end-users/{name}/export")
        assert sum(len(each["messages"]) for each in export["conversations"]) == report.messages
        for conversation in export["conversations"]:
            path = f"/v1/conversations/{conversation['id']}"
            customer.get(f"{path}/messages")
            customer.add_messages(conversation["id"], "And the viola.")
            customer.expect(200, "POST", f"{path}/context", {"query": "What do I play?"})
        return report.messages

    return check


def assert_both_outcomes(stored):
    """An importer that refused every damaged file, or none, would leave half of `survives` unchecked."""
    assert 0 < stored.count(0) < len(stored)


@pytest.mark.slow
def test_files_of_other_products(survives):
    sound = [
        TABLE.encode(),
        TABLE.encode("utf-16"),
        as_file(RECORD),
        as_file(CHATGPT),
        zipped(as_file(CHATGPT)),
        zipped(zipped(as_file(CLAUDE)), "Conversations-0001.zip"),
    ]
    shapes = [RECORD, [RECORD], {"id": "one", "messages": [RECORD]}, CHATGPT, CLAUDE]
    assert [survives(each) for each in sound + list(map(as_file, shapes))] == [2, 2] + [1] * 9
    files = st.one_of(*map(damaged, sound), *(spoiled(shape).map(as_file) for shape in shapes))
    stored = []

    @examples(80)
    @given(files, st.booleans())
    @example(b"[%s]" % (b"9" * 5000), False)
    @example(b"[1e%s]" % (b"9" * 30), False)
    def check(content, skipping):
        stored.append(survives(content, ImportOptions(skip_bad_rows=skipping)))

    check()
    assert_both_outcomes(stored)


def test_our_own_export(survives, customer, sam, session):
    sam.say(session, "I play the cello.", id="1")
    sam.expect(201, "POST", "/v1/agent/facts", {"text": "Plays the cello."})
    export = customer.get("/v1/end-users/sam/export")
    assert survives(as_file(export)) == 2
    stored = []

    @examples(30)
    @given(spoiled(export).map(as_file) | damaged(as_file(export)))
    def check(content):
        stored.append(survives(content))

    check()
    assert_both_outcomes(stored)
