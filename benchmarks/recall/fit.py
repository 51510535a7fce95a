"""Fits the ranker of `FONDLY_ENCODER`, the default or the English one, on the histories given, into the package.

python -m benchmarks.recall.fit --locomo FILE --realtalk DIR --beam DIR --prefeval DIR --xpersona DIR --work DIR
"""

import argparse
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize

from benchmarks.recall import datasets
from benchmarks.recall.stores import history_store
from fondly import Engine
from fondly.models.encoder import MULTILINGUAL
from fondly.recall import fitted
from fondly.recall.ranking import ranker, scoring
from fondly.settings import Settings

PENALTY = 1e-3
# Evidence need only be among the first several, not first.
PLACES = 8
FEATURES = {
    "keyword": "share pairs",
    "tokens": "rare all close best stand_out when_dated",
    "neighbours": "tokens_nearby tokens_nearby_of_others tokens_stand_out keywords_near cosine_near says_more "
    "answers_a_match",
    "time": "said_near_then about_then dated_when_asked told_already_when_asked",
    "speaker": "named assistant assistant_for_overview assistant_for_summary",
    "form": "size new_words continues only_asks of_self event taste_for_request bears_on_request in_the_area "
    "names_when_asked",
    "expansion": "typical best_in_conversation like_the_best repeats_earlier crowded_for_overview",
}
SET_SHARES = {"LoCoMo": 0.4, "REALTALK": 0.28, "BEAM": 0.14, "PrefEval": 0.1, "XPersona": 0.08}


@dataclass(frozen=True)
class Example:
    """One question's candidates."""

    history: datasets.History
    question: datasets.Question
    keys: list[str]
    features: dict[str, np.ndarray]


def collect(history, work):
    """Asks each question, and keeps the features that the ranker saw."""
    path, built = history_store(work, history)
    examples = []

    def keep(scan, candidates):
        keys = [built["keys"][scan.history.message_ids[row]] for row in candidates.rows]
        examples.append(Example(history, question, keys, candidates.features))
        return np.zeros((len(scoring.CHANNELS), len(keys)))

    with Engine(path) as engine, patch.object(ranker, "score", keep):
        for question in history.questions:
            engine.get_context(built["asking"], query=question.text, now=history.now)
    return examples


class Problem:
    """Softmax cross-entropy, in which each evidence message competes with the candidates that are none."""

    def __init__(self, examples):
        self.examples = examples
        self.names = [f"{channel}.{name}" for channel, names in FEATURES.items() for name in names.split()]
        self.features = np.concatenate(
            [np.array([each.features[name] for name in self.names], np.float32).T for each in examples]
        )
        self.asked = np.repeat(np.arange(len(examples)), [len(each.keys) for each in examples])
        messages = {}
        found = np.array(
            [
                messages.setdefault((at, key), len(messages)) if key in each.question.evidence else -1
                for at, each in enumerate(examples)
                for key in each.keys
            ]
        )
        self.is_evidence, self.message = found >= 0, found[found >= 0]
        self.message_asked = np.array([at for at, _ in messages])
        sizes = Counter(each.history.source for each in examples)
        self.importance = np.array(
            [
                SET_SHARES[e.history.source] / sizes[e.history.source] / len(e.question.evidence)
                for e in examples
            ]
        )

    def fit(self, without_histories=(), without=()):
        """`without` names channels or features."""
        used = np.array(
            [name not in without and name.partition(".")[0] not in without for name in self.names]
        )
        spread = self.features.std(0) + 1e-6
        scaled = ((self.features - self.features.mean(0)) / spread * used).astype(np.float32)
        training = np.array([each.history.key not in without_histories for each in self.examples])
        importance = (self.importance * training)[self.message_asked]

        def loss(weights):
            odds = np.exp((scaled @ weights.astype(np.float32)).astype(float))
            right = np.bincount(self.message, odds[self.is_evidence])
            wrong = np.bincount(self.asked, odds * ~self.is_evidence) / PLACES
            both = right + wrong[self.message_asked]
            slope = (
                odds
                * np.bincount(self.message_asked, importance / both, len(self.examples))[self.asked]
                / PLACES
            )
            slope[self.is_evidence] = (
                odds[self.is_evidence] * (importance / both - importance / right)[self.message]
            )
            value = importance @ np.log(both / right) + PENALTY * weights @ weights
            return value, slope.astype(np.float32) @ scaled + 2 * PENALTY * weights

        weights = minimize(loss, np.zeros(len(used)), jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
        return {
            name: round(float(weight), 3) for name, weight in zip(self.names, weights / spread, strict=True)
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    datasets.add_arguments(parser)
    parser.add_argument("--work", type=Path, required=True, help="keeps the stores")
    options = parser.parse_args()
    examples = [
        each for history in datasets.read_histories(options) for each in collect(history, options.work)
    ]
    weights = Problem(examples).fit()
    path = (fitted.MULTILINGUAL if Settings().encoder == MULTILINGUAL else fitted.ENGLISH) / "ranker.json"
    path.write_text(json.dumps(weights, indent=2) + "\n")
    print(f"Wrote {len(weights)} weights, from {len(examples)} questions, to {path.name}.")


if __name__ == "__main__":
    main()
