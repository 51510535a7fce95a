"""Runs the `fondly` command in a process of its own."""

import re
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import httpx2

from tests.support.server import PATIENCE_SECONDS, eventually

COMMAND = [str(Path(sys.executable).with_name("fondly"))]


def fondly(*arguments, status=0, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


class ServerProcess:
    """`fondly serve` on a free port. `welcome` is what it printed at the start, and `log` its standard error."""

    def __init__(self, folder, *arguments, **options):
        self._output, self._errors = folder / "output", folder / "errors"
        with self._output.open("w") as output, self._errors.open("w") as errors:
            self.process = subprocess.Popen(
                [*COMMAND, "serve", "--port", "0", *arguments], stdout=output, stderr=errors, **options
            )
        self.log = ""

    def wait_until_up(self):
        eventually(lambda: self.process.poll() is not None or "fondly chat" in self._output.read_text())
        assert self.process.poll() is None, self._errors.read_text()
        self.welcome = self._output.read_text()
        self.url = re.search(r"http://[\d.:]+", self.welcome)[0]
        self.http = httpx2.Client(base_url=self.url, timeout=PATIENCE_SECONDS)
        assert self.http.get("/healthz").status_code == 200

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE_SECONDS)
        self.log = self._errors.read_text()


@contextmanager
def serving(*arguments, **options):
    with tempfile.TemporaryDirectory() as folder:
        server = ServerProcess(Path(folder), *arguments, **options)
        try:
            server.wait_until_up()
            with closing(server.http):
                yield server
        finally:
            server.stop()
