"""Fits the head that names a fact's topic, its weight and whether it recurs, and scores it on the held-out examples.

    python benchmarks/topics/fit.py [--score-only]

All the examples are model-written and model-labelled.
"""

import argparse
import csv
from pathlib import Path

import numpy as np

from fondly.facts.topics import HEAD_FILE, TOPICS, classify, features

PENALTY = 2e-4
# Under a half, since a missed allergy costs more than a trifle that is kept in a prompt.
WEIGHTY_FROM = 0.35
YEARLY_WEIGHT = 4


def examples(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(f"{name}.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def softmax_regression(inputs: np.ndarray, labels: list[int]) -> np.ndarray:
    wanted = np.eye(max(labels) + 1)[labels]
    weights, velocity = np.zeros((2, inputs.shape[1], wanted.shape[1]))
    for _ in range(1000):
        odds = np.exp(inputs @ weights)
        error = odds / odds.sum(1, keepdims=True) - wanted
        velocity = 0.95 * velocity + inputs.T @ error / len(inputs) + PENALTY * weights
        weights = weights - velocity
    return weights


def fit() -> None:
    rows = examples("examples")
    inputs = np.array([features(row["text"]) for row in rows])
    topics = softmax_regression(inputs, [TOPICS.index(row["topic"]) for row in rows])
    weight = np.diff(softmax_regression(inputs, [int(row["weighty"]) for row in rows]))
    weight[-1] -= np.log(WEIGHTY_FROM / (1 - WEIGHTY_FROM))
    # The other examples teach it what is no date at all.
    dated = [row for row in examples("yearly") if row["split"] == "fit"]
    rest = [at for at, row in enumerate(rows) if row["topic"] != "age"]
    both = np.vstack([[features(row["text"]) for row in dated] * YEARLY_WEIGHT, inputs[rest]])
    labels = [int(row["yearly"]) for row in dated] * YEARLY_WEIGHT + [0] * len(rest)
    yearly = np.diff(softmax_regression(both, labels))
    np.save(HEAD_FILE, np.hstack([topics, weight, yearly]).astype(np.float32))


def score() -> None:
    results = [(row, classify(row["text"])) for row in examples("held_out")]
    print(f"Topic right: {sum(row['topic'] == found.topic for row, found in results)} of {len(results)}")
    for label, title in (("1", "Weighty facts found"), ("0", "Others taken for weighty")):
        flagged = [bool(found.weighty) for row, found in results if row["weighty"] == label]
        print(f"{title}: {sum(flagged)} of {len(flagged)}")
    for label, title in (("1", "Yearly dates found"), ("0", "Other dates taken for yearly")):
        held_out = (row for row in examples("yearly") if (row["split"], row["yearly"]) == ("held_out", label))
        flagged = [classify(row["text"]).yearly for row in held_out]
        print(f"{title}: {sum(flagged)} of {len(flagged)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--score-only", action="store_true")
    if not parser.parse_args().score_only:
        fit()
    score()
