"""A clock that moves only when it is told to."""

from datetime import datetime, timedelta

from fondly._base.clock import as_utc, system_clock


class SettableClock:
    def __init__(self, start: datetime | None = None) -> None:
        self._now = as_utc(start) if start else system_clock()

    def __call__(self) -> datetime:
        return self._now

    def advance(self, **duration: float) -> None:
        """Takes `timedelta`'s keywords, such as `days=8`."""
        self._now += timedelta(**duration)

    def set(self, moment: datetime) -> None:
        self._now = as_utc(moment)
