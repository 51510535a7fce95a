"""Trains the layer that tells a query's subject from the words that only frame it, a token at a time.

python -m benchmarks.recall.train_subjects --realtalk DIR
"""

import argparse
from collections import Counter

import numpy as np
from scipy.optimize import minimize

from benchmarks.recall import datasets, network
from benchmarks.recall.examples import Example, read_examples
from fondly.models.encoder import MULTILINGUAL, load_encoder
from fondly.recall import fitted
from fondly.recall.encoding.embeddings import centre_of, unit
from fondly.text.words import STOP_WORDS

PENALTY = 0.3
RARE = 3


def verdict(example, span, templates):
    """1 for a token of the subject, 0 for one of the frame, and None if the labels don't tell."""
    text, (start, end) = example.text, span
    if "bare" in example.labels:
        return 0
    if any(0 <= text.find(word) < end and start < text.find(word) + len(word) for word in example.subjects):
        return None if text[start:end].strip().lower() in STOP_WORDS else 1
    if example.labels & {"overview", "said"}:
        return 0 if example.subjects and "{name}" not in example.template else None
    return 1 if templates <= RARE or not example.language else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    datasets.add_arguments(parser)
    encoder = load_encoder(MULTILINGUAL)
    examples = [each for each in read_examples() if each.mark == "?" and "follow" not in each.labels]
    for history in datasets.read_histories(parser.parse_args()):
        examples += [Example("?", each.text, frozenset(), each.text, "") for each in history.questions[::2]]
    tokens = [
        (each, span, each.text[slice(*span)].strip().lower(), vector)
        for each, encoded in ((each, encoder.encode(each.text)) for each in examples)
        for span, vector in zip(encoded.spans, encoded.vectors, strict=True)
    ]
    templates = Counter(word for word, _ in {(word, each.template) for each, _, word, _ in tokens})
    judged = [
        (vector, found)
        for each, span, word, vector in tokens
        if word.isalnum()
        and word not in STOP_WORDS
        and (found := verdict(each, span, templates[word])) is not None
    ]
    vectors = unit(np.array([vector for vector, _ in judged]) - centre_of(encoder))
    truth = np.array([found for _, found in judged])

    def loss(weights):
        own = weights[:-1]
        logits = vectors @ own + weights[-1]
        error = network.sigmoid(logits) - truth
        value = (np.logaddexp(0, logits) - truth * logits).sum() + PENALTY * own @ own
        return value, np.append(error @ vectors + 2 * PENALTY * own, error.sum())

    weights = minimize(loss, np.zeros(vectors.shape[1] + 1), jac=True, method="L-BFGS-B").x
    np.save(fitted.MULTILINGUAL / "subjects.npy", weights.astype(np.float32))
    print(f"Wrote the layer, from {len(truth)} tokens, {truth.mean():.0%} of them of a subject.")


if __name__ == "__main__":
    main()
