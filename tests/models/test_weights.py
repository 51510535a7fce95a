"""Fetching the embedded model, from a hub on loopback."""

import asyncio
import io
import json
import shutil
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from fondly.errors import ModelFailed, ModelNotConfigured
from fondly.models.local.progress import ProgressBar
from fondly.models.local.weights import choose_gguf, find_weights
from fondly.models.specs import parse_spec
from fondly.models.status import ModelStatus
from fondly.settings import Settings
from tests.models.embedded import TINY, hosts_end, until

pytestmark = pytest.mark.anyio


class Hub(BaseHTTPRequestHandler):
    """Serves the repository me/model, and holds each download half-way until `flowing` is set."""

    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self._begin(200, self.server.weights.stat().st_size, {"ETag": '"abc"', "X-Repo-Commit": "a" * 40})

    def do_GET(self):
        if "me/model/tree" in self.path:
            listing = json.dumps([{"type": "file", "path": self.server.name, "size": 1, "oid": "a"}]).encode()
            self._begin(200, len(listing), {})
            self.wfile.write(listing)
        elif "me/model/resolve" in self.path:
            self.server.downloads += 1
            self.do_HEAD()
            with self.server.weights.open("rb") as weights, suppress(ConnectionError):
                self.wfile.write(weights.read(self.server.weights.stat().st_size // 2))
                self.server.flowing.wait()
                shutil.copyfileobj(weights, self.wfile)
        elif "me/forbidden" in self.path:
            self._begin(403, 0, {})
        else:
            self._begin(404, 0, {"X-Error-Code": "RepoNotFound"})

    def _begin(self, status, length, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": length}).items():
            self.send_header(name, value)
        self.end_headers()


@pytest.fixture(scope="module")
def tiny_weights():
    return find_weights(parse_spec(TINY), Settings().cache_dir, lambda *_: None)


@pytest.fixture
def hub(monkeypatch, tmp_path, tiny_weights):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.weights, server.name, server.downloads = tiny_weights, "model-Q8_0.gguf", 0
        server.flowing = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("FONDLY_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server
        server.flowing.set()
        server.shutdown()
    shutil.rmtree(tmp_path / "hub", ignore_errors=True)
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)


def is_part_way(models):
    status = models.status()
    assert status.state != "failed", status.message
    return status.state == "downloading" and 0.2 < (status.progress or 0) < 0.6


async def test_a_download_is_shared_shown_to_all_and_then_needs_no_hub(
    open_models, hub, tmp_path, monkeypatch
):
    first, watcher = open_models(model="local:me/model"), open_models(model="local:me/model")
    other_folder = open_models(model="local:me/model", data_dir=tmp_path / "other")
    preparing = asyncio.gather(first.prepare(), other_folder.prepare())
    await until(lambda: all(is_part_way(each) for each in (first, watcher, other_folder)))
    hub.flowing.set()
    await preparing
    assert hub.downloads == 1 and first.status().state == "ready"

    await first.aclose()
    await hosts_end(first)
    shutil.rmtree(tmp_path / "hub")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    await watcher.prepare()
    assert watcher.status().state == "ready"


async def test_an_interrupted_download_leaves_nothing_and_can_be_run_again(open_models, hub, tmp_path):
    models = open_models(model="local:me/model")
    preparing = asyncio.create_task(models.prepare())
    await until(lambda: is_part_way(models))
    await models.aclose()
    with pytest.raises(ModelFailed, match="closed"):
        await preparing
    await hosts_end(models)
    assert not list(tmp_path.rglob("*.gguf"))
    (tmp_path / "hub/models--me--model/blobs/abc.killed.incomplete").touch()
    hub.flowing.set()
    await open_models(model="local:me/model").prepare()
    assert not [*tmp_path.rglob("*.incomplete"), *tmp_path.rglob("*.partial")]


@pytest.mark.parametrize(
    ("repository", "advice"),
    [("me/unknown", "check the name"), ("me/forbidden", "check the connection"), ("me/model", "name a GGUF")],
)
async def test_a_repository_that_cannot_be_used(open_models, hub, repository, advice):
    hub.name = "pytorch_model.bin"
    models = open_models(model=f"local:{repository}")
    with pytest.raises(ModelNotConfigured, match=advice) as refusal:
        await models.prepare()
    assert (models.status().state, models.status().message) == ("failed", refusal.value.message)


async def test_a_bad_file_is_named_and_a_mended_one_loads(open_models, tmp_path, tiny_weights):
    path = tmp_path / "my model.gguf"
    models = open_models(model=f"local:{path}")
    with pytest.raises(ModelNotConfigured, match="There is no file"):
        await models.prepare()
    with tiny_weights.open("rb") as weights:
        path.write_bytes(weights.read(3_000_000))
    with pytest.raises(ModelNotConfigured, match="whole GGUF"):
        await models.prepare()
    path.unlink()
    path.symlink_to(tiny_weights)
    await models.prepare()
    assert models.status().state == "ready"


async def test_a_missing_libgomp_is_named(open_models, tmp_path, monkeypatch):
    (tmp_path / "xllamacpp.py").write_text(
        "raise ImportError('libgomp.so.1: cannot open shared object file')"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(ModelNotConfigured, match="apt-get install libgomp1"):
        await open_models(model=TINY).prepare()


async def test_a_data_folder_that_cannot_be_written_is_named(open_models, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ModelNotConfigured, match="FONDLY_DATA_DIR"):
        await open_models(model=TINY, data_dir=tmp_path / "file").prepare()


def test_a_full_disk_is_named(tmp_path, monkeypatch, tiny_weights):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(ModelNotConfigured, match=r"needs 0\.1 GB free.*FONDLY_CACHE_DIR"):
        find_weights(parse_spec(TINY), tmp_path, lambda *_: None)


def test_an_interrupted_conversion_leaves_nothing_and_a_whole_one_is_repeatable(tmp_path, tiny_weights):
    def interrupt(state, progress):
        if state == "converting" and progress > 0.1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        find_weights(parse_spec(TINY), tmp_path, interrupt)
    assert {path.suffix for path in (tmp_path / "models").iterdir()} <= {".lock"}
    converted = find_weights(parse_spec(TINY), tmp_path, lambda *_: None)
    same = converted.read_bytes() == tiny_weights.read_bytes()
    converted.unlink()
    assert same


def test_the_usual_quantisation_is_chosen_from_a_repository():
    files = ["a-F16.gguf", "a-Q8_0.gguf", "mmproj-Q4_K_M.gguf", "a-Q4_K_M-00001-of-00002.gguf", "README.md"]
    assert choose_gguf(files) == "a-Q8_0.gguf"
    assert choose_gguf([*files, "a-Q4_K_M.gguf"]) == "a-Q4_K_M.gguf"
    assert choose_gguf(files[2:]) is None


@pytest.mark.parametrize("terminal", [True, False])
def test_the_bar_is_drawn_only_on_a_terminal(monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    bar = ProgressBar()
    bar.show(ModelStatus(name="local", state="downloading", progress=0.42))
    bar.show(ModelStatus(name="local", state="ready"))
    assert ("42%" in screen.getvalue()) == terminal
