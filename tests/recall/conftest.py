from datetime import timedelta

import pytest

from benchmarks.recall.cases import tell, tell_everyday
from fondly import Engine


class Person:
    def __init__(self, engine, clock, user_id="sam"):
        self.engine, self.clock, self.id = engine, clock, user_id

    def says(self, *lines, days_ago=0):
        """The person and the assistant take turns."""
        return tell(self.engine, self.id, lines, self.clock() - timedelta(days=days_ago))

    def asks(self, query, conversation=None, **options):
        conversation = conversation or self.engine.create_conversation(self.id).id
        return self.engine.get_context(conversation, query=query, **options)

    def recalls(self, query, conversation=None, **options):
        return [memory.content for memory in self.asks(query, conversation, **options).memories]


@pytest.fixture
def library(tmp_path, sqlite_template, clock):
    """On SQLite alone, for ranking, which doesn't depend on the database."""
    (tmp_path / "recall.db").write_bytes(sqlite_template.read_bytes())
    with Engine(tmp_path / "recall.db", clock=clock) as engine:
        yield engine


@pytest.fixture
def newcomer(library, clock):
    return Person(library, clock)


@pytest.fixture
def regular(newcomer):
    """Someone who told of their life long ago."""
    tell_everyday(newcomer.engine, newcomer.id, at=newcomer.clock() - timedelta(days=400))
    return newcomer


@pytest.fixture
def person(engine, clock):
    """Makes people, on each database."""
    return lambda user_id="sam", on=engine: Person(on, clock, user_id)
