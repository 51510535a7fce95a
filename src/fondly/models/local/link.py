"""One user's hold on the model's process: finding or starting it, following it, and asking it."""

import asyncio
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import AsyncGenerator
from contextlib import closing, suppress
from typing import Any

from fondly.errors import ModelFailed, ModelNotConfigured, PromptTooLong
from fondly.models.local.progress import ProgressBar
from fondly.models.local.wire import LOOPBACK, MAX_LINE_BYTES, Address, HostOptions, Lane, receive, send
from fondly.models.status import ModelStatus

_POLL_SECONDS = 0.05
_START_SECONDS = 120

_Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_writers: weakref.WeakSet[asyncio.StreamWriter] = weakref.WeakSet()


class _Gone(ModelFailed):
    def __init__(self) -> None:
        super().__init__("The embedded model's process ended; it starts again with the next request.")


class HostLink:
    def __init__(self, options: HostOptions) -> None:
        self.context_window = options.context_window
        self._options = options
        self._status: ModelStatus | None = None
        self._address: Address | None = None
        self._settled = asyncio.Event()
        self._holding: asyncio.Task[None] | None = None
        self._closed = False

    def status(self) -> ModelStatus:
        if self._status:
            return self._status
        elsewhere = self._options.files.find()
        return elsewhere.status if elsewhere else ModelStatus(name=self._options.spec.model, state="idle")

    async def ready(self) -> Address:
        """Starts the process if need be. After a failure, the next call tries again."""
        if not self._closed and (self._holding is None or self._holding.done()):
            self._settled = asyncio.Event()
            self._set("loading")
            self._holding = asyncio.create_task(self._hold(), name="fondly-embedded-model")
            self._holding.add_done_callback(lambda _, settled=self._settled: settled.set())  # type: ignore[misc]
        if not self._closed:
            await self._settled.wait()
        if self._address:
            return self._address
        if self._closed:
            raise ModelFailed("The embedded model has been closed.", retryable=False)
        if self._status and self._status.message:
            raise ModelNotConfigured(self._status.message)
        hold = self._holding
        raise _Gone from hold.exception() if hold and hold.done() and not hold.cancelled() else None

    async def ask(self, lane: Lane, body: dict[str, Any]) -> AsyncGenerator[dict[str, Any]]:
        """Yields `{text}` pieces and then `{done}`."""
        holding = None
        try:
            reader, writer = await self._open_request({"lane": lane, "body": body})
            holding = self._holding
            with closing(writer):
                event: dict[str, Any] = {}
                while "done" not in event:
                    async with asyncio.timeout(self._options.stall_seconds):
                        event = await receive(reader)
                    if "error" in event:
                        kind = PromptTooLong if event["code"] == PromptTooLong.code else ModelFailed
                        raise kind(event["error"], retryable=event["retryable"])
                    if event:
                        yield event
        except TimeoutError:
            raise ModelFailed("The embedded model's process is not responding.") from None
        except OSError:
            # A dying process can still accept a connection, so the next request must not go back to it.
            if holding is self._holding:
                await self._let_go()
            raise _Gone from None

    async def aclose(self) -> None:
        self._closed = True
        await self._let_go()

    async def _let_go(self) -> None:
        if self._holding:
            self._holding.cancel()
            await asyncio.wait([self._holding])

    async def _open_request(self, request: dict[str, Any]) -> _Connection:
        address = await self.ready()
        try:
            return await _connect(address, request)
        except ConnectionError:  # It died a moment ago, and the news is still on its way.
            if self._address is address:
                await self._let_go()
            return await _connect(await self.ready(), request)

    async def _hold(self) -> None:
        """The open connection is the hold, so the system lets go of it even for a user that is killed."""
        try:
            address, (reader, writer), news = await self._attach()
            with closing(writer), closing(ProgressBar()) as bar:
                while (status := ModelStatus(**news["status"])).state != "failed":
                    self._status, self.context_window = status, news["context_window"]
                    bar.show(status)
                    if status.state == "ready":
                        self._address = address
                        self._settled.set()
                    news = await receive(reader)
                self._status = status
        except (ConnectionError, TimeoutError):
            if not self._address:
                self._set(
                    "failed",
                    "The embedded model's process ended while starting: check that there is enough "
                    f"free memory, and see {self._options.files.log}.",
                )
        except OSError as error:
            self._set(
                "failed",
                f"The embedded model can't be started in {self._options.data_dir} ({error.strerror}): "
                "set FONDLY_DATA_DIR to a folder that can be written.",
            )
        finally:
            self._address = None
            if self._status and self._status.state != "failed":
                self._status = None

    async def _attach(self) -> tuple[Address, _Connection, dict[str, Any]]:
        files, child = self._options.files, None
        files.stem.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        async with asyncio.timeout(_START_SECONDS):
            while True:
                if address := files.find():
                    with suppress(ConnectionError):  # It is on its way out.
                        return address, *await _join(address)
                elif child and child.returncode:
                    raise ConnectionAbortedError
                elif (child is None or child.returncode == 0) and not files.is_hosted():
                    child = _spawn(self._options)
                await asyncio.sleep(_POLL_SECONDS)

    def _set(self, state: Any, message: str | None = None) -> None:
        self._status = ModelStatus(name=self._options.spec.model, state=state, message=message)


async def _connect(address: Address, opening: dict[str, Any]) -> _Connection:
    reader, writer = await asyncio.open_connection(LOOPBACK, address.port, limit=MAX_LINE_BYTES)
    _writers.add(writer)
    send(writer, {"token": address.token, **opening})
    return reader, writer


async def _join(address: Address) -> tuple[_Connection, dict[str, Any]]:
    reader, writer = await _connect(address, {})
    try:
        return (reader, writer), await receive(reader)
    except BaseException:
        writer.close()
        raise


def _spawn(options: HostOptions) -> subprocess.Popen[bytes]:
    """In a session of its own, so that Ctrl-C in one terminal doesn't take the model from other users."""
    with options.files.log.open("ab") as log:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "fondly.models.local.host", options.model_dump_json()],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    threading.Thread(target=child.wait, name="fondly-model-reaper", daemon=True).start()
    return child


def _drop_inherited_connections() -> None:
    """A forked child's copies would keep the model running, or writing, for a parent that has let go."""
    for writer in _writers:
        if not writer.is_closing():
            # The number stays taken, since the inherited socket object may yet close it.
            with open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), writer.get_extra_info("socket").fileno(), inheritable=False)
    _writers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_inherited_connections)
