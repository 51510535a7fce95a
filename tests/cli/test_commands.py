"""The `fondly` command, run as a user runs it."""

import os
import re
import socket
import subprocess

import httpx2
import pytest

from fondly import Engine
from fondly.identity.tables import api_keys
from tests.support.commands import COMMAND, fondly, fondly_process, serving
from tests.support.server import PATIENCE_SECONDS, Customer


@pytest.fixture
def provider(provider, monkeypatch):
    for name, value in provider.environment.items():
        monkeypatch.setenv(name, value)
    return provider


def test_a_person_is_remembered_across_a_restart_of_the_server(provider):
    with serving(env=os.environ | {"FORCE_COLOR": "1"}, fresh=True) as first:
        assert "keys create" in first.welcome and "fondly login" in first.welcome
        assert "#code=" not in first.welcome + first.log
        with Engine() as engine, engine.core.resources.database.read() as connection:
            assert connection.execute(api_keys.select()).all() == []
        token = fondly("keys", "create").stdout.strip()
        customer = Customer(first, token)
        [demo] = customer.get("/v1/agents")["data"]
        sam = customer.person()
        sam.say(sam.session(demo["id"]), "My greyhound is called Biscuit.")
    with serving() as second:
        assert "fondly chat" in second.welcome and token not in second.welcome
        sam = Customer(second, token).person()
        sam.say(sam.session(demo["id"]), "What is my dog called?")
    assert "Biscuit" in provider.requests[-1].body["messages"][-1]["content"]
    assert not re.search(f"Biscuit|{token}|{sam.token}", first.log + second.log)


def test_a_terminal_is_shown_the_first_key_and_a_link_that_signs_in(provider):
    screen, terminal = os.openpty()
    with subprocess.Popen([*COMMAND, "serve", "--port", "0"], stdout=terminal) as process:
        os.close(terminal)
        try:
            welcome = ""
            while "fondly chat" not in welcome:
                welcome += os.read(screen, 4096).decode()
            url, code = re.search(r"(http://[\d.:]+)/#code=([\w-]+)", welcome).groups()
            token = re.search(r"API key +(\S+)", welcome)[1]
            with httpx2.Client(base_url=url, timeout=PATIENCE_SECONDS) as http:
                assert http.post("/v1/login", json={"code": code}).status_code == 201
                assert http.get("/v1/agents", headers={"Authorization": f"Bearer {token}"}).status_code == 200
        finally:
            process.terminate()
    os.close(screen)


def test_a_port_in_use_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = fondly_process("serve", "--port", str(taken.getsockname()[1]), status=1)
    assert "--port" in refused.stderr and len(refused.stderr.splitlines()) == 1


def test_keys_are_created_listed_and_revoked_for_any_organisation():
    token = fondly("keys", "create", "--org", "acme [red]", "--name", "backend").stdout.strip()
    listed = fondly("keys", "list").stdout
    assert "acme [red]" in listed and "active" in listed and token not in listed
    with Engine() as engine:
        key_id = engine.core.keys.authenticate(token).key_id
    fondly("keys", "revoke", key_id)
    assert re.search(f"{key_id}.*revoked", fondly("keys", "list", "--org", "acme [red]").stdout)


def test_chat_streams_a_conversation_and_continues_it(provider):
    first = fondly_process("chat", "--user", "sam", input="My greyhound is called [b]Biscuit.\n").stdout
    assert "Juniper: Hi, I'm Juniper." in first and "Juniper: Hello there." in first
    second = fondly_process("chat", "--user", "sam", input="/new\nWhat is my dog called?\n/quit\n").stdout
    assert "You: My greyhound is called [b]Biscuit." in second
    assert "Biscuit" in provider.requests[-1].body["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("model", "advice"),
    [("openai:gpt-4o", "OPENAI_API_KEY"), ("local:missing.gguf", "missing.gguf"), ("none", "FONDLY_MODEL")],
)
def test_a_model_that_cannot_be_used_gets_one_line(monkeypatch, model, advice):
    monkeypatch.setenv("FONDLY_MODEL", model)
    [line] = fondly_process("chat", input="Hello\n", status=1).stderr.splitlines()
    assert advice in line


@pytest.mark.slow
def test_a_real_turn_on_the_smallest_embedded_model(monkeypatch):
    monkeypatch.setenv("FONDLY_MODEL_THREADS", "1")  # More would spin while other tests hold the cores.
    with Engine(model="local:HuggingFaceTB/SmolLM2-135M-Instruct") as engine:
        agent = engine.create_agent(name="Ada", instructions="Answer in one sentence.", emotion_enabled=True)
        events = list(engine.stream_reply(engine.open_session(agent.id, "sam").id, "Hello, how are you?"))
    reply = events[-1].message
    assert reply.content == "".join(event.text for event in events if event.type == "text.delta") != ""
    assert reply.mood and events[-1].usage.output_tokens > 0
