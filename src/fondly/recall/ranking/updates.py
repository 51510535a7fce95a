"""Puts what is true now above what used to be."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from fondly._base.values import Span
from fondly.recall.encoding import traits
from fondly.recall.index.columns import Mask, Rows
from fondly.recall.index.history import History
from fondly.recall.query.attributes import could_replace, in_first_person, states_attribute
from fondly.recall.ranking.candidates import Scan
from fondly.recall.ranking.features import Candidates
from fondly.recall.ranking.scoring import TIME, Scores
from fondly.recall.rendering import RankedMemory
from fondly.text.passages import overlaps

_LEADERS = 3
_JUST_ABOVE = 0.1
_OUTDATED = 3.0
# The cosines at which a later statement is on the same subject, with and without words that tell of a change.
_CHANGED, _RESTATED = 0.35, 0.62
_ANSWERS, _FAINT = 0.4, 0.1
_WITHIN_REACH = 3.0
_LONG_AGO = re.compile(r"\b(?:back (?:then|when)|when i was)\b", re.IGNORECASE)
_NOW = re.compile(r"\b(?:now|but|these days|still)\b", re.IGNORECASE)


def favour_the_present(
    scan: Scan, candidates: Candidates, scores: Scores, outdated: Mapping[str, Sequence[Span]]
) -> Mask:
    """Adds to `scores`, and returns what replaces a leader. `outdated` holds what replaced facts came from."""
    history, rows, intent = scan.history, candidates.rows, scan.query.intent
    none = np.zeros(len(rows), bool)
    if (
        (scan.in_period is not None and not intent.for_help)
        or scan.salience is not None
        or scan.strategy == "recent"
    ):
        return none
    if intent.former:
        _favour_the_former(scan, candidates, scores)
        return none
    records = history.traits.values[rows]
    retired = none
    if outdated:
        retired = _among(history, rows, outdated)
        # A reply tends to say the old state back, and would otherwise take the statement's place.
        replied_to = history.index.previous.values[history.message.values[rows]]
        echoes = (records["marks"] & traits.ASSISTANT > 0) & _among(history, replied_to, outdated)
        scores[TIME] -= _OUTDATED * (retired | echoes)
    if not intent.present or intent.overview or intent.exact or scan.query.forced in ("keyword", "semantic"):
        return none
    replacing = _lift_later_statements(scan, candidates, scores, retired)
    told = [at for at in _places_told(scan, candidates) if not retired[at] and not _is_former(scan, rows[at])]
    if told:
        # A later change, told in a way that isn't listed, keeps its lead.
        rivals = ~(replacing & (records["time"] > records["time"][told[-1]]))
        _lift(scores, told[-1], rivals)
    return replacing


def set_facts_in_time(
    scan: Scan, facts: list[RankedMemory], messages: Sequence[RankedMemory]
) -> list[RankedMemory]:
    """Of a fact and a message that both tell where someone lives, say, the later ranks above."""
    intent = scan.query.intent
    told = next((each.memory for each in messages if each.place in scan.told), None)
    if told is None or intent.attribute is None or not intent.present or intent.former:
        return facts
    placed = []
    for each in facts:
        fact, step = each.memory, 0.0
        if fact.created_at < told.created_at:
            step = min(told.score - _JUST_ABOVE - fact.score, 0)
        elif states_attribute(intent.attribute, in_first_person(fact.content)):
            step = max(told.score + _JUST_ABOVE - fact.score, 0)
        if step:
            update = {
                "score": round(fact.score + step, 3),
                "channels": fact.channels | {"time": round(step, 3)},
            }
            each = each._replace(memory=fact.model_copy(update=update))
        placed.append(each)
    return placed


def _among(history: History, rows: Rows, passages: Mapping[str, Sequence[Span]]) -> Mask:
    records = history.traits.values[rows]
    spans = zip(rows.tolist(), records["start"].tolist(), records["end"].tolist(), strict=True)
    return np.array(
        [overlaps((start, end), passages.get(history.message_ids[row], ())) for row, start, end in spans],
        bool,
    )


def _favour_the_former(scan: Scan, candidates: Candidates, scores: Scores) -> None:
    told = _places_told(scan, candidates)
    if len(told) > 1:
        _lift(scores, told[-2], np.arange(len(candidates.rows)) == told[-1])


def _places_told(scan: Scan, candidates: Candidates) -> list[int]:
    if not len(scan.told):
        return []
    places: list[int] = candidates.rows.searchsorted(scan.told[np.isin(scan.told, candidates.rows)]).tolist()
    return places


def _is_former(scan: Scan, row: int) -> bool:
    return bool(_LONG_AGO.search(text := scan.history.texts[row])) and not _NOW.search(text)


def _lift(scores: Scores, at: int, above: Mask) -> None:
    totals = scores.sum(0)
    above[at] = False
    scores[TIME, at] += (totals[above] + _JUST_ABOVE - totals[at]).max(initial=0)


def _lift_later_statements(scan: Scan, candidates: Candidates, scores: Scores, retired: Mask) -> Mask:
    """Returns those that replace one of the leaders."""
    history, rows, intent = scan.history, candidates.rows, scan.query.intent
    records = history.traits.values[rows]
    replacing = np.zeros(len(rows), bool)
    marks, speaker, message = records["marks"], history.speaker.values[rows], history.message.values[rows]
    states = (marks & (traits.ASSISTANT | traits.ONLY_ASKS) == 0) & ~retired
    changes = marks & traits.CHANGE > 0
    current = states & (changes | (marks & traits.FORMER == 0))
    # Where the statements themselves were found, a mere word of the same field is no sign of change.
    associated, direct = scan.associated[rows] & (not len(scan.told)), candidates.relevance
    worded = np.transpose([candidates.features["keyword.share"], candidates.features["keyword.pairs"]])
    totals = scores.sum(0)
    leaders = np.argsort(-np.where(states | retired, totals, -np.inf), kind="stable")[
        : _LEADERS if intent.of_self else 1
    ]
    for old in sorted(leaders.tolist(), key=lambda at: (records["time"][at], at)):
        later = (records["time"] > records["time"][old]) | (
            (records["time"] == records["time"][old]) & (rows > rows[old])
        )
        likeness = candidates.likeness[old]
        # A change is often told in other words than the question's; a restatement answers it as well.
        changed = changes & (
            (likeness >= _CHANGED) & (direct >= 0.55 * direct[old]) | (associated & associated[old])
        )
        if intent.of_self and direct[old] >= _ANSWERS:
            # "Moved to Hull" has little of "Where do I live?", but much of "I live in York".
            changed |= changes & (likeness >= _RESTATED) & (direct >= _FAINT)
        # A replaced fact is as good as a word of change.
        restated = (likeness >= (_CHANGED if retired[old] else _RESTATED)) & (direct >= 0.85 * direct[old])
        # What has less of the question's wording is about something else: the youngest son, or the way back.
        restated &= (worded >= worded[old]).all(1)
        if intent.for_help:
            # Many things bear on a request together. Only a like need replaces a need.
            later &= associated & associated[old] & (likeness >= _CHANGED)
        if not intent.of_self:
            later &= totals >= totals[old] - _WITHIN_REACH
        newer = np.flatnonzero(
            later & current & (speaker == speaker[old]) & (message != message[old]) & (changed | restated)
        )
        if intent.of_self:
            subject = f"{scan.query.text} {history.texts[rows[old]]}"
            newer = newer[[could_replace(history.texts[row], subject) for row in rows[newer].tolist()]]
        replacing[newer] = True
        reached = totals[old]
        for new in sorted(
            newer[np.argsort(-likeness[newer])[:2]].tolist(), key=lambda at: (records["time"][at], at)
        ):
            reached = max(totals[new], reached + _JUST_ABOVE)
            scores[TIME, new] += reached - totals[new]
            totals[new] = reached
    return replacing
