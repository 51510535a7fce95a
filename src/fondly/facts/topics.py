"""Names a fact's topic, and whether it is weighty or yearly, with no chat model and in any language."""

import logging
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from fondly.errors import ModelNotConfigured
from fondly.facts.types import Topic
from fondly.models.encoder import MULTILINGUAL, Floats, load_encoder

log = logging.getLogger(__name__)

TOPICS: tuple[Topic, ...] = get_args(Topic)
HEAD_FILE = Path(__file__).with_name("topics.npy")
"""A column for each topic one for weight and one for recurring. `benchmarks/topics/fit.py` writes it."""
_RETRY_SECONDS = 600
_next_try = 0.0


class Filing(NamedTuple):
    topic: Topic | None
    weighty: bool | None
    """A death, an allergy, a serious illness and the like. Both are None while the encoder can't be had."""
    yearly: bool = False
    """A birthday or an anniversary."""


def classify(text: str) -> Filing:
    """Runs the encoder, so it belongs outside a transaction."""
    global _next_try
    if time.monotonic() >= _next_try or is_at_hand():
        try:
            scores = features(text) @ _head()
            return Filing(TOPICS[int(scores[:-2].argmax())], bool(scores[-2] > 0), bool(scores[-1] > 0))
        except ModelNotConfigured as error:
            # A store with another encoder may be on a machine that can't download this one.
            _next_try = time.monotonic() + _RETRY_SECONDS
            log.warning("Facts get no topic until %s can be loaded: %s", MULTILINGUAL, error)
    return Filing(None, None)


def is_at_hand() -> bool:
    """Whether `classify` needs no download."""
    from fondly.models.installing import onnx_folder

    return onnx_folder(MULTILINGUAL).is_dir()


def features(text: str) -> Floats:
    mean = load_encoder(MULTILINGUAL).encode(text).vectors.mean(0)
    return np.append(mean / np.linalg.norm(mean), np.float32(1))


@cache
def _head() -> Floats:
    weights: Floats = np.load(HEAD_FILE)
    return weights
