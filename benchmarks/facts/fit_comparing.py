"""Fits the head that tells whether a statement ends or repeats a fact. Run `python -m benchmarks.facts.fit_comparing`.

The lines of `pairs_*.txt` are model-written: `label|earlier|later`, where `e` ends, `s` says the same and `b` leaves
both true. It prints its scores on a quarter of the earlier facts, left out of a first fit.
"""

import zlib
from pathlib import Path

import numpy as np

from benchmarks.recall.network import logits, save, sigmoid, train
from fondly.learning.reading.comparing import HEAD_FILE, aligned
from fondly.learning.reading.meaning import Meanings
from fondly.recall.fitted.head import coarse_tokens

LABELS = {"e": "ends", "s": "repeats"}
FAR_APART = 0.35


def pairs(meanings):
    """The written ones, and as many as a third drawn at random, since most facts have nothing to do with the news."""
    paths = sorted(Path(__file__).parent.glob("pairs_*.txt"))
    written = [line.split("|") for path in paths for line in path.read_text("utf-8").splitlines()]
    random = np.random.default_rng(0)
    places = random.integers(len(written), size=len(written) // 3)
    drawn = [(written[at][1], written[at - random.integers(10, 150)][2]) for at in places]
    return written, [["b", old, new] for old, new in drawn if meanings.nearness(old, new) < FAR_APART]


def main(meanings):
    written, drawn = pairs(meanings)
    rows = [coarse_tokens(aligned(meanings, old, new)) for _, old, new in written + drawn]
    truth = np.array([[label == each for each in LABELS] for label, _, _ in written + drawn], "f")
    left_out = np.array([zlib.crc32(old.encode()) % 4 == 0 for _, old, _ in written + drawn])

    def fitted(places):
        return train(
            [rows[at] for at in places], truth[places], np.ones_like(truth[places]), 160, 10, noise=2
        )

    judged = np.flatnonzero(left_out[: len(written)])
    chances = sigmoid(logits(fitted(np.flatnonzero(~left_out)), [rows[at] for at in judged]))
    for label, found, right in zip(LABELS.values(), chances.T, truth[judged].T > 0, strict=True):
        for least in (0.3, 0.5, 0.8):
            hits, slips = (found[right] >= least).mean(), (found[~right] >= least).mean()
            print(f"{label} at {least}: {hits:.0%} of those that do, {slips:.0%} of those that don't")
    save(HEAD_FILE, fitted(np.arange(len(rows))), list(LABELS.values()))


if __name__ == "__main__":
    main(Meanings())
