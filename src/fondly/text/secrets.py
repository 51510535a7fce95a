"""Finds passwords, codes, keys, and card, account and identity numbers in text, in linear time."""

from collections.abc import Sequence

from fondly._base.values import Span
from fondly.text.passages import merged
from fondly.text.secret_labels import labelled_secrets
from fondly.text.secret_shapes import shaped_secrets
from fondly.text.sentences import last_question

MASK = "[secret]"

_LONGEST_BARE_ANSWER = 120
_MOST_BARE_WORDS = 6


def find_secrets(text: str) -> list[Span]:
    """Where the secret values are, in order and without overlaps."""
    return merged([*labelled_secrets(text), *shaped_secrets(text)])


def looks_secret(text: str) -> bool:
    return bool(find_secrets(text))


def mask_secrets(text: str) -> str:
    """Each value becomes `[secret]`; the words around it stay."""
    return mask_spans(text, find_secrets(text))


def answered_secrets(question: str, answer: str) -> list[Span]:
    """Where the secrets in `answer` are, given that a bare `4821` is one when a PIN was asked for."""
    shift = len(question) + 1
    return [
        (max(start - shift, 0), end - shift)
        for start, end in find_secrets(f"{question} {answer}")
        if end > shift
    ]


def could_be_bare_secret(text: str) -> bool:
    return len(text) <= _LONGEST_BARE_ANSWER and len(text.split()) <= _MOST_BARE_WORDS


def mask_answer(previous: str, answer: str) -> str:
    """Masks a short answer to a `previous` message that asks for a secret."""
    asked = last_question(previous) if could_be_bare_secret(answer) else None
    return mask_spans(answer, answered_secrets(asked, answer)) if asked else answer


def mask_spans(text: str, spans: Sequence[Span]) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return MASK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
