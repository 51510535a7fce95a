"""Puts what is true now above what used to be."""

from collections.abc import Mapping, Sequence

import numpy as np

from fondly.recall import traits
from fondly.recall.candidates import Scan
from fondly.recall.features import Examined
from fondly.recall.scoring import TIME, Scores
from fondly.text.passages import overlaps
from fondly.values import Span

_LEADERS = 3
_JUST_ABOVE = 0.1
_OUTDATED = 3.0
# The cosines at which a later statement is on the same subject, with and without words that tell of a change.
_CHANGED, _RESTATED = 0.4, 0.62
_WITHIN_REACH = 3.0


def favour_the_present(
    scan: Scan, examined: Examined, scores: Scores, outdated: Mapping[str, Sequence[Span]]
) -> None:
    """Adds to `scores`. `outdated` holds the passages that replaced facts came from."""
    history, rows, intent = scan.history, examined.rows, scan.question.intent
    if intent.former or intent.periods or scan.strategy == "recent":
        return
    records = history.traits.values[rows]
    retired = np.zeros(len(rows), bool)
    if outdated:
        spans = zip(rows.tolist(), records["start"].tolist(), records["end"].tolist(), strict=True)
        retired[:] = [
            overlaps((start, end), outdated.get(history.message_ids[row], ())) for row, start, end in spans
        ]
        scores[TIME] -= _OUTDATED * retired
    if not intent.present or intent.exact or scan.question.forced in ("keyword", "semantic"):
        return

    marks, speaker, message = records["marks"], history.speaker.values[rows], history.message.values[rows]
    states = (marks & (traits.ASSISTANT | traits.ONLY_ASKS) == 0) & ~retired
    changes = marks & traits.CHANGE > 0
    current = states & (changes | (marks & traits.FORMER == 0))
    associated, direct = scan.associated[rows], examined.relevance
    totals = scores.sum(0)
    leaders = np.argsort(-np.where(states | retired, totals, -np.inf), kind="stable")[
        : _LEADERS if intent.of_self else 1
    ]
    for old in sorted(leaders.tolist(), key=lambda at: (records["time"][at], at)):
        later = (records["time"] > records["time"][old]) | (
            (records["time"] == records["time"][old]) & (rows > rows[old])
        )
        likeness = examined.likeness[old]
        # A change is often told in other words than the question's; a restatement answers it as well.
        changed = changes & (
            (likeness >= _CHANGED) & (direct >= 0.55 * direct[old]) | (associated & associated[old])
        )
        restated = (likeness >= _RESTATED) & (direct >= 0.85 * direct[old])
        if not intent.of_self:
            later &= totals >= totals[old] - _WITHIN_REACH
        newer = np.flatnonzero(
            later & current & (speaker == speaker[old]) & (message != message[old]) & (changed | restated)
        )
        reached = totals[old]
        for new in sorted(
            newer[np.argsort(-likeness[newer])[:2]].tolist(), key=lambda at: (records["time"][at], at)
        ):
            reached = max(totals[new], reached + _JUST_ABOVE)
            scores[TIME, new] += reached - totals[new]
            totals[new] = reached
