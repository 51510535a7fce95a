"""Records what this release stores and serves, for later releases to be held to.

Run `python -m tests.releases.record` once for each release. Never record over an earlier one.
"""

import gzip
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import fondly
from fondly._base.access import DEFAULT_ORGANIZATION, Access
from fondly.identity.keys import NewEphemeralKey
from fondly.models.chat import ToolRequest
from fondly.server.app import create_app
from fondly.storage.scrub import scrub
from fondly.testing import ScriptedModel, SettableClock
from tests.support.readings import reading

RECORDED_AT = datetime(2025, 3, 14, 12, tzinfo=UTC)


def fill(engine, model):
    """Something of every kind. Returns the tokens of the keys, which open nothing but this store."""
    engine.update_user("sam", name="Sam", timezone="Europe/Lisbon", metadata={"plan": "free"})
    chat = engine.create_conversation("sam").id
    said = [
        "I live in Leeds.",
        "I play the cello.",
        "I keep bees on the roof.",
        "My greyhound is called Biscuit.",
    ]
    engine.add_messages(chat, [{"role": "user", "content": text} for text in said])
    model.add(reading("Lives in Leeds.", "Plays the cello.", "Keeps bees."))
    engine.read_facts(chat)
    engine.forget_fact(engine.list_facts("sam")[-1].id)
    engine.add_message(
        chat, role="user", content="I moved to Porto.", emotions=[{"label": "joy", "intensity": 0.9}]
    )
    model.add(reading(("Lives in Porto.", "Lives in Leeds."), summary="Sam moved to Porto."))
    engine.compact(chat)

    agent = engine.create_agent(
        name="Ada",
        facts_scope="agent",
        relation_enabled=True,
        emotion_enabled=True,
        tools=[{"name": "clock"}],
    ).id
    engine.add_fact("sam", "Is afraid of moths.", agent_id=agent)
    engine.add_knowledge(agent, title="Hours", text="The shop opens at nine on weekdays.")
    moved = ToolRequest("call_2", "record_relation_change", '{"warmth": 0.3, "note": "Polite."}')
    model.add([ToolRequest("call_1", "clock", "{}"), moved], "[mood: glad 0.6] At nine, so it is open.")
    engine.reply(
        engine.open_session(agent, "sam").id,
        "When does the shop open?",
        id="m1",
        tools={"clock": lambda: "noon"},
    )

    keys = engine.core.keys
    ephemeral = keys.mint(Access(), NewEphemeralKey(end_user_id="sam", credit_tokens=500))
    return {"api": keys.create_api_key(DEFAULT_ORGANIZATION)[1], "ephemeral": ephemeral.token}


def main():
    release = Path(__file__).with_name(fondly.__version__)
    release.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        store, model = Path(folder, "fondly.db"), ScriptedModel()
        with fondly.Engine(store, model=model, clock=SettableClock(RECORDED_AT)) as engine:
            documents = {
                "keys": fill(engine, model),
                "export": engine.export_user("sam"),
                "openapi": create_app(engine.core).openapi(),
            }
            scrub(engine.core.resources.database)
        (release / "store.db.gz").write_bytes(gzip.compress(store.read_bytes(), mtime=0))
    for name, document in documents.items():
        (release / f"{name}.json").write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    main()
