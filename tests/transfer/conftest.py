import pytest
from typer.testing import CliRunner

from fondly.cli.main import app


@pytest.fixture
def fondly(database_url):
    """Runs a command on the test's store, or on `store`. A refusal is raised."""

    def run(*arguments, store=database_url, **variables):
        environment = {"FONDLY_DATABASE_URL": store, "FONDLY_MODEL": "none"} | variables
        result = CliRunner().invoke(app, list(map(str, arguments)), env=environment, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run


@pytest.fixture
def load(fondly, tmp_path):
    """Imports a text, or bytes, for sam."""

    def load(content, *options, name="history.csv", **variables):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return fondly("import", tmp_path / name, "--user", "sam", *options, **variables)

    return load


@pytest.fixture
def recalled(engine):
    """All that a new conversation of sam's recalls for a query."""
    return lambda query: engine.get_context(engine.create_conversation("sam").id, query=query).text


@pytest.fixture
def stored(engine):
    """One field of each message, conversation by conversation."""
    return lambda field="content", user="sam": [
        [message[field] for message in conversation["messages"]]
        for conversation in engine.export_user(user)["conversations"]
    ]
