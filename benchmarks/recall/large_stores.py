"""Stores of up to 100,000 messages, made by dealing a data set's sentences into new messages.

Each sentence is encoded once and a message's token vectors are those of its sentences, which saves
encoding 130,000 messages. Sizes, keywords and the spread of the vectors are those of real text.
"""

import random
import re
from dataclasses import replace
from datetime import timedelta
from functools import cache
from unittest.mock import patch

import numpy as np

from benchmarks.recall.stores import kept_store, load_history
from fondly.models.encoder import Encoder, Tokens

SITTING = 25
OTHERS = 1000
_SENTENCE = re.compile(r"\S.*?(?:[.!?:](?= )|$)")
_encode_once = cache(Encoder.encode)


def _encode_by_sentence(encoder, text):
    vectors, spans = [], []
    for sentence in _SENTENCE.finditer(text):
        tokens = _encode_once(encoder, sentence[0])
        vectors.append(tokens.vectors[1:-1])
        spans += [(start + sentence.start(), end + sentence.start()) for start, end in tokens.spans[1:-1]]
    return Tokens(np.concatenate(vectors), spans)


def dealt_sittings(histories, count, seed=0):
    """The first history's speakers say, in messages of its shape, sentences from all the histories."""
    chance = random.Random(seed)
    sentences, shapes = (
        _pack(tuple(line.content for each in histories for line in each.lines)),
        histories[0].lines,
    )
    lines = [
        replace(
            shape := shapes[number % len(shapes)],
            content=" ".join(chance.choices(sentences, k=len(_SENTENCE.findall(shape.content)))),
            created_at=histories[0].now - timedelta(minutes=10 * (count - number)),
        )
        for number in range(count)
    ]
    return [lines[start : start + SITTING] for start in range(0, count, SITTING)]


@cache
def _pack(contents):
    found = [each for content in contents for each in _SENTENCE.findall(" ".join(content.split()))]
    return [each if each[-1] in ".!?:" else each + "." for each in found]


def large_store(work, histories, count, others=0):
    """One person with `count` messages, stored between those of `others` people with a sitting each."""

    def build(engine):
        engine.core.recall.load()
        sittings = dealt_sittings(histories, count)
        with patch.object(Encoder, "encode", _encode_by_sentence):
            for place, sitting in enumerate(sittings):
                load_history(engine, "person", [sitting])
                for other in range(place, others, len(sittings)):
                    load_history(engine, f"other-{other}", dealt_sittings(histories, SITTING, seed=other + 1))
        return {"asking": engine.create_conversation("person").id}

    return kept_store(work, f"dealt-{count}-{others}", build)
