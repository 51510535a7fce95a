"""Which of the facts that stand a new statement may repeat or end. It takes a fitted head, and no chat model."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fondly._base.workers import runs_on
from fondly.learning.reading.meaning import Meanings
from fondly.models.encoder import Floats
from fondly.recall.fitted.head import load_head
from fondly.text.words import content_terms

HEAD_FILE = Path(__file__).with_name("comparing.npz")
"""`benchmarks/facts/fit_comparing.py` writes it."""
MAY_END = 0.15
"""From this probability on, an ending is worth a model's judgement."""

_FIGURES_AND_SIGNS = re.compile(r"\d+|(?<=\w)[+#−-]+(?!\w)")


class Chances(NamedTuple):
    ends: float
    repeats: float


@runs_on("encoding")
def compare(meanings: Meanings, old: str, new: str) -> Chances:
    ends, repeats = load_head(HEAD_FILE).probabilities(aligned(meanings, old, new)).tolist()
    return Chances(ends, 0 if _surely_differs(old, new) else repeats)


def aligned(meanings: Meanings, old: str, new: str) -> Floats:
    """A row for each token of both: its vector, how that differs from its match in the other, and how near it is."""
    sides = [_unit(meanings.tokens(each)) for each in (old, new)]
    rows = []
    for side, (own, other) in enumerate((sides, sides[::-1])):
        cosines = own @ other.T
        best = cosines.max(1, keepdims=True)
        marks = [side - 0.5, 2 * best - 1.2, (best > 0.9) - 0.3, 2 * meanings.nearness(old, new) - 1]
        # Repeated and scaled so that they weigh about as much as a vector.
        repeated = np.hstack(np.broadcast_arrays(*marks)).repeat(8, 1) * 0.15
        rows.append(np.hstack([own, own - _unit(np.exp(10 * cosines) @ other), repeated]))
    return np.vstack(rows).astype(np.float32)


def _surely_differs(old: str, new: str) -> bool:
    """What an encoder is blind to: another figure or sign, or the same things in another order."""
    if not set(_FIGURES_AND_SIGNS.findall(new)) <= set(_FIGURES_AND_SIGNS.findall(old)):
        return True
    before, after = content_terms(old), content_terms(new)
    return before != after and sorted(before) == sorted(after)


def _unit(rows: Floats) -> Floats:
    unit: Floats = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return unit
