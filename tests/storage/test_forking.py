"""An engine that was opened before a fork. The forks happen in a process of their own, never in pytest's."""

import json
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.support.forks import run_script
from tests.support.servers import free_port

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="This platform doesn't fork.")

VISITS = ["noor", "felix"] * 6


def assert_kept_apart(engine, answers):
    for name, answer in zip(VISITS, answers, strict=True):
        assert all(name in text for text in answer)
        assert ({"noor", "felix"} - {name}).pop() not in str(answer)
    for name in ("noor", "felix"):
        said = [
            each.content for talk in engine.list_conversations(name) for each in engine.get_messages(talk.id)
        ]
        assert (said.count(f"A note of {name}."), said.count("I see.")) == (6, 7)


def run(script, **environment):
    return json.loads(run_script(textwrap.dedent(script), env=os.environ | environment).stdout)


def test_gunicorn_workers_use_a_preloaded_engine(engine, database_url):
    port = free_port()
    options = [
        "--preload",
        "--workers",
        "2",
        "--threads",
        "2",
        "--timeout",
        "120",
        "--bind",
        f"127.0.0.1:{port}",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "gunicorn", *options, "tests.support.forked_app:app"],
        env=os.environ | {"STORE": database_url},
        stderr=subprocess.PIPE,
        text=True,
    ) as gunicorn:
        try:
            assert any("Listening" in line for line in gunicorn.stderr)
            with (
                httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as http,
                ThreadPoolExecutor(4) as pool,
            ):
                answers = list(pool.map(lambda name: http.get(f"/{name}").json(), VISITS))
        finally:
            gunicorn.terminate()
    assert_kept_apart(engine, answers)


def test_a_pool_of_processes_goes_on_after_the_busy_parent_closes(engine, database_url):
    script = f"""
        import json, multiprocessing, threading
        from tests.support.forked_app import engine, visit

        chat, forked = engine.create_conversation("parent").id, threading.Event()

        def keep_busy():
            while not forked.is_set():
                engine.add_message(chat, role="user", content="Still here.")
                engine.get_context(chat, query="here")

        (busy := threading.Thread(target=keep_busy)).start()
        with multiprocessing.get_context("fork").Pool(3) as pool:
            forked.set()
            busy.join()
            first = pool.map(visit, {VISITS[:6]})
            engine.close()
            print(json.dumps(first + pool.map(visit, {VISITS[6:]})))
    """
    assert_kept_apart(engine, run(script, STORE=database_url))


def test_a_worker_with_its_own_engine_loses_nothing_when_the_parent_closes(engine, database_url):
    script = """
        import json, os
        from fondly import Engine

        parent = Engine(os.environ["STORE"])
        chat = parent.create_conversation("sam").id
        (opened, tell_opened), (closed, tell_closed) = os.pipe(), os.pipe()
        if not os.fork():
            own = Engine(os.environ["STORE"])
            own.get_messages(chat)
            os.write(tell_opened, b".")
            os.read(closed, 1)
            for note in "abc":
                own.add_message(chat, role="user", content=note)
            os._exit(0)
        os.read(opened, 1)
        parent.close()
        os.write(tell_closed, b".")
        os.wait()
        print(json.dumps(chat))
    """
    assert [each.content for each in engine.get_messages(run(script, STORE=database_url))] == ["a", "b", "c"]


def test_a_clients_workers_get_their_own_answers(server, customer):
    script = """
        import json, multiprocessing, os
        from fondly import Client

        client = Client(os.environ["URL"], api_key=os.environ["KEY"])
        for name in ("noor", "felix"):
            client.add_fact(name, f"Is called {name}.")

        def read(name):
            return client.list_facts(name)[0].text

        with multiprocessing.get_context("fork").Pool(4) as pool:
            print(json.dumps(pool.map(read, ["noor", "felix"] * 20, chunksize=1)))
    """
    assert run(script, URL=server.url, KEY=customer.token) == ["Is called noor.", "Is called felix."] * 20
