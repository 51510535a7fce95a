from datetime import timedelta

import pytest

from fondly import InvalidInput, NotFound


def test_a_limit_and_bounds_in_time(door, clock):
    chat, now = door.create_conversation("sam").id, clock()
    lines = {30: "I planted roses.", 20: "The roses have greenfly.", 10: "The roses are in bloom."}
    for days_ago, line in lines.items():
        door.add_message(chat, role="user", content=line, created_at=now - timedelta(days_ago))
    door.add_fact("sam", "Grows roses.")

    def recalled(query="roses", **options):
        return [each.content for each in door.recall("sam", query, **options).memories]

    assert len(recalled()) == 4
    assert recalled(limit=2) == recalled()[:2]
    assert recalled(since=now - timedelta(25), until=now - timedelta(15)) == [lines[20]]
    assert recalled("", until=now - timedelta(20)) == [lines[20], lines[30]]
    day = (now - timedelta(20)).date().isoformat()
    assert recalled(since=day, until=day) == [lines[20]]
    assert recalled(since=now - timedelta(5)) == ["Grows roses."]
    assert len(door.list_conversations("sam")) == 1
    for wrong in ({"limit": 0}, {"since": now, "until": now - timedelta(1)}):
        with pytest.raises(InvalidInput, match=next(iter(wrong))):
            recalled(**wrong)


def test_as_an_agent_would(door):
    door.add_message(door.create_conversation("sam").id, role="user", content="My dog is called Biscuit.")
    diary = door.create_agent(name="Diary", facts_scope="agent", extract_facts=False)
    door.reply(door.open_session(diary.id, "sam").id, "My dog bit the vicar.")
    assert "vicar" not in door.recall("sam", "my dog").text
    assert [each.content for each in door.recall("sam", "my dog", agent_id=diary.id).memories] == [
        "My dog bit the vicar."
    ]
    with pytest.raises(NotFound, match="agent"):
        door.recall("sam", "my dog", agent_id="agent_none")
