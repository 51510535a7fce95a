import asyncio
import inspect
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta, timezone

import pytest

from fondly import (
    AsyncEngine,
    Client,
    Conflict,
    Engine,
    FondlyError,
    InvalidInput,
    ModelNotConfigured,
    NotFound,
    NothingToCompact,
)
from fondly.testing import Gate
from tests.support.forks import run_script
from tests.support.readings import reading
from tests.support.server import API_KEY, eventually

embedded_only = pytest.mark.parametrize("open_engine", ["engine"], indirect=True)


@pytest.fixture(params=["engine", "client"])
def open_engine(request, open_engine, start_server, monkeypatch):
    """Each test here runs on `Engine`, and again on a `Client` of a real server."""
    with ExitStack() as opened:

        def connect(**options):
            if "model" in options:
                monkeypatch.setenv("FONDLY_MODEL", options["model"])
                options["model"] = None
            return opened.enter_context(Client(start_server(**options).url, API_KEY))

        yield open_engine if request.param == "engine" else connect


@pytest.fixture
def chat(engine):
    return engine.create_conversation("sam").id


def said(engine, chat, *texts):
    return engine.add_messages(chat, [{"role": "user", "content": text} for text in texts])


def test_a_conversation_has_its_defaults(engine, clock):
    chat = engine.create_conversation(user_id="sam")
    assert chat.id.startswith("ses_") and chat.end_user_id.startswith("eu_")
    assert (chat.created_at, chat.context_window, chat.metadata, chat.auto_create_memories) == (
        clock(),
        4096,
        {},
        True,
    )


def test_a_person_is_named_by_either_id(engine):
    first = engine.create_conversation("sam", metadata={"tier": ["gold", 1]})
    second = engine.create_conversation(first.end_user_id)
    assert engine.list_conversations("sam") == [second, first]
    assert engine.create_conversation("Sam").end_user_id != first.end_user_id
    with pytest.raises(NotFound):
        engine.create_conversation("eu_nobody")


def test_a_message_is_recalled_from_another_conversation_after_reopening(open_engine):
    with open_engine(model="none") as engine:
        chat = engine.create_conversation("sam").id
        stored = engine.add_message(chat, role="user", content="My greyhound is called Biscuit.")
        said(engine, chat, "The invoice is due on Friday.", "I should repaint the fence.")
    engine = open_engine(model="none")
    context = engine.get_context(engine.create_conversation("sam").id, query="What is my dog's name?")
    assert context.memories[0].message_id == stored.id
    assert "Biscuit" in context.text


def test_given_emotions_are_kept_and_make_the_trajectory(engine, chat):
    stuck = [{"label": "frustration", "intensity": 0.8}]
    engine.add_message(chat, role="user", content="Still broken", emotions=stuck)
    engine.add_message(
        chat, role="assistant", content="Fixed", emotions=[{"label": "relief", "intensity": 0.7}]
    )
    assert engine.get_messages(chat)[0].emotions[0].model_dump() == stuck[0] | {"inferred": False}
    trajectory = engine.get_emotional_trajectory(chat)
    assert [point.labels for point in trajectory.points] == [["frustration"], ["relief"]]
    assert trajectory.points[0].valence < 0 < trajectory.points[1].valence
    assert trajectory.trend > 0


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ({}, "abcde"),
        ({"limit": 2}, "de"),
        ({"limit": 0}, ""),
        ({"before": 3}, "abc"),
        ({"after": 1}, "cde"),
        ({"after": 0, "limit": 2}, "bc"),
        ({"before": 4, "limit": 2}, "cd"),
        ({"after": 0, "before": 4, "limit": 2}, "cd"),
    ],
)
def test_history_is_oldest_first_within_exclusive_bounds(engine, chat, bounds, expected):
    stored = said(engine, chat, *"abcde")
    bounds = {name: value if name == "limit" else stored[value].created_at for name, value in bounds.items()}
    assert "".join(message.content for message in engine.get_messages(chat, **bounds)) == expected


def test_imported_history_keeps_its_times_and_a_naive_time_is_utc(engine, chat):
    later = engine.add_message(chat, role="user", content="b", created_at=datetime(2023, 5, 8, 12))
    tokyo = timezone(timedelta(hours=9))
    engine.add_message(chat, role="user", content="a", created_at=datetime(2023, 5, 8, 12, tzinfo=tokyo))
    assert later.created_at == datetime(2023, 5, 8, 12, tzinfo=UTC)
    assert [message.content for message in engine.get_messages(chat)] == ["a", "b"]


def test_a_batch_is_stored_whole_or_not_at_all(engine, chat):
    with pytest.raises(InvalidInput, match=r"messages\.1\.role"):
        engine.add_messages(chat, [{"role": "user", "content": "a"}, {"role": "narrator", "content": "b"}])
    assert engine.get_messages(chat) == engine.add_messages(chat, []) == []
    assert [message.seq for message in said(engine, chat, "a", "b")] == [1, 2]


