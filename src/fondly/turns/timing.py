"""Times a turn for the metrics."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from fondly._base.metrics import Metrics
from fondly.errors import FondlyError
from fondly.turns.events import ReplyDelta, TurnEvent
from fondly.turns.turn import Turn


class TurnTimer:
    def __init__(self, turn: Turn, metrics: Metrics) -> None:
        self._turn = turn
        self._metrics = metrics
        self._began = time.perf_counter()
        self._has_spoken = False

    def emit(self, event: TurnEvent) -> None:
        """Passes the reply's events on to the turn."""
        if not self._has_spoken and isinstance(event, ReplyDelta):
            self._has_spoken = True
            self._metrics.first_token.observe(time.perf_counter() - self._began)
        self._turn.emit(event)

    @contextmanager
    def until_answered(self) -> Iterator[None]:
        outcome = FondlyError.code
        try:
            yield
            outcome = "ok"
        except FondlyError as error:
            outcome = error.code
            raise
        finally:
            self._metrics.turns.labels(outcome).observe(time.perf_counter() - self._began)
