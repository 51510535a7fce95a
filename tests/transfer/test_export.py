import json
import os
from datetime import UTC, datetime

import pytest

from fondly import Conflict, Engine, FondlyError, InvalidInput, StoreTooNew
from fondly._base.access import Access
from fondly.testing import SettableClock
from fondly.transfer.types import ImportOptions
from tests.support.importing import importer, restore
from tests.support.readings import reading

QUERIES = ("Where do I live?", "greyhound Biscuit", "afraid of flying", "cello", "kayak", "unlisted diary")


@pytest.fixture
def clock():
    """The command runs on the real clock, by which a fact replaced in a fixed year would be due for purging."""
    return SettableClock(datetime.now(UTC))


@pytest.fixture
def backup(engine, model, clock, load, fondly, tmp_path):
    """The export of a person who has some of everything."""
    engine.update_user("sam", name="Sam", timezone="Asia/Tokyo", metadata={"ratio": 0.1, "large": 10**30})
    old = engine.create_conversation("sam").id
    engine.add_message(old, role="user", content="I used to own a kayak.")
    engine.forget_user("sam")
    load("role,content,created_at\nuser,I play the cello.,2023-05-08")
    chat = engine.create_conversation("sam", context_window=900).id
    for said, fact in [
        ("I live in Boston.", "Lives in Boston."),
        ("I now live in Denver.", ("Lives in Denver.", "Lives in Boston.")),
        ("My greyhound is called Biscuit.", "Has a greyhound called Biscuit."),
    ]:
        clock.advance(minutes=1)
        engine.add_message(
            chat, role="user", content=said, name="Sam", emotions=[{"label": "joy", "intensity": 0.3}]
        )
        model.add(reading(fact))
        engine.read_facts(chat)
    engine.forget_fact(engine.list_facts("sam")[-1].id)
    model.add(reading(summary="Moved."))
    engine.compact(chat, extract_facts=False)
    agent = engine.create_agent(name="Ada", facts_scope="agent", relation_enabled=True).id
    engine.reply(engine.open_session(agent, "sam").id, "I am afraid of flying.", id="first")
    engine.add_fact("sam", "Prefers trains.", agent_id=agent)
    unlisted = engine.create_conversation("sam", auto_create_memories=False).id
    engine.add_message(unlisted, role="user", content="My unlisted diary")
    fondly("export", "--user", "sam", "--output", tmp_path / "sam.json")
    return tmp_path / "sam.json"


def recalled(engine, user):
    return [
        engine.get_context(conversation.id, query=query).text
        for conversation in engine.list_conversations(user)
        for query in QUERIES
    ]


DELETIONS = {
    "message": lambda engine, chat: engine.delete_message(engine.get_messages(chat.id)[1].id),
    "conversation": lambda engine, chat: engine.delete_conversation(chat.id, forget_facts=True),
    "fact": lambda engine, chat: engine.forget_fact(engine.list_facts("sam")[0].id),
    "agent": lambda engine, chat: engine.delete_agent(engine.list_agents()[0].id),
    "everything remembered": lambda engine, chat: engine.forget_user("sam"),
}


@pytest.mark.parametrize("deleted", DELETIONS)
def test_an_older_export_brings_back_nothing_that_has_since_gone(backup, engine, deleted):
    [chat] = [each for each in engine.list_conversations("sam") if each.context_window == 900]
    DELETIONS[deleted](engine, chat)
    before = engine.export_user("sam")
    restore(engine, backup)
    assert engine.export_user("sam") == before


def test_nor_does_it_after_a_newer_export_has_moved_the_person(backup, engine, new_database, clock, tmp_path):
    [chat] = [each for each in engine.list_conversations("sam") if each.context_window == 900]
    engine.delete_conversation(chat.id, forget_facts=True)
    (tmp_path / "newer.json").write_text(json.dumps(engine.export_user("sam")))
    with Engine(new_database(), model="none", clock=clock) as moved:
        restore(moved, tmp_path / "newer.json")
        restore(moved, backup)
        assert moved.export_user("sam") == engine.export_user("sam")


def test_another_process_recalls_only_what_a_restored_person_holds(engine, open_engine, tmp_path):
    chat, other = engine.create_conversation("sam").id, open_engine()
    engine.add_message(chat, role="user", content="I owe Rafa 900 euros")
    engine.add_fact("sam", "Owes Rafa 900 euros.")
    assert "900" in other.get_context(chat, query="What do I owe Rafa?").text
    (tmp_path / "edited.json").write_text(
        json.dumps(engine.export_user("sam")).replace("900 euros", "a lunch")
    )
    engine.delete_user("sam")
    restore(engine, tmp_path / "edited.json")
    recalled = other.get_context(chat, query="What do I owe Rafa?").text
    assert "a lunch" in recalled and "900" not in recalled


