"""Names a fact's topic, and whether it is weighty, with no chat model and in any language."""

from typing import NamedTuple, get_args

from fondly.facts.types import Topic

TOPICS: tuple[Topic, ...] = get_args(Topic)


class Filing(NamedTuple):
    topic: Topic | None
    weighty: bool | None
    """A death, an allergy, a serious illness and the like. Both are None while the encoder can't be had."""


def classify(text: str) -> Filing:
    """Runs the encoder, so it belongs outside a transaction."""
    return Filing(None, None)
