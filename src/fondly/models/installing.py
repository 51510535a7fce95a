"""Puts a converted model in its folder: once, and whole or not at all."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from huggingface_hub import constants

from fondly.models import hub

MODEL_FILE, TOKENIZER_FILE, CONFIG_FILE = "model.onnx", "tokenizer.json", "config.json"
_WEIGHTS_FILE = "model.safetensors"


def install(folder: Path, fill: Callable[[Path], None]) -> None:
    """Has `fill` write the folder's files, unless it exists. Processes that share the cache take turns."""
    if folder.is_dir():
        return
    partial = folder.with_name(f".{folder.name}.partial")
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


def onnx_folder(repository: str) -> Path:
    return Path(constants.HF_ASSETS_CACHE) / "fondly" / repository.replace("/", "--")


def as_onnx(repository: str) -> Path:
    """The folder of a BERT checkpoint's conversion, which is made at first use."""

    def fill(folder: Path) -> None:
        from fondly.models.graphs import convert

        for name in (CONFIG_FILE, TOKENIZER_FILE):
            shutil.copyfile(hub.download(repository, name), folder / name)
        was_cached = hub.cached(repository, _WEIGHTS_FILE)
        weights = hub.download(repository, _WEIGHTS_FILE)
        convert(folder / CONFIG_FILE, weights, folder / MODEL_FILE)
        if not was_cached:
            weights.unlink()

    try:
        if not onnx_folder(repository).is_dir():
            hub.download(repository, CONFIG_FILE)  # Offline, this fails before any folder is made.
        install(onnx_folder(repository), fill)
    except OSError as error:
        raise hub.DownloadFailed(
            f"{repository} can't be saved in {constants.HF_ASSETS_CACHE} ({error.strerror or error}): "
            "make room there, or set HF_HOME to another folder."
        ) from error
    return onnx_folder(repository)
