"""Encodes messages and facts. This is the slow half of storing them, and needs no transaction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from zoneinfo import ZoneInfo

import numpy as np

from fondly._base.values import Emotion, Span
from fondly.recall.emotion.families import feeling, nearest_family
from fondly.recall.emotion.inference import infer_emotions
from fondly.recall.encoding.embeddings import Embedder, Embedding, ReadPassage
from fondly.recall.encoding.traits import ASSISTANT, TRAITS, Traits, days_spoken_of, marks_of
from fondly.recall.types import Utterance
from fondly.text.passages import closed_up, outside, overlaps, split_passages
from fondly.text.secrets import MASK, find_secrets


@dataclass(frozen=True)
class EncodedMessage:
    emotions: list[Emotion]
    name: str | None
    texts: list[str]
    codes: list[Embedding]
    traits: Traits
    """A record a passage, still without the message's time and place."""


EncodedFact = Embedding


def encode_messages(
    embedder: Embedder, utterances: Sequence[Utterance], zone: ZoneInfo
) -> list[EncodedMessage]:
    cut = [(each, recallable_passages(each.content, each.forgotten_spans)) for each in utterances]
    coded = embedder.read_passages([(text, each.name) for each, passages in cut for _, text in passages])
    return [
        _message(embedder, each, passages, list(islice(coded, len(passages))), zone) for each, passages in cut
    ]


def _message(
    embedder: Embedder,
    utterance: Utterance,
    passages: Sequence[tuple[Span, str]],
    coded: Sequence[ReadPassage],
    zone: ZoneInfo,
) -> EncodedMessage:
    texts, codes = [text for _, text in passages], [each.code for each in coded]
    given = utterance.emotions
    if given and utterance.forgotten_spans:
        # Those that were inferred came from the forgotten words too.
        given = [each for each in given if not each.inferred] or None
    emotions = infer_emotions(embedder.fitted.emotions, coded) if given is None else list(given)

    felt = np.rint(255 * feeling(emotions, partial(nearest_family, embedder.encoder)))
    today = utterance.created_at.astimezone(zone).date()
    role = ASSISTANT if utterance.role == "assistant" else 0
    records = [
        (0, 0, 0, *span, *days_spoken_of(text, each.signs, today), marks_of(text, each.signs) | role, felt)
        for (span, text), each in zip(passages, coded, strict=True)
    ]
    return EncodedMessage(emotions, utterance.name, texts, codes, np.array(records, TRAITS))


def recallable_passages(content: str, forgotten: Sequence[Span] = ()) -> list[tuple[Span, str]]:
    """Each passage without what is forgotten of it, and with its secrets masked. None is blank."""
    # Found in the whole text, since a cut may part a secret from the words that give it away.
    secrets = find_secrets(content)
    passages = []
    for span in split_passages(content):
        text = closed_up(_masked(content, part, secrets) for part in outside(span, forgotten))
        # A forgotten clause may leave only its full stop in the next passage.
        if any(map(str.isalnum, text)) if overlaps(span, forgotten) else text:
            passages.append((span, text))
    return passages


def _masked(content: str, span: Span, secrets: Sequence[Span]) -> str:
    at, end = span
    pieces = []
    for secret_start, secret_end in secrets:
        if secret_start < end and at < secret_end:
            pieces += [content[at:secret_start], MASK]
            at = secret_end
    return "".join([*pieces, content[at:end]])