def test_an_empty_store_gets_everything_back(backup, engine, fondly, new_database, clock):
    first, store = json.loads(backup.read_text()), new_database()
    assert all(part for name, part in first.items() if name not in ("refused_facts", "episode_titles"))
    assert first["facts"][0]["replaced_by"] and first["facts"][0]["sources"]
    backup.write_text(json.dumps(first, sort_keys=True))
    for _ in range(2):
        fondly("import", backup, store=store)
        assert json.loads(fondly("export", "--user", "sam", store=store).stdout) == first
    with Engine(store, model="none", clock=clock) as restored:
        assert recalled(restored, "sam") == recalled(engine, "sam")
        everything = " ".join(recalled(restored, "sam"))
        assert "Denver" in everything and not any(
            word in everything for word in ("Biscuit", "kayak", "diary")
        )
        assert restored.add_fact("sam", "Likes tea.") == restored.list_facts("sam")[-1]


def test_a_stopped_restoration_is_finished_by_the_next(backup, fondly, new_database):
    def stop(done, total):
        if done > 1:
            raise KeyboardInterrupt

    with Engine(store := new_database(), model="none") as restored, pytest.raises(KeyboardInterrupt):
        importer(restored.core).run(Access(), backup, None, ImportOptions(), stop)
    assert "Already imported" in fondly("import", backup, store=store).stdout
    assert fondly("export", "--user", "sam", store=store).stdout == backup.read_text()


def test_the_same_store_takes_it_back_unchanged_or_as_another_person(backup, engine, fondly, stored):
    before = engine.export_user("sam")
    fondly("import", backup, "--user", "sam")
    for _ in range(2):
        fondly("import", backup, "--user", "twin")
    assert engine.export_user("sam") == before
    assert stored(user="twin") == stored()
    assert recalled(engine, "twin") == recalled(engine, "sam")
    boston, denver, _ = engine.list_facts("twin", include_replaced=True)
    assert boston.replaced_by == denver.id


def test_restoring_again_undoes_no_forgetting(backup, fondly, new_database):
    fondly("import", backup, store=(store := new_database()))
    with Engine(store, model="none") as restored:
        restored.delete_agent(restored.list_agents()[0].id)
        restored.delete_conversation(restored.list_conversations("sam")[-1].id)
        restored.forget_user("sam")
        before = restored.export_user("sam")
        fondly("import", backup, store=store)
        assert (restored.export_user("sam"), restored.list_agents()) == (before, [])


def test_it_joins_what_a_person_already_has(backup, engine, fondly):
    engine.add_fact("kim", "Lives in Denver.")
    fondly("import", backup, "--user", "kim")
    assert [fact.text for fact in engine.list_facts("kim")] == ["Lives in Denver.", "Prefers trains."]
    engine.forget_fact(engine.add_fact("lee", "Likes tea.").id)
    with pytest.raises(Conflict, match="new --user"):
        fondly("import", backup, "--user", "lee")


def test_a_later_export_adds_to_a_conversation_that_went_on_in_both_stores(
    engine, fondly, new_database, load
):
    chat, store = engine.create_conversation("sam").id, new_database()
    with Engine(store, model="none") as other:
        for text in ("One", "Two"):
            engine.add_message(chat, role="user", content=text)
            load(json.dumps(engine.export_user("sam")), name="sam.json", store=store)
            other.add_message(chat, role="user", content="Here")
        assert [each["content"] for each in other.export_user("sam")["conversations"][0]["messages"]] == [
            "One",
            "Here",
            "Two",
            "Here",
        ]


def test_a_damaged_or_newer_export_is_refused(engine, load):
    engine.add_message(engine.create_conversation("sam").id, role="user", content="Hello")
    whole = json.dumps(engine.export_user("sam"), indent=1)
    with pytest.raises(StoreTooNew):
        load(whole.replace('"version": 1', '"version": 2'), name="sam.json")
    with pytest.raises(InvalidInput, match=r"line \d+: messages\.0\.role"):
        load(whole.replace('"user"', '"narrator"'), name="sam.json")
    with pytest.raises(InvalidInput, match=r"line \d+: this is not valid JSON"):
        load(whole[:-30], name="sam.json")


def test_a_failed_export_leaves_the_old_file(engine, fondly, tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    engine.update_user("sam")
    (folder := tmp_path / "out").mkdir()
    (folder / "sam.json").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(FondlyError, match="No space left"):
        fondly("export", "--user", "sam", "-o", folder / "sam.json")
    assert [each.read_text() for each in folder.iterdir()] == ["old"]