def test_memories_can_be_turned_off_for_a_conversation(engine):
    chat = engine.create_conversation("sam", auto_create_memories=False).id
    said(engine, chat, "My greyhound is called Biscuit.")
    assert len(engine.get_messages(chat)) == 1
    assert engine.get_context(chat, query="greyhound Biscuit").memories == []


def test_the_context_window_is_the_budget_unless_overridden(engine):
    chat = engine.create_conversation("sam", context_window=60).id
    said(
        engine,
        chat,
        *(
            f"On the {place} trail I photographed a heron."
            for place in ("ridge", "marsh", "lake", "north", "old mill", "quarry")
        ),
    )
    small = engine.get_context(chat, query="heron photographs")
    large = engine.get_context(chat, query="heron photographs", max_tokens=1000)
    assert 0 < small.token_count <= 60 < large.token_count <= 1000


@embedded_only
def test_the_tokenizer_can_be_replaced(open_engine):
    engine = open_engine(count_tokens=len)
    chat = engine.create_conversation("sam").id
    said(engine, chat, "My greyhound is called Biscuit.")
    context = engine.get_context(chat, query="greyhound")
    assert context.token_count == len(context.text) > 0


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"role": "system"}, "role"),
        ({"content": "  "}, "content"),
        ({"content": 7}, "content"),
        ({"content": "a\0b"}, "NUL"),
        ({"content": "\ud800"}, "content"),
        ({"content": "x" * 200_001}, "200,000"),
        ({"emotions": [{"label": "joy", "intensity": 1.5}]}, "intensity"),
        ({"emotions": [{"label": "joy", "intensity": float("nan")}]}, "intensity"),
        ({"created_at": datetime.min}, "created_at"),
    ],
)
def test_a_bad_message_is_refused_by_name(engine, chat, fields, named):
    with pytest.raises(InvalidInput, match=named):
        engine.add_message(chat, **{"role": "user", "content": "Hello"} | fields)
    assert engine.get_messages(chat) == []


@pytest.mark.parametrize(
    "metadata",
    [
        {"when": datetime.now()},
        {"size": float("inf")},
        {"big": "x" * 17_000},
        json.loads('{"a":' * 40 + "1" + "}" * 40),
    ],
)
def test_bad_metadata_is_refused(engine, metadata):
    with pytest.raises(InvalidInput, match="metadata"):
        engine.create_conversation("sam", metadata=metadata)


@pytest.mark.parametrize("unknown", ["ses_unknown", "", "a\0b", None, 7])
def test_an_unknown_conversation_is_a_fondly_error(engine, unknown):
    for call in (
        engine.get_messages,
        engine.delete_conversation,
        lambda id: engine.get_context(id, query="a"),
    ):
        with pytest.raises(FondlyError):
            call(unknown)


def test_updating_a_person_changes_only_what_is_given(engine):
    engine.update_user("sam", name="Sam", timezone="Asia/Tokyo")
    person = engine.update_user("sam", metadata={"plan": "free"})
    assert (person.name, person.timezone, person.metadata) == ("Sam", "Asia/Tokyo", {"plan": "free"})
    with pytest.raises(InvalidInput, match="IANA"):
        engine.update_user("sam", timezone="../etc/passwd")


def test_long_lists_come_whole(engine, chat):
    stored = said(engine, chat, *(f"n{n}" for n in range(230)))
    assert engine.get_messages(chat) == stored
    assert engine.get_messages(chat, limit=210) == stored[20:]
    assert engine.get_messages(chat, after=stored[4].created_at, limit=205) == stored[5:210]


def test_any_customer_id_names_one_person(engine):
    ids = [
        "team/sam",
        "team%2Fsam",
        "..",
        ".",
        "../agents",
        "100%",
        "a b+c?d#e",
        "*",
        "sam/facts",
        "Zoë 花",
        "a\nb",
    ]
    for number, id in enumerate(ids):
        assert engine.update_user(id, name=str(number)).external_id == id
        engine.add_fact(id, f"Has {number} cats.")
    for number, id in enumerate(ids):
        assert [fact.text for fact in engine.list_facts(id)] == [f"Has {number} cats."]
        assert engine.export_user(id)["end_user"]["name"] == str(number)
        assert engine.list_conversations(id) == []
    for id in ("", "x" * 129):
        with pytest.raises(InvalidInput):
            engine.add_fact(id, "Has cats.")
        with pytest.raises(NotFound):
            engine.list_facts(id)
    with pytest.raises(NotFound):
        engine.update_user("eu_nobody", name="Nobody")


def test_facts_are_stated_corrected_and_forgotten(engine):
    cello, tea = engine.add_fact("sam", "Plays the cello."), engine.add_fact("sam", "Likes tea.")
    assert engine.add_fact("sam", "plays the cello") == cello
    with pytest.raises(Conflict):
        engine.correct_fact(tea.id, "Plays the cello.")
    with pytest.raises(InvalidInput) as refusal:
        engine.add_fact("sam", "Likes jam.", agent_id="agt_unknown")
    assert refusal.value.details[0]["field"] == "agent_id"
    coffee = engine.correct_fact(tea.id, "Likes coffee.")
    engine.forget_fact(cello.id)
    assert engine.list_facts("sam") == [coffee]
    assert engine.forget_user("sam") == 1
    engine.delete_user("sam")
    with pytest.raises(NotFound):
        engine.get_user("sam")


