"""Trains the emotion head on GoEmotions' train split, and scores it on dev.

python -m benchmarks.recall.train_emotions GOEMOTIONS_FOLDER --work DIR
"""

import argparse
import pickle
from pathlib import Path

import numpy as np

from benchmarks.recall.datasets import f1_scores, read_goemotions
from fondly.models.encoder import load_encoder
from fondly.recall.emotion.head import HEAD_FILE, TOKEN_OFFSET, TOKEN_STEP, coarse_tokens
from fondly.settings import Settings

HIDDEN = 256
BATCH = 64
EPOCHS = 8
RATE = 2e-3
DECAY = 0.1
DROPOUT = 0.3
HELD_BACK = 3000


def encoded(encoder, texts, cache):
    if not cache.exists():
        cache.write_bytes(pickle.dumps([coarse_tokens(encoder.encode(text).vectors) for text in texts]))
    return pickle.loads(cache.read_bytes())


def forward(weights, comments):
    lengths = np.array([len(tokens) for tokens in comments])
    starts = np.cumsum(lengths) - lengths
    tokens = (np.concatenate(comments).astype(np.float32) - TOKEN_OFFSET) * np.float32(TOKEN_STEP)
    hidden = np.maximum(tokens @ weights[0] + weights[1], 0)
    rows = np.split(hidden, starts[1:])
    pooled = np.hstack([[row.max(0) for row in rows], [row.mean(0) for row in rows]])
    return tokens, hidden, lengths, pooled


def sigmoid(logits):
    return 0.5 + 0.5 * np.tanh(logits / 2)


def gradients(weights, comments, truth, random):
    tokens, hidden, lengths, pooled = forward(weights, comments)
    kept = (random.random(pooled.shape, np.float32) > DROPOUT) / np.float32(1 - DROPOUT)
    error = (sigmoid((pooled * kept) @ weights[2] + weights[3]) - truth) / len(comments)
    back = (error @ weights[2].T) * kept
    at_maximum = hidden == np.repeat(pooled[:, :HIDDEN], lengths, axis=0)
    through_mean = np.repeat(back[:, HIDDEN:] / lengths[:, None].astype(np.float32), lengths, axis=0)
    inner = (np.repeat(back[:, :HIDDEN], lengths, axis=0) * at_maximum + through_mean) * (hidden > 0)
    return [tokens.T @ inner, inner.sum(0), (pooled * kept).T @ error, error.sum(0)]


def train(comments, truth):
    """AdamW, with a rate that falls to nothing."""
    random = np.random.default_rng(0)
    weights = [
        random.normal(0, 0.02, (comments[0].shape[1], HIDDEN)).astype(np.float32),
        np.zeros(HIDDEN, np.float32),
        random.normal(0, 0.02, (2 * HIDDEN, truth.shape[1])).astype(np.float32),
        np.log(truth.mean(0)),
    ]
    means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
    batches = [
        batch
        for _ in range(EPOCHS)
        for batch in np.array_split(random.permutation(len(comments)), len(comments) // BATCH)
    ]
    for step, batch in enumerate(batches, 1):
        rate = RATE * min(step / 200, 1 - step / len(batches))
        slopes = gradients(weights, [comments[at] for at in batch], truth[batch], random)
        for weight, slope, mean, square in zip(weights, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            weight -= rate * (mean / (np.sqrt(square) + 1e-8) + DECAY * weight * (weight.ndim == 2))
    return weights


def predict(weights, comments, threshold):
    chances = sigmoid(forward(weights, comments)[3] @ weights[2] + weights[3])
    return (chances >= threshold) | (chances == chances.max(1, keepdims=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("goemotions", type=Path, help="holds train.tsv, dev.tsv and labels.txt")
    parser.add_argument("--work", type=Path, required=True, help="keeps the encoded comments")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    encoder = load_encoder(Settings().encoder)

    labels, texts, truth = read_goemotions(options.goemotions, "train")
    comments = encoded(encoder, texts, options.work / "goemotions-train.pickle")
    weights = train(comments[HELD_BACK:], truth[HELD_BACK:].astype(np.float32))
    threshold = max(
        np.arange(0.2, 0.51, 0.025),
        key=lambda level: f1_scores(predict(weights, comments[:HELD_BACK], level), truth[:HELD_BACK])[0],
    )

    step = np.abs(weights[0]).max(0) / 127
    whole = np.round(weights[0] / step)
    scale = step * np.float32(TOKEN_STEP)
    np.savez_compressed(
        HEAD_FILE,
        labels=labels,
        token_weights=whole.astype(np.int8),
        token_scale=scale,
        token_bias=weights[1] - TOKEN_OFFSET * whole.sum(0) * scale,
        label_weights=weights[2],
        label_bias=weights[3],
        threshold=threshold,
        encoder_bytes=encoder.model_bytes,
    )
    _, texts, truth = read_goemotions(options.goemotions, "dev")
    comments = encoded(encoder, texts, options.work / "goemotions-dev.pickle")
    micro, macro = f1_scores(predict(weights, comments, threshold), truth)
    print(f"Wrote {HEAD_FILE.name}. On dev: micro-F1 {micro:.3f}, macro-F1 {macro:.3f}.")


if __name__ == "__main__":
    main()
