"""`fondly db copy` and `fondly db backup`."""

import sqlite3
import stat
import threading
from contextlib import closing

import pytest
import sqlalchemy as sa

from fondly import Engine, StorageUnavailable
from fondly.identity.login import Logins
from fondly.storage.copying import copy_store
from fondly.storage.database import Database
from fondly.storage.schema import all_tables
from tests.support.commands import fondly
from tests.support.readings import reading
from tests.support.server import eventually

SAID = [
    "My greyhound is called Biscuit.",
    "I work nights at the bakery on Mill Lane.",
    "我对花生过敏 🥜",
    "A tab\there, a line\nbreak, a back\\slash, \\N and\r\n\\.\nthe rest.",
    "I was so anxious before my driving test.",
]
QUERIES = ["What is my dog called?", "Where do I live?", "花生", "How have I been feeling?", "trombone"]


@pytest.fixture
def store(tmp_path, model, clock, monkeypatch):
    """An open SQLite store with some of everything, which the command's settings name."""
    monkeypatch.setenv("FONDLY_DATABASE_URL", str(tmp_path / "old.db"))
    with Engine(tmp_path / "old.db", model=model, clock=clock) as engine:
        agent = engine.create_agent(name="Ada", relation_enabled=True)
        engine.reply(engine.open_session(agent.id, "sam").id, "Hello.")
        engine.add_knowledge(agent.id, title="Hours", text="We open at nine.")
        chat = engine.create_conversation("sam", metadata={"é": [1.5, None, 10**18]}).id
        for text, fact in [
            ("I live in Leeds.", "Lives in Leeds."),
            ("I moved to Porto.", ("Lives in Porto.", "Lives in Leeds.")),
            ("I play the trombone.", "Plays the trombone."),
        ]:
            clock.advance(days=1)
            engine.add_message(chat, role="user", content=text)
            model.add(reading(fact))
            assert engine.read_facts(chat).facts_stored == 1
        engine.add_messages(chat, [{"role": "user", "content": text} for text in SAID])
        engine.forget_fact(next(fact.id for fact in engine.list_facts("sam") if "trombone" in fact.text))
        Logins(engine.core.resources, engine.core.keys).issue(engine.core.organizations.ensure().id, "sam")
        engine.chat = chat
        yield engine


@pytest.fixture
def target(postgres):
    name = postgres.create_database()
    yield postgres.url(name)
    postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


def every_row(location):
    with closing(Database(location)) as database, database.snapshot() as connection:
        return {
            table.name: sorted(map(repr, connection.execute(table.select())))
            for table in all_tables().sorted_tables
        }


def rankings(engine, chat):
    return [
        [(memory.id, memory.score) for memory in engine.get_context(chat, query=query, strategy=way).memories]
        for query in QUERIES
        for way in (None, "semantic", "keyword", "temporal", "emotional", "recent")
    ]


def test_a_copy_is_whole_ranks_the_same_and_keeps_what_was_forgotten(store, target, tmp_path, model, clock):
    done = fondly("db", "copy", target)
    assert "verified" in done.stdout and "meanwhile" not in done.stderr
    assert every_row(target) == every_row(tmp_path / "old.db")
    with Engine(target, model=model, clock=clock) as moved:
        assert rankings(moved, store.chat) == rankings(store, store.chat)
        assert "Biscuit" in moved.get_context(store.chat, query=QUERIES[0]).text
        assert "trombone" not in moved.get_context(store.chat, query="Do I play the trombone?").text
        assert "I play the trombone." in [message.content for message in moved.get_messages(store.chat)]
        facts = {fact.text: fact for fact in moved.list_facts("sam", include_replaced=True)}
        assert facts["Lives in Leeds."].replaced_by == facts["Lives in Porto."].id
        moved.add_message(store.chat, role="user", content="I keep bees.")
        assert "bees" in moved.get_context(store.chat, query="bees").text
    after = every_row(target)
    assert "not empty" in fondly("db", "copy", target, status=1).stderr
    assert every_row(target) == after


def test_a_copy_that_fails_leaves_nothing_quotes_nothing_and_can_be_run_again(store, target, tmp_path):
    def set_text(text):
        with store.core.resources.database.write() as connection:
            connection.execute(sa.text("UPDATE memories SET text = :text WHERE seq = 1"), {"text": text})

    set_text("Biscuit\0")
    refusal = fondly("db", "copy", target, status=1).stderr
    assert "memories" in refusal and "Biscuit" not in refusal
    assert not any(every_row(target).values())
    set_text("Biscuit")
    fondly("db", "copy", target, "--from", tmp_path / "old.db")


def test_a_copy_that_reads_back_differently_is_not_kept(store, target):
    with closing(Database(target)) as new:
        with new.write() as connection:
            connection.exec_driver_sql("ALTER TABLE messages ALTER created_at TYPE real")
        with pytest.raises(StorageUnavailable, match="messages didn't read back"):
            copy_store(store.core.resources.database, new, lambda done, total: None)
    assert not any(every_row(target).values())


def test_a_copy_is_of_one_moment_and_says_when_it_missed_a_write(store, target, tmp_path):
    before = every_row(tmp_path / "old.db")
    source, written = store.core.resources.database, []

    @sa.event.listens_for(source.engine, "before_cursor_execute")
    def write_meanwhile(connection, cursor, statement, *_):
        if statement.startswith("SELECT messages.id") and not written:
            written.append(True)
            store.add_message(store.chat, role="user", content="Too late.")

    with closing(Database(target)) as new:
        assert copy_store(source, new, lambda done, total: None).source_changed
    assert every_row(target) == before


def test_a_store_that_is_missing_is_not_created(tmp_path):
    assert "no store" in fondly("db", "backup", tmp_path / "copy.db", status=1).stderr
    assert list(tmp_path.iterdir()) == []


def test_a_backup_during_writes_is_consistent_private_and_opens(store, tmp_path):
    stop = threading.Event()

    def write_pairs():
        while not stop.wait(0.001):
            store.add_messages(store.chat, [{"role": "user", "content": "One of a pair."}] * 2)

    writer = threading.Thread(target=write_pairs)
    writer.start()
    (folder := tmp_path / "back'ups").mkdir()
    try:
        eventually(lambda: store.get_messages(store.chat)[-1].content == "One of a pair.")
        fondly("db", "backup", folder)
    finally:
        stop.set()
        writer.join()
    [backup] = folder.iterdir()
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    with closing(sqlite3.connect(backup)) as raw:
        assert raw.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    with Engine(backup) as restored:
        contents = [message.content for message in restored.get_messages(store.chat)]
        pairs = contents.count("One of a pair.")
        assert pairs and pairs % 2 == 0 and set(SAID) <= set(contents)
        assert "Biscuit" in restored.get_context(store.chat, query=QUERIES[0]).text


def test_a_backup_replaces_a_file_only_when_told_to_and_never_the_store(store, tmp_path):
    (taken := tmp_path / "taken.db").write_text("Mine.")
    assert "--force" in fondly("db", "backup", taken, status=1).stderr
    assert taken.read_text() == "Mine."
    assert "no folder" in fondly("db", "backup", f"{tmp_path}/missing/", status=1).stderr
    assert "in use" in fondly("db", "backup", tmp_path / "old.db", "--force", status=1).stderr
    # The store is not upgraded or refused, so any release can back it up.
    with store.core.resources.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    fondly("db", "backup", taken, "--force")
    assert b"Biscuit" in taken.read_bytes()
