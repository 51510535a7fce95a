"""Fetches and installs speech models, with errors that say it is speech that is missing."""

from collections.abc import Callable
from pathlib import Path

from fondly.models.speech.types import SpeechUnavailable


def install(folder: Path, fill: Callable[[Path], None]) -> None:
    from fondly.models import installing

    try:
        installing.install(folder, fill)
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
