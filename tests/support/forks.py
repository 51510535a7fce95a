"""Python processes that start at once, because they are forked from one that has done the imports."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from tests.support.server import PATIENCE_SECONDS, eventually

_PARENT = "tests.support.preloaded"
_starting = threading.Lock()


def _run(*arguments):
    import_module(_PARENT).run(*arguments)


class Fork:
    """Enough of `Popen`. Its streams are the files stdin, stdout and stderr in the folder `files`."""

    def __init__(self, arguments, files, env=None, cwd=None):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([_PARENT, __name__])
        self._process = context.Process(
            target=_run, args=(arguments, dict(env or os.environ), cwd or os.getcwd(), files)
        )
        with _starting, patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
            self._process.start()
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def poll(self):
        with _starting:  # Starting a process polls the others, and only one reader gets an exit code.
            return self._process.exitcode

    def wait(self, timeout=PATIENCE_SECONDS):
        eventually(lambda: self.poll() is not None, seconds=timeout)
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)


def start_python(arguments, files, *, fresh=False, input="", **options):
    """With `fresh` it is a new interpreter, for a test of how a process starts or ends."""
    arguments = list(map(str, arguments))
    for name, text in {"stdin": input, "stdout": "", "stderr": ""}.items():
        (files / name).write_text(text)
    if not fresh:
        return Fork(arguments, files, **options)
    with (
        open(files / "stdin") as stdin,
        open(files / "stdout", "a") as stdout,
        open(files / "stderr", "a") as stderr,
    ):
        return subprocess.Popen(
            [sys.executable, *arguments], stdin=stdin, stdout=stdout, stderr=stderr, **options
        )


def run_python(*arguments, status=0, **options):
    """Runs a script, or "-m" and a module, to its end."""
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder)
        process = start_python(arguments, files, **options)
        try:
            ended = process.wait(2 * PATIENCE_SECONDS)
        finally:
            process.kill()
        done = SimpleNamespace(**{name: (files / name).read_text() for name in ("stdout", "stderr")})
    assert ended == status, done.stderr
    return done


def run_script(text, *arguments, **options):
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "script.py")).write_text(text)
        return run_python(script, *arguments, **options)
