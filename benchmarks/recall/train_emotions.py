"""Trains the default encoder's emotion head on GoEmotions' train split and our own cases, and scores it on dev.

python -m benchmarks.recall.train_emotions GOEMOTIONS_FOLDER
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.recall import network
from benchmarks.recall.datasets import f1_scores, read_goemotions
from benchmarks.recall.examples import STRENGTHS, read_examples
from fondly.models.encoder import MULTILINGUAL, load_encoder
from fondly.recall import fitted
from fondly.recall.fitted.head import coarse_tokens

WIDTH, EPOCHS = 256, 7
HELD_BACK = 2000
OWN_REPEATS = 6


def predict(weights, comments, threshold):
    chances = network.sigmoid(network.logits(weights, comments))
    return (chances >= threshold) | (chances == chances.max(1, keepdims=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("goemotions", type=Path, help="holds train.tsv, dev.tsv and labels.txt")
    parser.add_argument("--comments", type=int, help="use only the first so many")
    options = parser.parse_args()
    encoder = load_encoder(MULTILINGUAL)

    def encoded(texts):
        return [coarse_tokens(encoder.encode(text).vectors) for text in texts]

    theirs, texts, truth = read_goemotions(options.goemotions, "train")
    comments, truth = encoded(texts[: options.comments]), truth[: options.comments]
    own = [each._replace(labels=each.labels - STRENGTHS) for each in read_examples() if each.mark == "~"]
    labels = theirs + sorted({label for each in own for label in each.labels} - {*theirs})
    wanted = np.vstack(
        [
            np.pad(truth[HELD_BACK:], ((0, 0), (0, len(labels) - len(theirs)))),
            [[label in each.labels for label in labels] for each in own] * OWN_REPEATS,
        ]
    ).astype(np.float32)
    counted = np.ones_like(wanted)
    # Its raters couldn't choose our labels, so their absence says less.
    counted[: len(truth) - HELD_BACK, len(theirs) :] = 0.2
    training = comments[HELD_BACK:] + encoded(each.text for each in own) * OWN_REPEATS
    weights = network.train(training, wanted, counted, WIDTH, EPOCHS)

    def scores(comments, truth, threshold):
        return f1_scores(predict(weights, comments, threshold)[:, : len(theirs)], truth)

    levels = np.arange(0.2, 0.51, 0.05)
    threshold = max(levels, key=lambda level: scores(comments[:HELD_BACK], truth[:HELD_BACK], level)[0])
    network.save(fitted.MULTILINGUAL / "emotions.npz", weights, labels, threshold)
    _, texts, truth = read_goemotions(options.goemotions, "dev")
    print("On dev: micro-F1 {:.3f}, macro-F1 {:.3f}.".format(*scores(encoded(texts), truth, threshold)))


if __name__ == "__main__":
    main()
