"""Finds what ended an earlier bad feeling, by following its conversation until the mood lifts."""

import numpy as np

from fondly.recall.emotion.families import VALENCE
from fondly.recall.encoding.traits import ASSISTANT
from fondly.recall.index.columns import Rows
from fondly.recall.ranking.candidates import Scan

_EPISODES = 6
_STRONG = 0.4
_LOOK_AHEAD = 10
_LIFTED = 0.2 * 255


def resolutions_of(scan: Scan, rows: Rows) -> dict[int, tuple[int, int]]:
    """For each row that brought or told of relief: the candidate that was upset, and how soon after it to rank."""
    query, history = scan.query, scan.history
    if scan.emotion_match is None or (query.mood is None and not query.intent.for_remedy):
        return {}
    marks, following = history.marks.values, history.index.following.values
    upset = rows[(scan.emotion_match[rows] >= _STRONG) & (marks[rows] & ASSISTANT == 0)]
    upset = upset[
        np.argsort(-(scan.emotion_match[upset] + scan.matcher.meaning[upset]), kind="stable")[:_EPISODES]
    ]
    hidden = set(scan.matcher.hidden.tolist())
    found: dict[int, tuple[int, int]] = {}
    for start in upset.tolist():
        path = [start]
        while len(path) <= _LOOK_AHEAD and (row := int(following[path[-1]])) not in hidden:
            path.append(row)
        pleasure = history.traits.values["feeling"][path] @ VALENCE
        lifted = [at for at in range(1, len(path)) if pleasure[at] >= _LIFTED]
        # The person's own relief says more than an assistant's cheer.
        at = next((at for at in lifted if not marks[path[at]] & ASSISTANT), lifted[0] if lifted else 0)
        if at:
            if at > 1 and marks[path[at - 1]] & ASSISTANT:
                found.setdefault(path[at - 1], (start, 1))
            found.setdefault(path[at], (start, 2))
    return found
