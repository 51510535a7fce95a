"""What is particular to the client. What it shares with the engine is tested in tests/test_engine.py."""

import asyncio
import inspect
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fondly import (
    AsyncClient,
    Client,
    Engine,
    Forbidden,
    InvalidInput,
    NotFound,
    RateLimited,
    ServerUnreachable,
    TooLarge,
    Unauthorized,
)
from tests.support.server import API_KEY


@pytest.fixture
def client(server):
    with Client(server.url, API_KEY) as client:
        yield client


def signatures(kind):
    methods = inspect.getmembers(kind, inspect.isfunction)
    return {name: inspect.signature(method) for name, method in methods if name[0] != "_"}


def test_its_methods_have_the_engines_signatures():
    assert signatures(Client).items() <= signatures(Engine).items()
    assert signatures(Client).items() <= signatures(AsyncClient).items()


def test_the_address_and_key_default_to_the_environment(server, monkeypatch):
    monkeypatch.setenv("FONDLY_URL", f"{server.url}/v1/")
    monkeypatch.setenv("FONDLY_API_KEY", API_KEY)
    with Client() as client:
        assert client.update_user("sam").external_id == "sam"


@pytest.mark.parametrize(
    ("url", "key", "named"),
    [
        ("localhost:8420", "key", "url"),
        ("http://a:b:c", "key", "url"),
        ("http://127.0.0.1:8420", None, "FONDLY_API_KEY"),
        ("http://127.0.0.1:8420", "a\nb", "api_key"),
    ],
)
def test_a_bad_address_or_key_is_refused_at_once(url, key, named):
    with pytest.raises(InvalidInput, match=named):
        Client(url, key)


def test_refusals_of_the_key_have_their_own_classes(start_server):
    server = start_server(api_rate_limit="2/day")
    for key, kind in (("wrong", Unauthorized), (server.customer.person().token, Forbidden)):
        with Client(server.url, key) as client, pytest.raises(kind):
            client.get_user("sam")
    with Client(server.url, API_KEY) as client, pytest.raises(RateLimited) as refusal:
        for _ in range(3):
            client.get_user("sam")
    assert refusal.value.retryable and refusal.value.retry_after_seconds > 1


@pytest.mark.each_database
def test_every_list_is_paged_through(client, monkeypatch):
    monkeypatch.setattr(AsyncClient, "_page_size", 2)
    facts = [client.add_fact("sam", f"Owns {number} boats.") for number in range(5)]
    chats = [client.create_conversation("sam") for _ in range(5)]
    assert (client.list_facts("sam"), client.list_conversations("sam")) == (facts, chats[::-1])


def test_a_batch_over_the_body_limit_stores_nothing_and_says_what_to_do(client):
    chat = client.create_conversation("sam").id
    with pytest.raises(TooLarge, match=r"nothing was stored. Send less"):
        client.add_messages(chat, [{"role": "user", "content": "x" * 190_000}] * 60)
    assert client.get_messages(chat) == []


def test_a_server_that_is_down_is_a_fondly_error():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening.getsockname()[1]}"
        with Client(url, API_KEY) as client, pytest.raises(ServerUnreachable, match=url) as failure:
            client.get_user("sam")
    assert failure.value.retryable and API_KEY not in str(failure.value)


def test_a_proxys_error_page_is_a_fondly_error():
    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(502)

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.handle_request).start()
        with (
            Client(f"http://127.0.0.1:{proxy.server_port}", API_KEY) as client,
            pytest.raises(ServerUnreachable, match="502"),
        ):
            client.get_user("sam")


@pytest.mark.anyio
async def test_the_async_client_stores_and_recalls(server):
    async with AsyncClient(server.url, API_KEY) as client:
        chat = (await client.create_conversation("sam")).id
        texts = ["I play the cello.", "The fence needs paint."]
        await asyncio.gather(*(client.add_message(chat, role="user", content=text) for text in texts))
        assert "cello" in (await client.get_context(chat, query="cello")).text
        with pytest.raises(NotFound):
            await client.list_facts("nobody")
