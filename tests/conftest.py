import os
import shutil
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import pytest
from hypothesis import settings

from fondly import Client, Engine
from fondly.storage.database import Database
from fondly.testing import ScriptedModel, SettableClock
from tests.support.provider import MockProvider
from tests.support.server import Server
from tests.support.servers import Postgres, postgres_programs
from tests.support.sites import Site
from tests.support.speech import MockSpeech
from tests.support.talk import Talk

pytest_plugins = ["tests.support.selection", "tests.support.reuse"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

PROVIDER_VARIABLES = ("FONDLY_", "OPENAI_", "ANTHROPIC_", "OLLAMA_")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """No test sees the developer's settings, keys or data."""
    for name in list(os.environ):
        if name.startswith(PROVIDER_VARIABLES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("FONDLY_DATA_DIR", str(tmp_path / "data"))


@pytest.fixture(scope="session")
def postgres():
    if not postgres_programs():
        pytest.skip("PostgreSQL is not installed")
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def postgres_template(postgres):
    name = postgres.create_database()
    Database(postgres.url(name)).close()
    return name


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "fondly.db"
    Database(path).close()
    return path


@pytest.fixture
def new_database(request, dialect, tmp_path_factory):
    """Makes an empty store and returns its URL. With `migrated=False` it has no tables yet."""

    def create(migrated=True):
        if dialect == "sqlite":
            path = tmp_path_factory.mktemp("store") / "fondly.db"
            if migrated:
                shutil.copy(request.getfixturevalue("sqlite_template"), path)
            return f"sqlite:///{path}"
        server = request.getfixturevalue("postgres")
        name = server.create_database(
            request.getfixturevalue("postgres_template") if migrated else "template1"
        )
        request.addfinalizer(lambda: server.execute(f"DROP DATABASE {name} WITH (FORCE)"))
        return server.url(name)

    return create


@pytest.fixture
def database_url(new_database):
    return new_database()


@pytest.fixture
def clock():
    return SettableClock(datetime(2025, 3, 14, 12, tzinfo=UTC))


@pytest.fixture
def model():
    return ScriptedModel(default="I see.")


@pytest.fixture
def provider():
    with MockProvider() as mock:
        yield mock


@pytest.fixture
def endpoint():
    with closing(MockSpeech()) as mock:
        yield mock


@pytest.fixture
def site():
    """A web site, for a test to list in the allowed hosts."""
    with Site() as site:
        yield site


@pytest.fixture
def open_engine(database_url, model, clock):
    """Opens another engine on the test's store."""
    with ExitStack() as opened:
        yield lambda **options: opened.enter_context(
            Engine(database_url, **{"model": model, "clock": clock} | options)
        )


@pytest.fixture
def engine(open_engine):
    return open_engine()


@pytest.fixture(params=[Engine, Client])
def door(request, database_url):
    if request.param is Engine:
        yield request.getfixturevalue("engine")
    else:
        server = request.getfixturevalue("server")
        with Client(server.url, server.customer.token) as client:
            yield client


@pytest.fixture
def talk(engine, model):
    return Talk(engine, model)


@pytest.fixture
def start_server(database_url, model, clock):
    """Starts another server on the test's store. Keywords are settings, or `model`, `clock` and `background`."""
    with ExitStack() as started:

        def start(**options):
            server = Server(database_url, **{"model": model, "clock": clock} | options)
            started.callback(server.stop)
            return server

        yield start


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def customer(server):
    return server.customer


@pytest.fixture
def agent(customer):
    return customer.agent()


@pytest.fixture
def sam(customer):
    """An end user's key, which outlasts any move of the clock that a test makes within a month."""
    return customer.person("sam", ttl_seconds=30 * 24 * 3600)


@pytest.fixture
def session(sam, agent):
    return sam.session(agent)
