"""Trains a `Head` with NumPy."""

import numpy as np

from fondly.recall.fitted.head import TOKEN_OFFSET, TOKEN_STEP

BATCH = 64
RATE = 2e-3
DECAY = 0.1
DROPOUT = 0.3


def forward(weights, texts, random=None, noise=0):
    lengths = np.array([len(tokens) for tokens in texts])
    starts = np.cumsum(lengths) - lengths
    tokens = (np.concatenate(texts).astype(np.float32) - TOKEN_OFFSET) * np.float32(TOKEN_STEP)
    if noise:
        # With few examples, noise keeps it from learning them by heart.
        tokens += noise * (random.random(tokens.shape, np.float32) - 0.5)
    hidden = np.maximum(tokens @ weights[0] + weights[1], 0)
    rows = np.split(hidden, starts[1:])
    pooled = np.hstack([[row.max(0) for row in rows], [row.mean(0) for row in rows]])
    return tokens, hidden, lengths, pooled


def sigmoid(logits):
    return 0.5 + 0.5 * np.tanh(logits / 2)


def gradients(weights, texts, truth, counted, random, noise):
    tokens, hidden, lengths, pooled = forward(weights, texts, random, noise)
    kept = (random.random(pooled.shape, np.float32) > DROPOUT) / np.float32(1 - DROPOUT)
    error = (sigmoid((pooled * kept) @ weights[2] + weights[3]) - truth) * counted / len(texts)
    back = (error @ weights[2].T) * kept
    width = hidden.shape[1]
    at_maximum = hidden == np.repeat(pooled[:, :width], lengths, axis=0)
    through_mean = np.repeat(back[:, width:] / lengths[:, None].astype(np.float32), lengths, axis=0)
    inner = (np.repeat(back[:, :width], lengths, axis=0) * at_maximum + through_mean) * (hidden > 0)
    return [tokens.T @ inner, inner.sum(0), (pooled * kept).T @ error, error.sum(0)]


def train(texts, truth, counted, width, epochs, noise=0):
    """AdamW, with a rate that falls to nothing. `counted` is what each label of each text counts for."""
    random = np.random.default_rng(0)
    weights = [
        random.normal(0, 0.02, (texts[0].shape[1], width)).astype(np.float32),
        np.zeros(width, np.float32),
        random.normal(0, 0.02, (2 * width, truth.shape[1])).astype(np.float32),
        np.log(truth.mean(0) + 1e-4),
    ]
    means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
    batches = [
        batch
        for _ in range(epochs)
        for batch in np.array_split(random.permutation(len(texts)), len(texts) // BATCH)
    ]
    for step, batch in enumerate(batches, 1):
        rate = RATE * min(step / 200, 1 - step / len(batches))
        slopes = gradients(weights, [texts[at] for at in batch], truth[batch], counted[batch], random, noise)
        for weight, slope, mean, square in zip(weights, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            weight -= rate * (mean / (np.sqrt(square) + 1e-8) + DECAY * weight * (weight.ndim == 2))
    return weights


def logits(weights, texts):
    batches = (texts[at : at + 256] for at in range(0, len(texts), 256))
    return np.concatenate([forward(weights, batch)[3] @ weights[2] + weights[3] for batch in batches])


def save(path, weights, labels, threshold=0.5):
    step = np.abs(weights[0]).max(0) / 127
    whole = np.round(weights[0] / step)
    scale = step * np.float32(TOKEN_STEP)
    np.savez_compressed(
        path,
        labels=labels,
        token_weights=whole.astype(np.int8),
        token_scale=scale,
        token_bias=weights[1] - TOKEN_OFFSET * whole.sum(0) * scale,
        label_weights=weights[2],
        label_bias=weights[3],
        threshold=threshold,
    )
