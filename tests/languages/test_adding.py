import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import fondly

ESPERANTO = """
[words]
stop_words = 'kaj'
irregular_forms = 'hundoj:hundo'
siblings = 'fratino'
yesterday = 'hieraŭ'
password_labels = 'pasvorto'
is_words = 'estas'
"""
PROBE = """
import datetime, json
from fondly.learning.reading.dating import dated
from fondly.recall.query.attributes import could_replace
from fondly.text.secrets import mask_secrets
from fondly.text.words import content_terms

print(json.dumps([
    content_terms("kaj hundoj"),
    could_replace("My fratino moved to Oslo.", "Where do I live?"),
    dated("Alvenis hieraŭ.", "Mi alvenis hieraŭ.", datetime.datetime(2024, 3, 1), None, None)[0],
    mask_secrets("Mia pasvorto estas glavofiŝo"),
]))
"""


def probe_with(language, folder):
    """Words are read at import, so this takes a copy of the package and a new process."""
    package = shutil.copytree(Path(fondly.__file__).parent, folder / "fondly")
    (package / "languages" / "eo.toml").write_text(language, encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return subprocess.run([sys.executable, "-c", PROBE], env=environment, capture_output=True, text=True)


def test_one_data_file_adds_a_language(tmp_path):
    assert json.loads(probe_with(ESPERANTO, tmp_path).stdout) == [
        ["hundo"],
        False,
        "Alvenis (2024-02-29).",
        "Mia pasvorto estas [secret]",
    ]


def test_a_misspelt_list_is_named(tmp_path):
    stderr = probe_with("[words]\npasword_labels = 'pasvorto'", tmp_path).stderr
    assert "eo.toml has lists that en.toml lacks: pasword_labels" in stderr
