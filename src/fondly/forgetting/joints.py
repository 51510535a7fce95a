"""Mends the cuts that fall inside a clause, as in "Tobias | and I broke up". A fitted head tells which."""

from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from fondly._base.values import Span
from fondly.models.encoder import MULTILINGUAL, Floats, load_encoder
from fondly.recall.encoding.embeddings import unit
from fondly.text.clauses import ends_sentence

HEAD_FILE = Path(__file__).with_name("joints.npy")
"""`benchmarks/forgetting/fit_joints.py` writes it."""
_CHARACTERS_BESIDE = 80


def mended(text: str, spans: list[Span]) -> list[Span]:
    """`spans` are clauses of the text, in order, and may leave some out."""
    found = spans[:1]
    for left, right in pairwise(spans):
        before, after = text[slice(*left)], text[slice(*right)]
        is_joint = not text[left[1] : right[0]].strip(" ") and not ends_sentence(before)
        if is_joint and features(before, after) @ _head() > 0.5:
            found[-1] = (found[-1][0], right[1])
        else:
            found.append(right)
    return found


def features(before: str, after: str) -> Floats:
    """The token before the cut and the two after it, as the encoder sees them in their sentence."""
    before = before[-_CHARACTERS_BESIDE:]
    encoded = load_encoder(MULTILINGUAL).encode(f"{before} {after[:_CHARACTERS_BESIDE]}")
    vectors = unit(encoded.vectors)
    cut = next((at for at, (_, end) in enumerate(encoded.spans) if end > len(before) + 1), len(vectors))
    around = vectors.take([cut - 1, cut, cut + 1], axis=0, mode="clip") - vectors.mean(0)
    return np.append(around, np.float32(1))


@cache
def _head() -> Floats:
    weights: Floats = np.load(HEAD_FILE)
    return weights