def test_a_conversation_is_read_and_compacted(engine, model, chat):
    with pytest.raises(NothingToCompact):
        engine.compact(chat)
    said(engine, chat, "I play the cello in an orchestra every week.")
    model.add(reading("Plays the cello."), reading(summary="A cellist."))
    assert engine.read_facts(chat).facts_stored == 1
    assert engine.compact(chat, extract_facts=False).summary == "A cellist."


def test_messages_and_conversations_are_deleted_by_their_own_ids(engine, chat):
    kept, gone = said(engine, chat, "a", "b")
    engine.delete_message(gone.id)
    with pytest.raises(NotFound):
        engine.delete_conversation(f"{chat}/messages/{kept.id}")
    assert engine.get_messages(chat) == [kept]
    engine.delete_conversation(chat)
    with pytest.raises(NotFound):
        engine.get_conversation(chat)


def test_an_agent_is_made_edited_and_deleted(engine):
    made = engine.create_agent(name="Ada", first_message="Hello", relation_enabled=True)
    edited = engine.update_agent(made.id, first_message=None)
    assert (edited.name, edited.first_message, edited.relation_enabled) == ("Ada", None, True)
    assert engine.list_agents() == [engine.get_agent(made.id)] == [edited]
    engine.delete_agent(made.id)
    assert engine.list_agents() == []


def test_only_calls_that_need_a_chat_model_ask_for_one(open_engine):
    engine = open_engine(model="none")
    chat = engine.create_conversation("sam").id
    said(engine, chat, "I play the cello.")
    with pytest.raises(ModelNotConfigured, match="FONDLY_MODEL"):
        engine.read_facts(chat)


@embedded_only
def test_memory_does_not_wait_for_a_slow_chat_model(engine, model, chat):
    session = engine.open_session(engine.create_agent(name="Ada").id, "sam").id
    model.add([gate := Gate(), "Done."])
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(engine.reply, session, "Think hard.")
        gate.wait_until_reached()
        said(engine, chat, "I play the cello.")
        assert "cello" in engine.get_context(chat, query="cello").text
        gate.open()
        assert reply.result().content == "Done."


WRITER = """
import sys
from concurrent.futures import ThreadPoolExecutor
from fondly import Engine

with Engine(sys.argv[1]) as engine, ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda n: engine.add_message(sys.argv[2], role="user", content=f"note {n}"), range(40)))
"""


@pytest.mark.slow
def test_threads_and_processes_share_one_store(engine, chat, database_url):
    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(run_script, WRITER, database_url, chat) for _ in range(2)]
        eventually(lambda: engine.get_messages(chat) or any(writer.done() for writer in writers))
        list(
            pool.map(
                lambda n: (said(engine, chat, f"note {n}"), engine.get_context(chat, query="note")), range(40)
            )
        )
    assert [writer.exception() for writer in writers] == [None, None]
    assert sorted(message.seq for message in engine.get_messages(chat)) == list(range(1, 121))


def test_a_closed_engine_says_so(engine, chat):
    engine.close()
    engine.close()
    with pytest.raises(FondlyError, match="closed"):
        engine.get_messages(chat)


@pytest.mark.anyio
@embedded_only
async def test_the_blocking_engine_works_inside_a_running_loop(engine):
    session = engine.open_session(engine.create_agent(name="Ada").id, "sam")
    assert engine.reply(session.id, "Hello").content == "I see."


@pytest.mark.anyio
async def test_the_async_engine_talks_and_recalls(database_url, model):
    async with AsyncEngine(database_url, model=model) as engine:
        agent = await engine.create_agent(name="Ada")
        sessions = await asyncio.gather(*(engine.open_session(agent.id, name) for name in ("sam", "kim")))
        events = [event async for event in engine.stream_reply(sessions[0].id, "I play the cello.")]
        assert events[-1].message.content == (await engine.reply(sessions[1].id, "Hello")).content == "I see."
        assert "cello" in (await engine.get_context(sessions[0].id, query="cello")).text


def test_the_async_engine_has_every_method():
    def methods(kind):
        return {
            name: list(inspect.signature(each).parameters)
            for name, each in inspect.getmembers(kind, inspect.isfunction)
            if name[0] != "_"
        }

    assert methods(Engine).items() <= methods(AsyncEngine).items()


def test_importing_loads_no_web_framework_or_model_stack_and_writes_nothing(tmp_path):
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import fondly, sys; print(*sys.modules)"],
        env={"HOME": str(tmp_path)},
        cwd=tmp_path,
        text=True,
    )
    assert not {"fastapi", "starlette", "uvicorn", "openai", "anthropic", "xllamacpp", "gguf"} & set(
        loaded.split()
    )
    assert list(tmp_path.iterdir()) == []
