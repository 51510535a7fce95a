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
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import httpx2
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(repository, name), str):
        return Path(cached)
    try:
        return Path(hub.hf_hub_download(repository, name))
    except (hub.errors.RepositoryNotFoundError, hub.errors.RemoteEntryNotFoundError) as error:
        raise SpeechUnavailable(f"Hugging Face has no {name} in {repository}: check the name.") from error
    except (OSError, RuntimeError, ValueError, httpx2.HTTPError, hub.errors.EntryNotFoundError) as error:
        raise SpeechUnavailable(
            f"Downloading {name} from {repository} failed ({type(error).__name__}): "
            "check the connection to Hugging Face and the free disk space, and try again.",
            retryable=True,
        ) from error
