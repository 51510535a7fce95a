"""Several server processes on one listening socket. uvicorn's own neither drain nor end with their parent."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from multiprocessing.process import BaseProcess

from prometheus_client import multiprocess

from fondly._base.metrics import SHARED_FOLDER_VARIABLE
from fondly.core import Core
from fondly.errors import FondlyError
from fondly.server.process.logs import configure_logging
from fondly.server.process.serve import Server
from fondly.settings import Settings

log = logging.getLogger(__name__)

_CHECK_SECONDS = 0.25


def run_workers(count: int, listener: socket.socket) -> None:
    """Replaces any that dies, until a signal stops them all."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    with tempfile.TemporaryDirectory(prefix="fondly-metrics-") as folder:
        os.environ[SHARED_FOLDER_VARIABLE] = folder
        workers: list[BaseProcess] = []
        try:
            while not signals:
                for dead in [worker for worker in workers if not worker.is_alive()]:
                    log.warning("Worker %s ended with status %s. Starting another.", dead.pid, dead.exitcode)
                    multiprocess.mark_process_dead(dead.pid)  # type: ignore[no-untyped-call]
                    workers.remove(dead)
                while len(workers) < count:
                    worker = multiprocessing.get_context("spawn").Process(target=_work, args=[listener])
                    worker.start()
                    workers.append(worker)
                time.sleep(_CHECK_SECONDS)
        finally:
            listener.close()
            for each in workers:
                each.terminate()
            for each in workers:
                each.join()


def _work(listener: socket.socket) -> None:
    settings = Settings.load()
    configure_logging(settings)
    threading.Thread(target=_end_with_parent, name="fondly-parent", daemon=True).start()
    try:
        with suppress(KeyboardInterrupt), closing(Core(settings)) as core:
            Server(core).run([listener])
    except FondlyError as error:
        log.error("%s", error)
        sys.exit(1)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
