"""Puts a speech model in the cache folder: once, and whole or not at all."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from fondly.models.speech.types import SpeechUnavailable


def install(folder: Path, fill: Callable[[Path], None]) -> None:
    """Has `fill` write the folder's files, unless it exists. Processes that share the cache take turns."""
    if folder.is_dir():
        return
    partial = folder.with_name(f".{folder.name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if folder.is_dir():
                return
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                fill(partial)
                for file in partial.iterdir():
                    with file.open("rb+") as written:
                        os.fsync(written.fileno())
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise SpeechUnavailable(
            f"A speech model can't be saved ({error.strerror or type(error).__name__}): "
            "make room, or set FONDLY_CACHE_DIR to another folder."
        ) from error


def download(repository: str, name: str) -> Path:
    from fondly.models import hub

    try:
        return hub.download(repository, name)
    except hub.DownloadFailed as error:
        raise SpeechUnavailable(error.message, retryable=error.retryable) from None
