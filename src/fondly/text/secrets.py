"""Finds passwords, codes, keys, and card, account and identity numbers in text, in linear time."""

from collections.abc import Sequence

from fondly.text.secret_labels import labelled_secrets
from fondly.text.secret_shapes import shaped_secrets
from fondly.values import Span

MASK = "[secret]"


def find_secrets(text: str) -> list[Span]:
    """Where the secret values are, in order and without overlaps."""
    merged: list[Span] = []
    for start, end in sorted([*labelled_secrets(text), *shaped_secrets(text)]):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def looks_secret(text: str) -> bool:
    return bool(find_secrets(text))


def mask_secrets(text: str) -> str:
    """Each value becomes `[secret]`; the words around it stay."""
    return mask_spans(text, find_secrets(text))


def mask_spans(text: str, spans: Sequence[Span]) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return MASK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
