"""The indexes that a process keeps in memory."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

_SLOT_BYTES = 16_384


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=Sized)


@dataclass
class Slot(Generic[T]):
    value: T | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)
    counted: int = 0


class IndexCache:
    """Least recently used go first. The one just used stays, even if it alone is over the bound."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._slots: OrderedDict[tuple[str, str], Slot[Any]] = OrderedDict()
        self._lock = threading.Lock()
        self.nbytes = 0

    @contextmanager
    def lend(self, owner: str, part: str = "") -> Iterator[Slot[Any]]:
        """To one thread at a time, which fills or updates `value` if it is missing or stale."""
        key = (owner, part)
        with self._lock:
            slot = self._slots.get(key) or self._slots.setdefault(key, Slot())
            self._slots.move_to_end(key)
        with slot.lock:
            try:
                yield slot
            except BaseException:
                slot.value = None  # It may be half updated.
                raise
            finally:
                self._count(key, slot)

    def evict(self, owner: str) -> None:
        with self._lock:
            for key in [key for key in self._slots if key[0] == owner]:
                self.nbytes -= self._slots.pop(key).counted

    def _count(self, key: tuple[str, str], slot: Slot[Any]) -> None:
        size = _SLOT_BYTES + (0 if slot.value is None else slot.value.nbytes)
        with self._lock:
            if self._slots.get(key) is not slot:
                return
            self.nbytes += size - slot.counted
            slot.counted = size
            self._slots.move_to_end(key)
            while self.nbytes > self._most_bytes and len(self._slots) > 1:
                self.nbytes -= self._slots.popitem(last=False)[1].counted
