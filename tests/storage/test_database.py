from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from fondly.errors import InvalidInput, StorageUnavailable, StoreTooNew
from fondly.storage.database import Database
from fondly.storage.info import read_info, write_info
from fondly.storage.schema import all_tables


@pytest.fixture
def database(database_url):
    opened = Database(database_url)
    yield opened
    opened.close()


def test_migrations_build_the_declared_tables(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), all_tables()) == []


def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError), database.write() as connection:
        write_info(connection, "colour", "red")
        raise ZeroDivisionError
    with database.read() as connection:
        assert read_info(connection, "colour") is None


def test_a_write_is_hidden_until_it_commits(database):
    with database.write() as writer, database.read() as reader:
        write_info(writer, "colour", "red")
        assert read_info(reader, "colour") is None
    with database.read() as reader:
        assert read_info(reader, "colour") == "red"


def test_a_snapshot_keeps_its_moment(database):
    with database.snapshot() as reader:
        assert read_info(reader, "colour") is None
        with database.write() as writer:
            write_info(writer, "colour", "red")
        assert read_info(reader, "colour") is None


def test_a_store_from_a_newer_release_is_refused(database, database_url):
    with database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreTooNew, match=r"newer release.*9999.*Upgrade"):
        Database(database_url)


def test_a_running_process_stops_writing_once_another_upgrades_the_format(engine, database):
    chat = engine.create_conversation("sam")
    with database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreTooNew, match="9999"):
        engine.add_message(chat.id, role="user", content="Hello.")
    assert engine.get_messages(chat.id) == []


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_cannot_hold_every_language_is_refused_by_name(postgres, encoding):
    name = encoding.lower()
    postgres.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
    with pytest.raises(StorageUnavailable, match=f"{encoding}.*needs UTF8"):
        Database(postgres.url(name))


def test_simultaneous_first_opens_migrate_once(new_database):
    url = new_database(migrated=False)
    with ThreadPoolExecutor(4) as pool:
        opened = list(pool.map(Database, [url] * 4))
    with opened[0].read() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM alembic_version")) == 1
    for each in opened:
        each.close()


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("shopping list\n" * 100)
    with pytest.raises(StorageUnavailable, match=r"notes\.txt.*not a database"):
        Database(path)
    assert path.read_text() == "shopping list\n" * 100


@pytest.mark.parametrize("location", [":memory:", "mysql://host/name", "postgresql://host:port/name"])
def test_an_unusable_location_is_explained(location):
    with pytest.raises(InvalidInput):
        Database(location)
