"""The speech back ends of one engine, and the pool that they run in."""

from fondly.pools import Pool
from fondly.settings import Settings


class Speech:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pool = Pool("speech", 2)

    async def aclose(self) -> None:
        self._pool.close()
