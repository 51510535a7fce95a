"""Seeded small talk, of about the length that people type."""

import random

_WHO = ["My sister", "My neighbour", "An old friend", "My manager", "Our plumber", "My cousin", "The vet"]
_DID = ["recommended", "complained about", "lent me", "finally sold", "asked about", "repaired", "lost"]
_WHAT = ["a tandem bicycle", "the blue canoe", "a sourdough starter", "the old piano", "a telescope", "a map"]
_WHERE = ["in Lisbon", "at the market", "after choir practice", "on the ferry", "during lunch", "by the lake"]
_ASKS = ["What do you remember about", "Who first mentioned", "When did I last tell you about"]

REPLY = (
    "That sounds like quite a day, and I remember you mentioning something like it before. "
    "How did it turn out in the end? I would love to hear the rest."
)


def lines(seed):
    """Two statements, then a question, without end."""
    pick = random.Random(seed).choice
    while True:
        for _ in range(2):
            yield f"{pick(_WHO)} {pick(_DID)} {pick(_WHAT)} {pick(_WHERE)}."
        yield f"{pick(_ASKS)} {pick(_WHAT)} {pick(_WHERE)}?"
