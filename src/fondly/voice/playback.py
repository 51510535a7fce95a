"""Reckons how far a client has played, for clients that don't say."""

from bisect import bisect_right


class Playback:
    """Assumes that each sentence plays once it has been sent and the one before is over."""

    def __init__(self) -> None:
        self._starts: list[float] = []
        self.ends_at = 0.0

    @property
    def sent(self) -> int:
        return len(self._starts)

    def add(self, now: float, seconds: float) -> None:
        self._starts.append(max(now, self.ends_at))
        self.ends_at = self._starts[-1] + seconds

    def begun(self, now: float) -> int:
        """How many sentences have begun to play."""
        return bisect_right(self._starts, now)
