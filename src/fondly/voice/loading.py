"""Keeps speech models loaded, and loads each once however many sockets ask."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from fondly.errors import FondlyError
from fondly.models.speech.types import SpeechUnavailable

M = TypeVar("M")
log = logging.getLogger(__name__)


class Loaded(Generic[M]):
    """The most recently used models of one kind, by name. A load that failed is tried again when next asked."""

    def __init__(self, load: Callable[[str], M], most: int = 1) -> None:
        self._load = load
        self._most = most
        self._models: dict[str, Future[M]] = {}

    async def get(self, name: str = "") -> M:
        model = self._models.pop(name, None)
        if model is None or (model.done() and model.exception()):
            model = Future()
            model.set_running_or_notify_cancel()  # So that one caller's leaving doesn't cancel it for all.
            # Not in a pool, whose closing would wait for a download.
            threading.Thread(target=self._fill, args=[name, model], name="fondly-speech", daemon=True).start()
        self._models[name] = model
        if len(self._models) > self._most:
            del self._models[next(iter(self._models))]
        return model.result() if model.done() else await asyncio.wrap_future(model)

    def ready(self) -> list[M]:
        return [model.result() for model in self._models.values() if model.done() and not model.exception()]

    def _fill(self, name: str, model: Future[M]) -> None:
        try:
            model.set_result(self._load(name))
        except FondlyError as error:
            log.warning("%s", error.message)
            model.set_exception(error)
        except Exception:
            log.exception("A speech model can't be loaded. If its folder in the cache is damaged, delete it.")
            model.set_exception(SpeechUnavailable("A speech model can't be loaded. The log has the cause."))
