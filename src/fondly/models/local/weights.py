"""Finds a model's GGUF file, downloading and converting it the first time."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from filelock import FileLock, Timeout

from fondly.errors import ModelNotConfigured
from fondly.models import hub
from fondly.models.local.choice import HEADER_BYTES, choose_gguf
from fondly.models.specs import ModelSpec
from fondly.models.status import ModelState

Report = Callable[[ModelState, float | None], None]


def find_weights(spec: ModelSpec, cache_dir: Path, report: Report) -> Path:
    """Once the file is in `cache_dir`, nothing is asked of the network."""
    target = spec.weights_path(cache_dir)
    if not target.is_file():
        if spec.is_file:
            raise ModelNotConfigured(f"There is no file {spec.model}: check the path after local:.")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with _alone(target, report) as shared_report:
                if not target.is_file():
                    _fetch(spec.model, target, shared_report)
        except OSError as error:
            raise _cannot_write(error, target.parent) from error
    return target


@contextmanager
def _alone(target: Path, report: Report) -> Iterator[Report]:
    """Data folders share the cache, so one process fetches while the others relay its progress."""
    lock, notice = FileLock(target.with_suffix(".lock")), target.with_suffix(".progress")

    def report_to_all(state: ModelState, progress: float | None) -> None:
        report(state, progress)
        notice.write_text(f"{state} {progress}")

    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.25)
        except Timeout:
            with suppress(OSError, ValueError):
                state, progress = notice.read_text().split()
                report(cast(ModelState, state), float(progress))
    try:
        yield report_to_all
    finally:
        notice.unlink(missing_ok=True)
        lock.release()


def _fetch(repository: str, target: Path, report: Report) -> None:
    partial = target.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    try:
        report("downloading", 0)
        source = _download(repository, report)
        if source.is_dir():
            from fondly.models.local.convert import convert

            _need_room(partial.parent, (source / "model.safetensors").stat().st_size * 0.55)
            convert(source, partial, lambda progress: report("converting", progress))
        else:
            _need_room(partial.parent, source.stat().st_size)
            shutil.copyfile(source, partial)
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _download(repository: str, report: Report) -> Path:
    """A ready GGUF file, or the folder of a checkpoint that can be converted."""
    from fondly.models.local.convert import CHECKPOINT_FILES, is_convertible

    shown = 0.0

    def on_progress(done: int, size: int) -> None:
        nonlocal shown
        if (share := round(done / size, 3)) != shown:
            shown = share
            report("downloading", share)

    *descriptions, weights = CHECKPOINT_FILES

    def described() -> Path:
        """Fetching one file can move the cache to a later commit, which lacks the others."""
        return [hub.download(repository, name) for name in descriptions * 2][-1].parent

    if all(hub.cached(repository, each) for each in CHECKPOINT_FILES):
        files = dict.fromkeys(CHECKPOINT_FILES, 0)
    else:
        files = hub.list_files(repository)
    if ready := choose_gguf(files, lambda name: hub.read_start(repository, name, HEADER_BYTES)):
        return hub.download(repository, ready, on_progress)
    if set(CHECKPOINT_FILES) <= set(files) and is_convertible(described()):
        hub.download(repository, weights, on_progress)
        return described()
    raise ModelNotConfigured(
        f"{repository} has no chat model in a single GGUF file, and is not a SmolLM checkpoint: "
        "name a GGUF repository, or a file as local:FILE.gguf."
    )


def _need_room(folder: Path, size: float) -> None:
    if shutil.disk_usage(folder).free < size:
        raise OSError(errno.ENOSPC, f"it needs {size / 1e9:.1f} GB free")


def _cannot_write(error: OSError, folder: Path) -> ModelNotConfigured:
    return ModelNotConfigured(
        f"The chat model can't be saved in {folder} ({error.strerror or error}): "
        "make room there, or set FONDLY_CACHE_DIR to another folder."
    )
