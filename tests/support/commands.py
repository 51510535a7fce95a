"""Runs the `fondly` command."""

import io
import os
import re
import signal
import sys
import tempfile
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import httpx2
import pytest

from fondly.cli.main import main
from tests.support.forks import run_python, start_python
from tests.support.server import PATIENCE_SECONDS, Server, eventually

COMMAND = [str(Path(sys.executable).with_name("fondly"))]


def fondly(*arguments, status=0, env=None):
    """In this process, which saves two seconds of imports. `env` replaces the whole environment."""
    with (
        patch.object(sys, "argv", ["fondly", *map(str, arguments)]),
        patch.dict(os.environ, env or dict(os.environ), clear=True),
        redirect_stdout(io.StringIO()) as output,
        redirect_stderr(io.StringIO()) as errors,
        pytest.raises(SystemExit) as ended,
    ):
        main()
    assert (ended.value.code or 0) == status, errors.getvalue()
    return SimpleNamespace(stdout=output.getvalue(), stderr=errors.getvalue())


def fondly_process(*arguments, **options):
    """For a command that reads its input, handles signals or sets up logging."""
    return run_python("-m", "fondly", *arguments, **options)


def environment(*settings):
    """This process's variables, with these settings in place of its own."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("FONDLY_")}
    return kept | {name: str(value) for each in settings for name, value in each.items()}


class ServerProcess:
    """`fondly serve` on a free port. `welcome` is what it printed at the start, and `log` its standard error."""

    socket = Server.socket

    def __init__(self, folder, *arguments, **options):
        folder.mkdir(exist_ok=True)
        self._output, self._errors = folder / "stdout", folder / "stderr"
        self._clients = ExitStack()
        self._last_log = None
        self.process = start_python(["-m", "fondly", "serve", "--port", "0", *arguments], folder, **options)

    @property
    def log(self):
        return self._errors.read_text() if self._last_log is None else self._last_log

    def wait_until_up(self):
        eventually(lambda: self.process.poll() is not None or "fondly chat" in self._output.read_text())
        assert self.process.poll() is None, self.log
        self.welcome = self._output.read_text()
        self.url = re.search(r"http://[\d.:]+", self.welcome)[0]
        self.address = self.url.removeprefix("http://")
        self.http = self._clients.enter_context(
            httpx2.Client(base_url=self.url, timeout=PATIENCE_SECONDS, verify=False)
        )
        assert self.http.get("/healthz").status_code == 200

    def stop(self):
        self._clients.close()
        self.process.terminate()
        try:
            self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()
            self._last_log = self.log


@contextmanager
def serving(*arguments, **options):
    with tempfile.TemporaryDirectory() as folder:
        server = ServerProcess(Path(folder), *arguments, **options)
        try:
            server.wait_until_up()
            yield server
        finally:
            server.stop()


@contextmanager
def paused(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)
