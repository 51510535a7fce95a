"""What the model's process and its users agree on: a lock, an address file, and lines of JSON."""

import asyncio
import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from fondly._base.values import Record
from fondly.models.specs import ModelSpec
from fondly.models.status import ModelStatus

LOOPBACK = "127.0.0.1"
MAX_LINE_BYTES = 64 * 2**20
HEARTBEAT_SECONDS = 5

Lane = Literal["live", "warm", "background"]


class HostOptions(Record):
    """The user that starts the process chooses these; later users share what is running."""

    spec: ModelSpec
    data_dir: Path
    cache_dir: Path
    context_window: int
    threads: int | None
    stall_seconds: float

    @property
    def files(self) -> "HostFiles":
        name = hashlib.sha256(os.fsencode(self.spec.model)).hexdigest()[:16]
        return HostFiles(self.data_dir / "models" / name)


class Address(Record):
    pid: int
    port: int
    token: str
    status: ModelStatus


@dataclass(frozen=True)
class HostFiles:
    stem: Path

    @property
    def address(self) -> Path:
        return self.stem.with_suffix(".json")

    @property
    def log(self) -> Path:
        return self.stem.with_suffix(".log")

    def lock(self) -> FileLock:
        """Held by the process for as long as it lives."""
        return FileLock(self.stem.with_suffix(".lock"))

    def is_hosted(self) -> bool:
        try:
            with self.lock().acquire(blocking=False):
                self.address.unlink(
                    missing_ok=True
                )  # A killed process left it; its port may be anyone's now.
                return False
        except Timeout:
            return True

    def find(self) -> Address | None:
        with suppress(OSError, ValueError):
            if self.address.exists() and self.is_hosted():
                return Address.model_validate_json(self.address.read_bytes())
        return None

    def publish(self, address: Address) -> None:
        draft = self.stem.with_suffix(".draft")
        draft.touch(mode=0o600)
        draft.write_bytes(address.model_dump_json().encode())
        draft.replace(self.address)


def send(writer: asyncio.StreamWriter, message: dict[str, Any]) -> None:
    if not writer.is_closing():
        writer.write(json.dumps(message).encode() + b"\n")


async def receive(reader: asyncio.StreamReader) -> dict[str, Any]:
    """Raises ConnectionError once the other end has gone."""
    line = await reader.readline()
    if not line.endswith(b"\n"):
        raise ConnectionResetError
    message: dict[str, Any] = json.loads(line)
    return message
