import json
import os
import subprocess
import sys

import pytest

from fondly import Context, NotFound


def test_it_shows_what_is_remembered_and_why(load, fondly, engine):
    load("role,content,created_at\nuser,I adopted a [bold]cat[/bold] \x1b[2J yesterday,2023-05-08")
    before = engine.export_user("sam")
    [memory] = Context(**json.loads(fondly("recall", "my cat", "--user", "sam", "--json").stdout)).memories
    shown = fondly("recall", "my cat", "--user", "sam").stdout
    assert "2023-05-08" in shown and "[bold]cat[/bold]" in shown and "\x1b[2J" not in shown
    assert max(memory.channels, key=memory.channels.get) in shown
    assert engine.export_user("sam") == before


def test_an_unknown_person_is_an_error_and_a_new_one_has_nothing(fondly, engine):
    with pytest.raises(NotFound):
        fondly("recall", "my cat", "--user", "sam")
    engine.update_user("sam")
    assert "Nothing relevant" in fondly("recall", "my cat", "--user", "sam").stdout


def test_a_terminal_that_lacks_a_character_gets_an_escape(engine, database_url):
    engine.add_fact("sam", "Lives in Zürich.")
    command = [sys.executable, "-m", "fondly", "recall", "Zurich", "--user", "sam"]
    environment = os.environ | {"FONDLY_DATABASE_URL": database_url, "PYTHONIOENCODING": "ascii"}
    assert rb"Z\xfcrich" in subprocess.check_output(command, env=environment)
