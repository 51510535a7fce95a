"""Embedded recognition, by Whisper."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from fondly._base.forking import ProcessLocal
from fondly.models.speech.files import download, install
from fondly.models.speech.types import SpeechUnavailable, from_voice_extra

DEFAULT_MODEL = "openai/whisper-base"

_loaded: weakref.WeakSet[Any] = weakref.WeakSet()


def model_folder(model: str, cache_dir: Path) -> Path:
    """`model` is a repository, or a folder that holds a model in CTranslate2's format."""
    if (Path(model) / "model.bin").is_file():
        return Path(model)
    return cache_dir / "models" / model.replace("/", "--")


class Whisper:
    def __init__(self, model: str, cache_dir: Path) -> None:
        """Blocks while it loads the model and, the first time, downloads and converts it."""
        # Threads that spin while they wait would starve the chat model.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        faster_whisper = from_voice_extra("faster_whisper")
        folder = model_folder(model, cache_dir)
        install(folder, lambda partial: _fetch(model, partial))

        def load() -> Any:
            # On a new thread: OpenMP's team for the calling one may have been lost in a fork.
            with ThreadPoolExecutor(1) as thread:
                model = thread.submit(
                    faster_whisper.WhisperModel,
                    str(folder),
                    device="cpu",
                    compute_type="int8",
                    cpu_threads=min(4, os.cpu_count() or 1),
                ).result()
            _loaded.add(model)
            return model

        self._model = ProcessLocal(load)  # Its worker threads don't survive a fork.

    def recognize(self, pcm: bytes, language: str | None) -> str:
        """Takes audio at `HEARING_RATE`. Without a language that it knows, it detects one."""
        model = self._model.get()
        known = language in model.supported_languages
        segments, _ = model.transcribe(
            np.frombuffer(pcm, "<i2").astype(np.float32) / 32768,
            # `multilingual` detects the language from the one encoding; `language=None` would encode twice.
            language=language if known else "en",
            multilingual=not known,
            beam_size=1,
            temperature=0,
            condition_on_previous_text=False,
        )
        return " ".join(segment.text.strip() for segment in segments)


def _fetch(repository: str, folder: Path) -> None:
    config = download(repository, "config.json")
    if json.loads(config.read_bytes()).get("model_type") != "whisper":
        raise SpeechUnavailable(f"{repository} is not a Whisper checkpoint: check FONDLY_RECOGNIZER.")
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(download(repository, name), folder / name)
    sources = [
        config,
        download(repository, "generation_config.json"),
        download(repository, "model.safetensors"),
    ]
    # In a thread, the conversion would hold the interpreter's lock for seconds.
    converter = [sys.executable, "-P", "-m", "fondly.models.speech.whisper_conversion"]
    done = subprocess.run([*converter, *sources, folder], capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or "it ran out of memory or was stopped"
        raise SpeechUnavailable(f"Converting {repository} failed: {cause}")


def _never_free_inherited() -> None:
    """Freeing a model, even at exit, joins threads that a forked child lacks, and that aborts the child."""
    for model in _loaded:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(model))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_never_free_inherited)
