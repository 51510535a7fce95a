"""The logistic regressions that weigh forgetting's signals. `benchmarks/forgetting/fit.py` fits them."""

import json
import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path

WEIGHTS = Path(__file__).with_name("weights.json")

Signals = dict[str, float]
Head = Mapping[str, float]


@cache
def load_heads() -> dict[str, Head]:
    heads: dict[str, Head] = json.loads(WEIGHTS.read_bytes())
    return heads


def chance(head: Head, signals: Signals) -> float:
    odds = head["bias"] + sum(weight * signals[name] for name, weight in head.items() if name != "bias")
    return 0.5 + 0.5 * math.tanh(odds / 2)
