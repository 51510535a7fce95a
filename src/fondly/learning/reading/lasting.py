"""Tells whether a clause says something lasting about its speaker, in any language and with no chat model."""

from pathlib import Path

from fondly.models.encoder import MULTILINGUAL, load_encoder
from fondly.recall.fitted.head import load_head

HEAD_FILE = Path(__file__).with_name("lasting.npz")
"""`benchmarks/facts/fit_lasting.py` writes it."""
LASTING = 0.2
"""From this probability on, a clause is worth reading."""


def lastingness(clause: str) -> float:
    """A probability."""
    return float(load_head(HEAD_FILE).probabilities(load_encoder(MULTILINGUAL).encode(clause).vectors)[0])
