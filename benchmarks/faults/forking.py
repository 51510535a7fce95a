"""Starts `fondly serve` again and again, by forking a process that has done the slow imports already."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


class Forker:
    def __init__(self, environment, log):
        self._parent = subprocess.Popen(
            [sys.executable, "-u", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            cwd=Path(__file__).parents[2],
            text=True,
        )

    @contextmanager
    def server(self):
        """Yields a new server's URL, and ends the server with SIGKILL."""
        print(file=self._parent.stdin, flush=True)
        process_id = int(self._read(r"^forked (\d+)"))
        url = self._read(r"listening on (http://[\d.:]+)")
        try:
            yield url
        finally:
            os.kill(process_id, signal.SIGKILL)
            assert int(self._read(r"^ended (-?\d+)")) == -signal.SIGKILL

    def _read(self, pattern):
        for line in self._parent.stdout:
            if found := re.search(pattern, line):
                return found[1]
            assert not line.startswith("ended"), "The server stopped by itself."
        raise AssertionError("The forking process stopped.")

    def close(self):
        self._parent.communicate()


def _fork_for_each_line():
    import openai

    from fondly.cli.main import main
    from fondly.recall.encoding.embeddings import load_embedder
    from fondly.server.process import serve  # noqa: F401
    from fondly.server.routes import all_routers
    from fondly.settings import Settings

    all_routers()
    # Making a client imports the rest of its library. Nothing is sent.
    openai.AsyncOpenAI(base_url=os.environ["FONDLY_MODEL_BASE_URL"], api_key="none")
    load_embedder(Settings().encoder)
    sys.argv = ["fondly", "serve", "--port", "0"]
    while sys.stdin.readline():
        if (child := os.fork()) == 0:
            print("forked", os.getpid())
            sys.exit(main())
        print("\nended", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    _fork_for_each_line()
