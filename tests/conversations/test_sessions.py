"""Listing, opening, reading and deleting an end user's conversations. A test for each rule."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

SESSIONS = "/v1/agent/sessions"
INFO = {"id", "agent_id", "end_user_id", "title", "turn_seq", "created_at", "updated_at"}
MESSAGE = {
    "id",
    "role",
    "content",
    "created_at",
    "knowledge",
    "mood",
    "mood_intensity",
    "sources",
    "tool_calls",
}


def listed(person, **params):
    return [each["id"] for each in person.get(SESSIONS, **params)["data"]]


def test_the_list_is_most_recently_used_first_without_messages(sam, agent, clock):
    first, second = sam.session(agent), sam.session(agent)
    clock.advance(minutes=1)
    sam.say(first, "Hi")
    page = sam.get(SESSIONS)
    assert [each["id"] for each in page["data"]] == [first, second]
    assert (set(page["data"][0]), page["next_cursor"]) == (INFO, None)


def test_the_list_holds_only_the_keys_own_person_and_agents(customer, sam, agent, session):
    elsewhere = sam.session(customer.agent())
    customer.person("kim").session(agent)
    customer.expect(201, "POST", "/v1/conversations", {"user_id": "sam"})
    assert listed(sam) == [elsewhere, session]
    assert listed(customer.person(agent_ids=[agent])) == [session]


def test_the_list_pages_by_fifty_and_its_last_cursor_is_null(sam, agent):
    opened = [sam.session(agent) for _ in range(51)]
    first = sam.get(SESSIONS)
    sam.session(agent)
    rest = sam.get(SESSIONS, cursor=first["next_cursor"])
    assert [each["id"] for each in first["data"] + rest["data"]] == opened[::-1]
    assert (len(first["data"]), rest["next_cursor"]) == (50, None)


def forged(*values):
    return base64.urlsafe_b64encode(json.dumps(values).encode()).decode()


def test_a_bad_limit_or_cursor_is_a_422_on_every_list(sam, session):
    bad = [
        {"limit": 0},
        {"limit": 201},
        {"limit": "x"},
        {"cursor": ""},
        {"cursor": "nonsense"},
    ]
    bad += [
        {"cursor": forged(*each)}
        for each in [
            ("messages.seq", 10**30),
            ("conversations.updated_at", "0001-01-01T00:00:00+14:00", "\0"),
        ]
    ]
    for path in (SESSIONS, f"{SESSIONS}/{session}", "/v1/agent/facts", "/v1/agent/relations"):
        for params in bad:
            assert [
                each["field"] for each in sam.expect(422, "GET", path, **params)["error"]["details"]
            ] == list(params)


def test_a_new_conversation_is_empty_and_calls_no_model(customer, sam, model):
    opened = sam.open(customer.agent(first_message="Welcome."), title="Plans")
    assert set(opened) == INFO | {"messages", "relation", "resumed"}
    assert opened["messages"] == {"data": [], "next_cursor": None}
    assert (opened["resumed"], opened["turn_seq"], opened["title"], opened["end_user_id"]) == (
        False,
        0,
        "Plans",
        sam.id,
    )
    assert model.requests == []


@pytest.mark.parametrize("resume", [{}, {"resume": None}, {"resume": True}])
def test_opening_continues_the_latest_conversation_with_201(sam, agent, session, resume, clock):
    sam.say(session, "Hi")
    used_at = sam.get(f"{SESSIONS}/{session}")["updated_at"]
    clock.advance(days=6)
    opened = sam.open(agent, title="Ignored", **resume)
    assert (opened["id"], opened["resumed"], opened["turn_seq"], opened["title"]) == (session, True, 1, None)
    assert (len(opened["messages"]["data"]), opened["updated_at"]) == (2, used_at)


def test_resume_false_always_starts_a_conversation(sam, agent, session):
    assert sam.open(agent, resume=False)["id"] != session


def test_only_the_same_agents_conversation_is_continued(customer, sam, session):
    sam.say(session, "Hi")
    assert not sam.open(customer.agent())["resumed"]


def test_an_empty_conversation_is_reused_but_not_resumed(sam, agent):
    with ThreadPoolExecutor() as pool:
        opened = list(pool.map(sam.open, [agent] * 6))
    assert {(each["id"], each["resumed"]) for each in opened} == {(opened[0]["id"], False)}


def test_age_counts_from_creation_unless_used_in_the_last_hour(sam, agent, session, clock):
    clock.advance(days=8)
    sam.say(session, "Hi")
    clock.advance(minutes=59)
    assert sam.open(agent)["resumed"]
    clock.advance(minutes=2)
    assert sam.open(agent)["id"] != session


def test_the_organisations_resume_age_overrides_the_platforms(customer, sam, agent, session, clock):
    sam.say(session, "Hi")
    clock.advance(days=8)
    assert (
        customer.expect(200, "PATCH", "/v1/organization", {"resume_max_age_days": 10})["resume_max_age_days"]
        == 10
    )
    assert sam.open(agent)["resumed"]
    customer.expect(200, "PATCH", "/v1/organization", {"resume_max_age_days": None})
    assert not sam.open(agent)["resumed"]


def test_a_resume_age_of_zero_never_resumes(customer, sam, agent, session):
    sam.say(session, "Hi")
    customer.expect(200, "PATCH", "/v1/organization", {"resume_max_age_days": 0})
    assert sam.open(agent)["id"] != session


def test_end_user_id_may_only_confirm_the_keys_person(customer, sam, agent):
    assert (
        sam.open(agent, end_user_id="sam")["end_user_id"]
        == sam.open(agent, end_user_id=sam.id)["end_user_id"]
        == sam.id
    )
    for other in ("kim", customer.person("kim").id, "nobody", "Sam"):
        sam.expect(403, "POST", SESSIONS, {"agent_id": agent, "end_user_id": other})
        for method, path in [("GET", "facts"), ("DELETE", "facts"), ("GET", "relations")]:
            sam.expect(403, method, f"/v1/agent/{path}", end_user_id=other)


def test_an_unknown_agent_is_a_404_and_an_unpinned_one_a_403(server, customer, sam, agent):
    for unknown in ("agt_unknown", server.other_customer().agent()):
        sam.expect(404, "POST", SESSIONS, {"agent_id": unknown})
    customer.person(agent_ids=[agent]).expect(403, "POST", SESSIONS, {"agent_id": customer.agent()})


@pytest.mark.parametrize(
    "fields",
    [
        {"title": "x" * 256},
        {"end_user_id": "x" * 129},
        {"resume": "yes"},
        {"agent_id": None},
    ],
)
def test_a_bad_field_is_a_422_that_names_it(sam, agent, fields):
    error = sam.expect(422, "POST", SESSIONS, {"agent_id": agent} | fields)["error"]
    assert [each["field"] for each in error["details"]] == list(fields)


def test_reading_gives_the_newest_messages_oldest_first_and_pages_backwards(customer, sam, session):
    customer.add_messages(session, *"abcde")
    pages, params = [], {}
    while params.get("cursor", True):
        page = sam.get(f"{SESSIONS}/{session}", limit=2, **params)["messages"]
        pages.append("".join(each["content"] for each in page["data"]))
        params = {"cursor": page["next_cursor"]}
    assert pages == ["de", "bc", "a"]


def test_a_plain_message_has_every_field_with_its_empty_value(sam, session):
    sam.say(session, "  Hi\r\n<b>there</b> ")
    said, reply = sam.messages(session)
    assert set(said) >= MESSAGE and said["content"] == "  Hi\r\n<b>there</b> "
    for message in (said, reply):
        assert [
            message[name] for name in ("knowledge", "mood", "mood_intensity", "sources", "tool_calls")
        ] == [None, None, None, [], []]


def test_a_conversation_can_be_renamed_without_being_used(sam, session, clock):
    before = sam.get(f"{SESSIONS}/{session}")
    clock.advance(hours=1)
    renamed = sam.expect(200, "PATCH", f"{SESSIONS}/{session}", {"title": "Plans"})
    assert (renamed["title"], renamed["updated_at"]) == ("Plans", before["updated_at"])


def test_deleting_a_conversation_is_a_204_and_then_a_404(sam, session):
    sam.say(session, "Hi")
    assert sam.expect(204, "DELETE", f"{SESSIONS}/{session}") is None
    sam.expect(404, "GET", f"{SESSIONS}/{session}")
    sam.expect(404, "DELETE", f"{SESSIONS}/{session}")
