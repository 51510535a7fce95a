import json
from datetime import UTC, date, datetime

import pytest

from fondly import InvalidInput, NotFound
from fondly.transfer.dates import Dates

CLEAN = """role,content,created_at,name,conversation
user,"Café, then
""tea\""",2024-01-31T09:30:00Z,Sam,a
assistant,Noted,2024-02-01T10:00:00Z,,a
"""
RECORDS = [
    {
        "role": "user",
        "content": 'Café, then\n"tea"',
        "created_at": 1706693400,
        "name": "Sam",
        "conversation": "a",
    },
    {
        "Role": "Assistant",
        "Content": [{"type": "text", "text": "Noted"}],
        "timestamp": 1706781600000,
        "conversation": "a",
    },
]
AS_PEOPLE_SAVE_IT = {
    "clean.csv": CLEAN,
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode.txt": CLEAN.encode("utf-16"),
    "mac.CSV": CLEAN.replace("\n", "\r"),
    "titled.csv": "sep=;\n[Chats], 2024;;\n\n;Conversation; Created At (UTC) ;ROLE;Message;Name;\n"
    ';a;31.01.2024 09:30;User;"Café, then\n""tea""";Sam;\n;;;;\n\n;a;01.02.2024 10:00;AI;Noted\n',
    "split.tsv": 'Date\tTime\tRole\tText\tSpeaker\tThread\n1/31/24\t9:30 AM\thuman\t"Café, then\n""tea"""\tSam\ta\n'
    "2/1/24\t10:00 AM\tbot\tNoted\t\ta",
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "fenced.csv": f"```csv\n{CLEAN}```",
    "fenced.jsonl": "\n".join(["```json", "// Chats", *map(json.dumps, RECORDS), "```"]),
    "array.json": json.dumps(RECORDS, indent=2),
    "pretty.jsonl": "\n".join(json.dumps(each, indent=2) for each in RECORDS),
    "nested.jsonl": json.dumps({"messages": RECORDS}),
}


def test_files_as_people_save_them_give_the_same_messages(load, stored, engine):
    for name, content in AS_PEOPLE_SAVE_IT.items():
        load(content, name=name)
        assert stored() == [['Café, then\n"tea"', "Noted"]], name
        assert stored("created_at") == [["2024-01-31T09:30:00Z", "2024-02-01T10:00:00Z"]], name
        assert (stored("role"), stored("name")) == ([["user", "assistant"]], [["Sam", None]]), name
        [conversation] = engine.list_conversations("sam")
        assert (conversation.title, conversation.created_at.day, conversation.updated_at.day) == ("a", 31, 1)
        engine.delete_user("sam")


def read_dates(*spellings, order=None):
    dates = Dates(order, UTC, date(2025, 3, 14))
    for each in spellings:
        dates.read(each, "line 2")
    dates.settle()
    return [dates.read(each, "line 2") for each in spellings]


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-03-05 15:04", "2024/03/05 15:04:00", "2024-03-05T16:04:00+0100", "2024-03-05 15:04 UTC",
        "5 Mar 2024 15:04", "March 5, 2024 at 3:04 PM", "05-Mar-24 15:04", "20240305150400", 1709651040,
        "1709651040000", "45356,62777778", "Tue, 05 Mar 2024 15:04:00 GMT", "2024. 3. 5. 15:04",
        "Tue Mar 05 2024 16:04:00 GMT+0100 (Central European Standard Time)",
    ],
)  # fmt: skip
def test_a_time_is_read_however_it_is_spelled(spelling):
    assert read_dates(spelling) == [datetime(2024, 3, 5, 15, 4, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("spellings", "cause"),
    [
        (["01/02/2024", "03/03/2024"], "--date-order dmy or --date-order mdy"),
        (["13/02/2024", "02/13/2024"], "isn't in the order dmy"),
        (["24/01/15"], "--date-order ymd"),
        (["2024-03-05 10:00 CST"], "--timezone"),
        (["March 5"], "a year"),
        (["10:00"], "a year"),
        (["2024-02-30"], "not a date"),
        (["1.70963E+09"], "not a date"),
        (["2024"], "not a date"),
    ],
)
def test_a_doubtful_time_is_never_guessed(spellings, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_dates(*spellings)


def test_a_later_row_or_an_option_settles_the_order_of_day_and_month(load, stored):
    assert read_dates("01/02/2024", "13/02/2024")[0].month == 2
    load("role,content,date\nuser,Hi,01/02/2024 09:00", "--date-order", "mdy", "--timezone", "Asia/Tokyo")
    assert stored("created_at") == [["2024-01-02T00:00:00Z"]]


def test_a_bad_row_is_named_and_nothing_is_stored(load, engine):
    start, line = 'role,content,created_at\nuser,"two\nlines"\n', '{"role": "user", "content": "a"}\n\n'
    for name, content, message in [
        ("a.csv", start + "narrator,Hi", "line 4: role: .*'narrator'"),
        ("a.csv", start + "user,,2024-01-01", "line 4: content: is missing"),
        ("a.csv", start + "user,Hi,soon", "line 4: created_at: 'soon'"),
        ("a.csv", start + "user,Hi,01/02/2024", "line 4: '01/02/2024' is an ambiguous date"),
        ("a.csv", start + "user,Well, yes, no", "line 4: this row has 4 cells"),
        ("a.csv", start + 'user,"Hi\nuser,There', "line 4: a quotation mark"),
        ("a.csv", start + "user,a\0b", "line 4: .*NUL"),
        ("a.csv", start + "user," + "x" * 200_001, "line 4: content: .*200,000"),
        ("a.csv", (start + "user,Café").encode("cp1252"), "line 4: .*--encoding"),
        ("a.csv", "role,content,Content\n", "line 1: content: is given twice"),
        ("a.csv", "who,what\nuser,Hi", "No header row"),
        ("a.csv", "\n", "empty"),
        ("a.jsonl", line + '{"role": "user", "conte', "line 3: this is not valid JSON"),
        ("a.jsonl", line + '{"content": "b"}', "line 3: role: is missing"),
        ("a.jsonl", line + "7", "line 3: this must be an object"),
        ("a.json", f"[{line},{{nope", "line 3: this is not valid JSON"),
    ]:
        with pytest.raises(InvalidInput, match=f"{name}: .*{message}"):
            load(content, name=name)
    with pytest.raises(NotFound):
        engine.get_user("sam")


def test_what_is_left_out_is_reported(load, stored):
    content = "role,content,rating\nsystem,Be kind\nnarrator,Once\nuser,Café,5"
    result = load(content.encode("cp1252"), "--skip-bad-rows", "--encoding", "cp1252")
    assert stored() == [["Café"]]
    assert "line 3" in result.stderr and "1 of 1" in result.stderr
    assert all(each in result.stdout for each in ("system", "1 bad row", "rating"))
