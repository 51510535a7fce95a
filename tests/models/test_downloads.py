"""What a download sends, and how it fails and resumes."""

import os
import random
import subprocess
import sys

import pytest
from huggingface_hub import constants, hf_hub_download

from fondly import Engine, FondlyError
from fondly.models.encoder import load_encoder
from fondly.models.hub import download
from fondly.models.local.weights import find_weights
from fondly.models.onnx import import_runtime
from fondly.models.specs import parse_spec
from fondly.models.speech import files
from fondly.settings import Settings

DATA = random.Random(0).randbytes(300_000)
ENCODER_FILE = "onnx/model_quantized.onnx"


@pytest.fixture(scope="module")
def encoder_files():
    model, tokenizer = load_encoder(Settings.model_fields["encoder"].default).files
    return {ENCODER_FILE: model.read_bytes(), "tokenizer.json": tokenizer.read_bytes()}


@pytest.fixture(params=["chat", "speech"])
def fetch(request, hub, tmp_path):
    hub.files["model.gguf"] = DATA
    if request.param == "speech":
        return lambda: files.download("me/model", "model.gguf")
    return lambda: find_weights(parse_spec("local:me/model"), tmp_path / "cache", lambda *_: None)


def assert_only_downloads(hub):
    for method, path, headers in hub.requests:
        assert method in ("GET", "HEAD") and ("me/model" in path or path.startswith("/storage/"))
        assert headers["user-agent"] == "fondly"
        assert set(headers) <= {"host", "accept", "accept-encoding", "connection", "user-agent", "range"}


def test_a_cut_download_says_so_and_the_next_try_resumes(hub, fetch):
    hub.cut_at = 100_000
    with pytest.raises(FondlyError, match=r"cut after 100,000 of 300,000 bytes.*resumes") as failure:
        fetch()
    assert failure.value.retryable
    hub.cut_at = None
    assert fetch().read_bytes() == DATA
    assert hub.ranges[-1] == "bytes=100000-"


def test_nothing_is_sent_but_the_download_and_the_hubs_client_is_left_alone(hub, fetch, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_private")
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    before = dict(os.environ)
    fetch()
    assert_only_downloads(hub)
    assert not constants.HF_HUB_DISABLE_TELEMETRY and dict(os.environ) == before
    ours = download("me/model", "model.gguf")
    assert hf_hub_download("me/model", "model.gguf", local_files_only=True) == str(ours)


def test_the_encoders_cut_download_is_one_line_at_the_command_and_resumes(encoder_files, hub, tmp_path):
    hub.files, hub.cut_at = encoder_files, 1_000_000
    done = subprocess.run(
        [sys.executable, "-m", "fondly", "chat"],
        env=os.environ | {"FONDLY_ENCODER": "me/model", "FONDLY_MODEL": "ollama:x", "OLLAMA_HOST": hub.url},
        input="Hello\n",
        capture_output=True,
        text=True,
    )
    said = " ".join((done.stdout + done.stderr).split())
    assert "cut after 1,000,000" in said and "Traceback" not in said
    hub.cut_at = None
    hub.requests.clear()
    with Engine(tmp_path / "fondly.db", encoder="me/model", model="none") as engine:
        engine.add_fact("sam", "Keeps bees.")
    assert hub.ranges == ["bytes=1000000-", None]
    assert_only_downloads(hub)


def test_a_connection_that_keeps_dropping_still_gets_there(hub, fetch):
    hub.most_bytes = 40_000
    assert fetch().read_bytes() == DATA


def test_a_server_that_cannot_resume_is_read_from_the_start(hub, fetch):
    hub.honours_ranges, hub.cut_at = False, 100_000
    with pytest.raises(FondlyError, match="cut"):
        fetch()
    hub.cut_at = None
    assert fetch().read_bytes() == DATA


def test_a_file_that_changed_meanwhile_is_not_joined_to_the_old_one(hub, fetch):
    hub.cut_at = 100_000
    with pytest.raises(FondlyError, match="cut"):
        fetch()
    hub.cut_at, hub.files["model.gguf"] = None, DATA[::-1]
    assert fetch().read_bytes() == DATA[::-1]


def test_a_damaged_file_is_not_kept(hub, fetch):
    hub.damages = True
    with pytest.raises(FondlyError, match="damaged"):
        fetch()
    hub.damages = False
    assert fetch().read_bytes() == DATA


def test_the_token_opens_a_private_model_and_is_not_shown_to_the_storage(hub, fetch, monkeypatch):
    hub.token = "hf_private"
    with pytest.raises(FondlyError, match="HF_TOKEN"):
        fetch()
    monkeypatch.setenv("HF_TOKEN", hub.token)
    assert fetch().read_bytes() == DATA
    assert not any("authorization" in each.headers for each in hub.requests if "/storage/" in each.path)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("me/portal", "sign in"),
        ("me/unknown", "check the name"),
        ("me/model", "must hold"),
        ("a/b/c", "folder"),
    ],
)
def test_an_encoder_that_cannot_be_had_is_explained(hub, name, cause, monkeypatch):
    monkeypatch.setattr("fondly.models.encoder._loaded", {})
    with pytest.raises(FondlyError, match=cause):
        load_encoder(name)


def test_a_cache_that_cannot_be_written_is_named(fetch, tmp_path):
    (tmp_path / "hub").touch()
    (tmp_path / "cache").touch()
    with pytest.raises(FondlyError, match=r"hub .*HF_HOME|cache.*FONDLY_CACHE_DIR"):
        fetch()


def test_onnx_runtime_is_silenced_even_if_it_was_imported_first(monkeypatch):
    calls = []
    monkeypatch.setattr(import_runtime(), "disable_telemetry_events", lambda: calls.append("off"))
    load_encoder(Settings().encoder)
    calls.clear()
    monkeypatch.setattr("fondly.models.encoder._loaded", {})
    load_encoder(Settings().encoder)
    assert calls and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
