"""Kills a busy server over and over, then checks what it had acknowledged."""

import io
import itertools
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, redirect_stderr, suppress
from dataclasses import dataclass, field
from types import SimpleNamespace

import httpx2
import sqlalchemy as sa
from websockets.exceptions import WebSocketException

from benchmarks.faults.clients import Compacter, SocketTalker, Talker, Writer
from benchmarks.faults.forking import Forker
from benchmarks.load.rig import environment_for
from fondly.conversations.tables import messages
from fondly.recall.tables import memories
from fondly.storage.database import Database
from tests.support.provider import MockProvider, usual_reply
from tests.support.server import API_KEY, PATIENCE_SECONDS, Customer, eventually

_SHORT_LEASE = {"FONDLY_LIMITS__AGENTS__TURNS__LEASE_SECONDS": "0.4"}
_CLIENTS = (Writer, Compacter, Talker, SocketTalker)


@dataclass
class Outcome:
    cut_off: Counter = field(default_factory=Counter)
    """The operations that were under way at a kill, by kind."""
    acknowledged: int = 0
    problems: Counter = field(default_factory=Counter)
    log: str = ""


def kill_repeatedly(url, kills, seed=0):
    chance, outcome, replies = random.Random(seed), Outcome(), itertools.count()
    server = SimpleNamespace()

    def reply(request):
        return usual_reply(request) if request.schema else f"That is good to hear. ({next(replies)})"

    @contextmanager
    def started():
        with forker.server() as server.url:
            server.http.base_url = server.url
            yield

    with (
        # The mock prints a traceback for each request that a kill cuts short.
        redirect_stderr(io.StringIO()),
        MockProvider(default=reply) as provider,
        tempfile.TemporaryFile("w+") as log,
        closing(Forker(environment_for(url, **provider.environment, **_SHORT_LEASE), log)) as forker,
        httpx2.Client(timeout=PATIENCE_SECONDS, verify=False) as server.http,
        ThreadPoolExecutor(len(_CLIENTS)) as threads,
    ):
        customer = Customer(server, API_KEY)
        with started():
            # The threshold is low, so that turns set off compactions of their own.
            agent = customer.agent(compaction_threshold_tokens=300)
            clients = [kind(customer, agent, kind.__name__) for kind in _CLIENTS]
        for _ in range(kills):
            with started():
                working = _keep_busy(threads, clients)
                time.sleep(chance.uniform(0, 0.1))
                outcome.cut_off.update(client.doing for client in clients)
            for each in working:
                each.result()
        with started():
            for client in clients:
                client.step()
                [conversation] = customer.get(f"/v1/end-users/{client.name}/export")["conversations"]
                outcome.problems += client.problems(conversation)
                outcome.acknowledged += len(client.acknowledged)
        log.seek(0)
        outcome.log = log.read()
    outcome.problems += _damage(url)
    return outcome


def _keep_busy(threads, clients):
    """Returns once every client has got something done on this server."""

    def work(client):
        with suppress(httpx2.TransportError, WebSocketException, ConnectionError):
            while True:
                client.step()
                client.steps += 1

    for client in clients:
        client.steps = 0
    working = [threads.submit(work, client) for client in clients]
    eventually(lambda: all(client.steps for client in clients) or any(each.done() for each in working))
    for each in working:
        assert not each.done(), f"A client was cut off before the kill: {each.exception()!r}"
    return working


def _damage(url):
    """Every message here is one passage, so it has exactly one memory."""
    own_memories = sa.select(sa.func.count()).where(memories.c.message_id == messages.c.id).scalar_subquery()
    with closing(Database(url)) as database, database.read() as connection:
        torn = connection.scalar(sa.select(sa.func.count()).select_from(messages).where(own_memories != 1))
        if database.path:
            torn += connection.exec_driver_sql("PRAGMA integrity_check").scalar() != "ok"
    return Counter(torn=torn)
