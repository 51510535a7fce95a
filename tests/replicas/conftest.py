"""Two real servers on one PostgreSQL and one Redis, started once for all of these tests."""

import copy
import threading
import uuid
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support.commands import ServerProcess, environment, fondly
from tests.support.provider import MockProvider, usual_reply
from tests.support.server import PATIENCE_SECONDS, Customer
from tests.support.servers import Redis


class Cluster:
    lease_seconds = 5
    rate_limit = 40

    def __init__(self, stack, postgres, folders):
        self._stack, self._folders = stack, folders
        redis = Redis()
        stack.callback(redis.remove)
        self.provider = stack.enter_context(MockProvider(default=self._answer))
        self._scripts = {}
        self.database_url = postgres.url(postgres.create_database())
        self.variables = environment(
            self.provider.environment,
            {
                "FONDLY_DATABASE_URL": self.database_url,
                "FONDLY_REDIS_URL": redis.url,
                "FONDLY_RATE_LIMIT": f"{self.rate_limit}/hour",
                "FONDLY_LIMITS__AGENTS__TURNS__LEASE_SECONDS": self.lease_seconds,
                "FONDLY_LIMITS__AGENTS__MEMORY__FACTS__READ_AFTER_QUIET_SECONDS": 0,
            },
        )
        # Both start at once, on a database with no tables.
        self.servers = [self.start(), self.start()]
        for server in self.servers:
            server.wait_until_up()
        self.welcomes = "".join(server.welcome for server in self.servers)
        token = fondly("keys", "create", env=self.variables).stdout.strip()
        self.customer = Customer(self.servers[0], token)

    def start(self):
        folder = self._folders.mktemp("replica")
        server = ServerProcess(folder, env=self.variables | {"FONDLY_DATA_DIR": str(folder)})
        self._stack.callback(server.stop)
        return server

    def on_each(self, caller):
        """The same key, used at each server."""
        twins = [copy.copy(caller) for _ in self.servers]
        for twin, server in zip(twins, self.servers, strict=True):
            twin.server = server
        return twins

    def script(self, words, reply, held=False):
        """Answers the model requests that hold these words, and if `held` only once `release` is set."""
        script = self._scripts[words] = SimpleNamespace(reply=reply, requests=[], release=threading.Event())
        self._stack.callback(script.release.set)
        if not held:
            script.release.set()
        return script

    def _answer(self, request):
        for words, script in list(self._scripts.items()):
            if words in str(request.body):
                script.requests.append(request)
                script.release.wait(PATIENCE_SECONDS)
                return script.reply
        return usual_reply(request)

    def last_prompt(self):
        return str(next(each.body for each in reversed(self.provider.requests) if not each.schema))


@pytest.fixture(scope="module")
def cluster(postgres, tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(stack, postgres, tmp_path_factory)


@pytest.fixture
def customer(cluster):
    return cluster.on_each(cluster.customer)[0]


@pytest.fixture
def agent(customer):
    return customer.agent(extract_facts=False)


@pytest.fixture
def sam(customer):
    return customer.person(uuid.uuid4().hex)
