"""Caps what one person has open at once in this process."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from fondly._base.access import Access
from fondly.errors import RateLimited


class ConcurrencyLimit:
    """Used from the event loop alone. An API key serves many people, so it isn't counted."""

    def __init__(self, most: int, what: str) -> None:
        self._most = most
        self._what = what
        self._held: Counter[str] = Counter()

    @contextmanager
    def held_by(self, access: Access) -> Iterator[None]:
        person = access.end_user_id
        if person is None:
            yield
            return
        if self._held[person] >= self._most:
            raise RateLimited(f"One person may have at most {self._most:,} {self._what} at once.")
        self._held[person] += 1
        try:
            yield
        finally:
            self._held[person] -= 1
            if not self._held[person]:
                del self._held[person]
