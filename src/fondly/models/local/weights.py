"""Finds a model's GGUF file, downloading and converting it the first time."""

import errno
import io
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from filelock import FileLock, Timeout

from fondly.errors import ModelNotConfigured
from fondly.models.specs import ModelSpec
from fondly.models.status import ModelState

Report = Callable[[ModelState, float | None], None]

_PREFERRED_QUANTISATIONS = ("q4_k_m", "q5_k_m", "q4_k", "q6_k", "q8_0", "q4_0")
_NOT_A_WHOLE_MODEL = re.compile(r"mmproj|imatrix|-\d{5}-of-\d{5}", re.IGNORECASE)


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


def choose_gguf(files: Sequence[str]) -> str | None:
    whole = sorted(each for each in files if each.endswith(".gguf") and not _NOT_A_WHOLE_MODEL.search(each))
    preferred = [each for kind in _PREFERRED_QUANTISATIONS for each in whole if kind in each.lower()]
    return next(iter(preferred + whole), None)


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
    import httpx2
    import huggingface_hub as hub
    from tqdm import tqdm

    from fondly.models.local.convert import CHECKPOINT_FILES, is_convertible

    class Reporter(tqdm):  # type: ignore[type-arg]
        furthest = 0.0  # The hub may keep two bars for a file: bytes received, and bytes written.

        def __init__(self, **options: Any) -> None:
            options.update(file=io.StringIO(), disable=False)
            super().__init__(**options)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            Reporter.furthest = max(Reporter.furthest, self.n / self.total if self.total else 0)
            report("downloading", min(Reporter.furthest, 1))

    def get(name: str, *, watched: bool = False) -> Path:
        cached = hub.try_to_load_from_cache(repository, name)
        if isinstance(cached, str):
            return Path(cached)
        _remove_abandoned_downloads(Path(hub.constants.HF_HUB_CACHE), repository)
        return Path(hub.hf_hub_download(repository, name, tqdm_class=Reporter if watched else None))

    *descriptions, weights = CHECKPOINT_FILES
    try:
        at_hand = all(
            isinstance(hub.try_to_load_from_cache(repository, each), str) for each in CHECKPOINT_FILES
        )
        files = CHECKPOINT_FILES if at_hand else hub.list_repo_files(repository)
        if ready := choose_gguf(files):
            return get(ready, watched=True)
        if set(CHECKPOINT_FILES) <= set(files):
            folder, *_ = [get(name).parent for name in descriptions]
            if is_convertible(folder):
                return get(weights, watched=True).parent
    except hub.errors.RepositoryNotFoundError as error:
        raise ModelNotConfigured(
            f"Hugging Face has no model {repository} that you may read: check the name, "
            "or set HF_TOKEN if it is gated or private."
        ) from error
    except (OSError, RuntimeError, httpx2.HTTPError, hub.errors.EntryNotFoundError) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            raise _cannot_write(error, Path(hub.constants.HF_HUB_CACHE), "HF_HOME") from error
        raise ModelNotConfigured(
            f"Downloading {repository} from Hugging Face failed ({type(error).__name__}): check the "
            "connection and try again, or set FONDLY_MODEL to local:FILE.gguf or a hosted model."
        ) from error
    raise ModelNotConfigured(
        f"{repository} has no single-file GGUF and is not a SmolLM checkpoint: "
        "name a GGUF repository, or a file as local:FILE.gguf."
    )


def _remove_abandoned_downloads(hub_cache: Path, repository: str) -> None:
    """The hub's client neither resumes nor removes the gigabytes that a killed process left."""
    folder = f"models--{repository.replace('/', '--')}"
    for partial in (hub_cache / folder / "blobs").glob("*.incomplete"):
        in_use = FileLock(hub_cache / ".locks" / folder / f"{partial.name.partition('.')[0]}.lock")
        with suppress(Timeout), in_use.acquire(blocking=False):
            partial.unlink(missing_ok=True)


def _need_room(folder: Path, size: float) -> None:
    if shutil.disk_usage(folder).free < size:
        raise OSError(errno.ENOSPC, f"it needs {size / 1e9:.1f} GB free")


def _cannot_write(error: OSError, folder: Path, variable: str = "FONDLY_CACHE_DIR") -> ModelNotConfigured:
    return ModelNotConfigured(
        f"The chat model can't be saved in {folder} ({error.strerror or error}): "
        f"make room there, or set {variable} to another folder."
    )
