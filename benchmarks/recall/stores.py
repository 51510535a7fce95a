"""Loads histories into stores through the public library, and keeps them for the next run."""

import json

from fondly import Engine


def load_history(engine, user_id, sittings):
    """Returns the key that the data set gives each stored message."""
    keys = {}
    for sitting in sittings:
        conversation = engine.create_conversation(user_id)
        stored = engine.add_messages(conversation.id, [line.fields() for line in sitting])
        keys.update({message.id: line.key for message, line in zip(stored, sitting, strict=True)})
    return keys


def kept_store(work, name, build):
    """The store's path, and what `build(engine)` returned when it was made."""
    work.mkdir(parents=True, exist_ok=True)
    path, record = work / f"{name}.db", work / f"{name}.json"
    if not record.exists():
        for leftover in work.glob(f"{name}.db*"):
            leftover.unlink()
        with Engine(path) as engine:
            record.write_text(json.dumps(build(engine)))
    return path, json.loads(record.read_text())


def history_store(work, history):
    """A store of one history, with an empty conversation to ask from."""

    def build(engine):
        keys = load_history(engine, "person", history.sittings)
        return {"keys": keys, "asking": engine.create_conversation("person").id}

    return kept_store(work, history.key, build)
