"""Whether one text bears out another, in about a hundred languages."""

import json
import threading
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fondly._base.forking import ProcessLocal
from fondly.errors import ModelNotConfigured
from fondly.models.onnx import session_per_process

REPOSITORY = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"

_MOST_TOKENS = 256
_loading = ProcessLocal(threading.Lock)


class Verdict(NamedTuple):
    """Probabilities. It takes any two values of one kind, such as a dog and a cat, for a contradiction."""

    entails: float
    neutral: float
    contradicts: float


class Entailment:
    def __init__(self, model: Path, tokenizer: Path, config: Path) -> None:
        from tokenizers import Tokenizer

        shape = json.loads(config.read_bytes())
        self._heads = shape["num_attention_heads"]
        self._session = session_per_process(str(model))
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        # Near distances have a row each, and far ones share rows on a logarithmic scale.
        rows, distances = shape["position_buckets"], np.arange(1 - _MOST_TOKENS, _MOST_TOKENS)
        near, far = rows // 2, np.maximum(np.abs(distances), rows // 2)
        shared = np.ceil(
            np.log(far / near) / np.log((shape["max_position_embeddings"] - 1) / near) * (near - 1)
        )
        bucket = np.where(np.abs(distances) <= near, distances, np.sign(distances) * (shared + near))
        self._rows = bucket.astype(np.int64) + rows

    def judge(self, premise: str, hypothesis: str) -> Verdict:
        ids = self._tokenizer.encode(premise, hypothesis).ids
        count, places = len(ids), np.arange(len(ids), dtype=np.int64)
        feed = {
            "input_ids": np.array([ids], dtype=np.int64),
            "distances": self._rows[_MOST_TOKENS - count : _MOST_TOKENS + count - 1],
            "pairs": np.tile(places[:, None] - places + count - 1, (self._heads, 1, 1)),
        }
        odds = np.exp(self._session.get().run(None, feed)[0][0])
        return Verdict(*(odds / odds.sum()).tolist())


def load_entailment() -> Entailment:
    """Once a process. The first use on a machine downloads and converts it."""
    with _loading.get():
        return _open()


@cache
def _open() -> Entailment:
    from fondly.models import hub, installing

    try:
        folder = installing.as_onnx(REPOSITORY)
    except hub.DownloadFailed as error:
        raise type(error)(
            f"The entailment model is missing. {error.message}", retryable=error.retryable
        ) from None
    try:
        return Entailment(
            folder / installing.MODEL_FILE,
            folder / installing.TOKENIZER_FILE,
            folder / installing.CONFIG_FILE,
        )
    except Exception as error:  # Both libraries raise direct subclasses of Exception.
        raise ModelNotConfigured(f"The entailment model can't be loaded: delete {folder}.") from error
