"""A WSGI app, and functions for workers, on an engine that was used before the fork."""

import json
import os

from fondly import Engine
from fondly.testing import ScriptedModel

engine = Engine(os.environ["STORE"], model=ScriptedModel(default="I see."))
agent = engine.create_agent(name="Ada").id
sessions = {name: engine.open_session(agent, name).id for name in ("noor", "felix")}
for name, session in sessions.items():
    engine.reply(session, f"I am {name}.")


def visit(name):
    """Writes, takes a turn and recalls. Returns what the person's conversation then holds."""
    engine.add_message(sessions[name], role="user", content=f"A note of {name}.")
    engine.reply(engine.open_session(agent, name, resume=False).id, "Hello.")
    recalled = engine.get_context(sessions[name], query="note").text
    return [recalled, *(each.content for each in engine.get_messages(sessions[name]) if each.role == "user")]


def app(environ, start_response):
    body = json.dumps(visit(environ["PATH_INFO"].strip("/"))).encode()
    start_response("200 OK", [("Content-Type", "application/json")])
    return [body]
