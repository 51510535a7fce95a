import json
import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from fondly import FondlyError, NotFound
from tests.support.forks import start_python
from tests.support.provider import MockProvider
from tests.support.readings import reading
from tests.support.server import PATIENCE_SECONDS, eventually

HEADER = "role,content,created_at,conversation\n"


def test_a_killed_import_finishes_without_duplicates(engine, stored, load, tmp_path, database_url):
    said = [f"Note {number % 50}" for number in range(400)]
    content = HEADER + "".join(f"user,{text},2024-01-01,{at % 2}\n" for at, text in enumerate(said))
    (tmp_path / "history.csv").write_text(content)

    def has_begun():
        with suppress(NotFound):
            return engine.list_conversations("sam")

    command = ["-m", "fondly", "import", tmp_path / "history.csv", "--user", "sam"]
    first = start_python(command, tmp_path, env=os.environ | {"FONDLY_DATABASE_URL": database_url})
    try:
        eventually(has_begun)
    finally:
        first.kill()
    assert first.wait(PATIENCE_SECONDS) == -signal.SIGKILL, "It ended before it was killed."
    assert "Already imported" in load(content).stdout
    assert stored() == [said[0::2], said[1::2]]


@pytest.mark.parametrize("time", ["", "2024-01-01"])
def test_a_grown_file_adds_only_its_new_rows_even_identical_ones(load, stored, time):
    row = f"user,ok,{time}\n"
    load(HEADER + row * 2)
    assert "Imported 1 message " in load(HEADER + row * 3, name="renamed.csv").stdout
    assert stored() == [["ok"] * 3]


def test_other_files_keep_the_words_they_share(load, stored):
    load("role,content\nuser,Cats\nassistant,ok")
    load("role,content\nuser,Dogs\nassistant,ok")
    load("role,content\nuser,Dogs\nassistant,ok", "--conversation", "again")
    assert stored() == [["Cats", "ok"], ["Dogs", "ok"], ["Dogs", "ok"]]


def test_importing_again_undoes_no_forgetting(load, stored, engine):
    content = HEADER + "user,I play the cello.,2024-01-01,a\nuser,Oops,2024-01-02,a\nuser,Gone,2024-01-03,b\n"
    load(content)
    deleted, kept = engine.list_conversations("sam")
    engine.delete_conversation(deleted.id)
    engine.delete_message(engine.get_messages(kept.id)[1].id)
    engine.forget_user("sam")
    load(content)
    assert stored() == [["I play the cello."]]
    assert engine.get_context(kept.id, query="cello").memories == []


def test_facts_are_read_only_on_request(load, engine, clock):
    content = HEADER + "user,I play the cello.,2023-05-08,a\n"
    load(content)
    assert engine.core.background.backlog() == 0
    with pytest.raises(FondlyError, match=r"The messages are in.*FONDLY_MODEL"):
        load(content, "--read-facts")
    with MockProvider(reading("Plays the cello.")) as provider:
        assert "Learnt 1 fact." in load(content, "--read-facts", **provider.environment).stdout
    assert [(fact.text, fact.said_at.year) for fact in engine.list_facts("sam")] == [
        ("Plays the cello.", 2023)
    ]


@pytest.mark.parametrize("rest", ["", ",2024-01-01", ",2024-01-01 09:30", ",,1"])
def test_files_that_open_alike_stay_apart_and_each_can_grow(load, stored, rest):
    files = [["Hi", "Cats"], ["Hi", "Dogs"], ["Hi", "Dogs", "Pugs"], ["Hi", "Cats", "Manx"], ["Hi", "Eels"]]
    for said in files * 2:
        load(HEADER + "".join(f"user,{text}{rest}\n" for text in said))
    assert sorted(stored()) == sorted(files[2:])


def test_files_of_one_day_keep_the_words_they_share(load, stored):
    for topic in ("Cats", "Dogs") * 2:
        load(HEADER + f"user,{topic},2024-01-01\nassistant,ok,2024-01-01")
    assert sorted(stored()) == [["Cats", "ok"], ["Dogs", "ok"]]


def test_a_dated_file_that_was_corrected_adds_only_the_correction(load, stored):
    for word in ("Cta", "Cat"):
        load(HEADER + f"user,Hi,2024-01-01 09:30\nuser,{word},2024-01-01 09:31\nuser,Bye,2024-01-01 09:32")
    assert stored() == [["Hi", "Cta", "Bye", "Cat"]]


def test_a_file_that_opens_alike_brings_back_nothing_deleted(load, stored, engine):
    load(HEADER + "user,Hi\nuser,Oops\nuser,Cats")
    engine.delete_message(stored("id")[0][1])
    load(HEADER + "user,Hi\nuser,Oops\nuser,Dogs")
    assert stored() == [["Hi", "Cats"], ["Hi", "Dogs"]]


def test_what_the_first_release_imported_is_not_imported_again(fondly, load, stored, tmp_path):
    recorded = json.loads((Path(__file__).parent / "imported_by_0.1.0.json").read_text())
    (export := tmp_path / "export.json").write_text(json.dumps(recorded["export"]))
    fondly("import", export)
    before = stored()
    for name, content in recorded["files"].items():
        assert "Imported 0 messages" in load(content, name=name).stdout, name
    load("role,content\nuser,Hi\nuser,Eels")
    load(recorded["files"]["undated.csv"] + "user,More\n")
    assert sorted(stored()) == sorted(
        [["Hi", "Eels"], *(each + ["More"] * ("Alone" in each) for each in before)]
    )
