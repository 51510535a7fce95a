"""Discounts a clause's chance by the length of the history.

The heads were fitted on short talks in which the thing comes up. Among thousands of messages many resemble it by
accident, so a clause must be surer, unless it has the thing's rare words or is close to a message that tells it.
"""

import math
from collections import defaultdict

from fondly.conversations.types import StoredMessage

NEARBY = 5
"""How many messages away talk is still on the same matter."""
_SHORT_HISTORY = 30
_STEEPNESS = 0.8


class Rarity:
    def __init__(self) -> None:
        self.messages = 0
        self._nearby: dict[str, set[int]] = defaultdict(set)

    def note_telling(self, message: StoredMessage) -> None:
        self._nearby[message.conversation_id].update(range(message.seq - NEARBY, message.seq + NEARBY + 1))

    def is_nearby(self, message: StoredMessage) -> bool:
        return message.seq in self._nearby[message.conversation_id]

    def discounted(self, chance: float, share: float) -> float:
        """`share` is how much of the thing's words the clause has, each counted by its rarity."""
        factor = math.pow(max(self.messages / _SHORT_HISTORY, 1), _STEEPNESS * (1 - share))
        return chance / (chance + factor * (1 - chance))
