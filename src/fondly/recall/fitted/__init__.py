"""What was fitted to each encoder's vectors, in a folder for each. `benchmarks/recall` writes the files."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from fondly.models.encoder import Floats
from fondly.recall.fitted.head import Head, load_head
from fondly.recall.fitted.wording import load_wording

FOLDER = Path(__file__).parent
ENGLISH, MULTILINGUAL = FOLDER / "english", FOLDER / "multilingual"
_SAME_ENCODER = 0.98
WORDING_SHARE = 0.4
# New wordings share fewer words with the examples than those do with each other.
_WORDING_ALONE = 0.7

Signs = dict[str, float]
"""How likely a text is to be of each kind. `benchmarks/recall/examples.py` explains the kinds."""


@dataclass(frozen=True)
class Fitted:
    weights: dict[str, float]
    """The ranker's, by feature."""
    emotions: Head | None = None
    kinds: Head | None = None
    generic: Floats | None = None
    """A direction that short texts in other languages share, whatever they mean. Queries are cleared of it."""
    subjects: Floats | None = None
    """A logistic layer over a query's unit token vectors, with its bias last."""

    def chances_of_subject(self, tokens: Floats) -> list[float]:
        if self.subjects is None:
            return []
        return list((0.5 + 0.5 * np.tanh((tokens @ self.subjects[:-1] + self.subjects[-1]) / 2)).tolist())

    def signs(self, text: str, vectors: Floats) -> Signs:
        wording = load_wording(FOLDER / "wording.npz")
        evidence = wording.evidence(text)
        if self.kinds is None:
            logits = evidence + wording.bias + _WORDING_ALONE
        else:
            logits = self.kinds.logits(vectors) + WORDING_SHARE * evidence
        return dict(zip(wording.labels, (0.5 + 0.5 * np.tanh(logits / 2)).tolist(), strict=True))


def fitted_to(centre: Floats) -> Fitted:
    """An encoder is known by its mean vector, whatever its name. Any other gets no heads."""
    for folder in (MULTILINGUAL, ENGLISH):
        known = np.load(folder / "centre.npy")
        lengths = np.linalg.norm(known) * np.linalg.norm(centre)
        if known.shape == centre.shape and known @ centre > _SAME_ENCODER * lengths:
            return _load(folder)
    return Fitted(_load(ENGLISH).weights)


@cache
def _load(folder: Path) -> Fitted:
    return Fitted(
        json.loads((folder / "ranker.json").read_text()),
        load_head(folder / "emotions.npz"),
        load_head(folder / "kinds.npz"),
        *(np.load(folder / name) for name in ("generic.npy", "subjects.npy") if folder == MULTILINGUAL),
    )
