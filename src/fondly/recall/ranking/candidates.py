"""The first stage: a scan of the whole history picks the few rows that are worth a close look."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from fondly.models.encoder import Floats
from fondly.recall.emotion.families import NEARNESS
from fondly.recall.encoding.traits import ASSISTANT, INTRODUCTION
from fondly.recall.index.columns import Mask, Rows, best_rows
from fondly.recall.index.history import History
from fondly.recall.query.associations import associated_terms
from fondly.recall.query.attributes import states_attribute
from fondly.recall.query.parsed import ParsedQuery, named_speakers
from fondly.recall.ranking.matching import Matcher
from fondly.recall.types import Strategy

DAY = 86_400_000_000
# A code that this few passages hold makes each a candidate, whatever else it is about.
_FEW = 5
_MOST_TOLD = 3
_MOST_READ = 300
_LATEST_ROWS = 40


@dataclass(frozen=True)
class Scan:
    """What is known of every row."""

    history: History
    query: ParsedQuery
    matcher: Matcher
    strategy: Strategy
    speakers: list[int]
    """Those that the query names."""
    associated: Mask
    told: Rows
    """The person's latest statements of the attribute that the query asks about, oldest first."""
    in_period: Mask | None
    """Said in a period that the query names, or speaking of it."""
    emotion_match: Floats | None
    """How strongly it holds the feeling that is asked about, or that the person has now."""


def scan(history: History, query: ParsedQuery) -> Scan:
    speakers, embedding = named_speakers(history, query)
    matcher = Matcher(history.index, embedding, query.hidden)
    associated = np.zeros(len(history.index) + 1, bool)
    if terms := associated_terms(query.intent):
        associated[np.concatenate(history.index.postings.find(terms))] = True
    if query.intent.for_own_name:
        associated |= history.marks.values & INTRODUCTION > 0
    told = _told(history, query)
    associated[told] = True
    strategy = query.forced or _choose_strategy(query, matcher)
    in_period = _in_period(history, query) if query.intent.periods else None
    emotion_match = _emotion_match(history, query) if strategy == "emotional" else None
    return Scan(history, query, matcher, strategy, speakers, associated, told, in_period, emotion_match)


def _told(history: History, query: ParsedQuery) -> Rows:
    attribute = query.intent.attribute
    if attribute is None or query.forced not in (None, "hybrid", "temporal"):
        return np.empty(0, np.intp)
    rows = np.setdiff1d(np.concatenate(history.index.postings.find(attribute.terms)), query.hidden)
    rows = rows[(history.marks.values[rows] & ASSISTANT == 0) & ~history.repeated.values[rows]]
    newest_first = rows[np.argsort(history.time.values[rows], kind="stable")][::-1][:_MOST_READ].tolist()
    telling = (row for row in newest_first if states_attribute(attribute, history.texts[row]))
    return np.array(list(islice(telling, _MOST_TOLD))[::-1], np.intp)


def _choose_strategy(query: ParsedQuery, matcher: Matcher) -> Strategy:
    intent = query.intent
    if intent.feeling is not None:
        return "emotional"
    if intent.periods and (intent.is_question or query.mood is None):
        return "temporal"
    if intent.recent:
        return "recent"
    if intent.exact or not query.embedding.understood:
        return "keyword"
    if query.mood is not None:
        return "emotional"
    return "hybrid" if matcher.terms or not intent.topic else "semantic"


def _in_period(history: History, query: ParsedQuery) -> Mask:
    time, traits = history.time.values, history.traits.values
    inside = np.zeros(len(time), bool)
    for start, end in query.windows():
        inside |= (time >= start) & (time < end)
    dated = history.dated_rows.values
    first, last = traits["about_first"][dated], traits["about_last"][dated]
    for period in query.intent.periods:
        start, end = period.first.toordinal(), period.last.toordinal()
        inside[dated[(first <= end) & (last >= start) & (last - first <= end - start + 7)]] = True
    return inside


def _emotion_match(history: History, query: ParsedQuery) -> Floats:
    wanted = query.intent.feeling if query.intent.feeling is not None else query.mood
    near = np.ones(len(NEARNESS), np.float32) if wanted is None else (NEARNESS * wanted / wanted.max()).max(1)
    emotion_match = np.zeros(len(history.index) + 1, np.float32)
    for family in np.flatnonzero(near > 0.2).tolist():
        np.maximum(emotion_match, history.feelings[family].values * (near[family] / 255), out=emotion_match)
    emotion_match[query.hidden] = 0
    return emotion_match


def pick(scanned: Scan, count: int) -> Rows:
    history, matcher, intent = scanned.history, scanned.matcher, scanned.query.intent
    if scanned.strategy == "recent":
        return _best(scanned, np.minimum(history.time.values, 2**62).astype(np.float64), count)
    keyword, meaning = {"keyword": (1.5, 0.5), "semantic": (0.0, 1.5)}.get(
        scanned.query.forced or "", (0.5, 1.0)
    )
    own = keyword * matcher.keyword + meaning * matcher.meaning
    own[scanned.associated] += 0.1
    index = history.index
    promise = own + 0.4 * own.take(index.previous.values) + 0.2 * own.take(index.following.values)
    of_assistant = (history.marks.values & ASSISTANT).astype(np.float32)
    promise += of_assistant * (0.2 if intent.of_assistant else 0 if intent.for_summary else -0.25)
    if intent.of_assistant and not intent.topic:
        promise[-_LATEST_ROWS:] += 0.2 * of_assistant[-_LATEST_ROWS:]
    promise += history.standing.values
    promise[scanned.told] += 1
    if len(scanned.speakers) == 1:
        promise += np.float32(0.25) * (history.speaker.values == scanned.speakers[0])
    if scanned.in_period is not None:
        promise += np.float32(0.2 if intent.topic else 5) * scanned.in_period
        for start, end in scanned.query.windows()[:2]:
            promise += np.float32(0.25) * (
                (history.time.values >= start) & (history.time.values < end + 7 * DAY)
            )
    for term, holders in zip(matcher.terms, matcher.holders, strict=True):
        if term in intent.exact and len(holders) <= _FEW:
            promise[holders] += 1
    if scanned.emotion_match is not None:
        promise += (0.3 if intent.topic and intent.is_question else 1.0) * scanned.emotion_match
    return _best(scanned, promise, count)


def _best(scanned: Scan, promise: NDArray[np.floating], count: int) -> Rows:
    repeated = scanned.history.repeated.values
    promise[repeated if scanned.in_period is None else repeated & ~scanned.in_period] = -np.inf
    promise[scanned.matcher.hidden] = -np.inf
    rows = best_rows(promise, count)
    return rows[promise[rows] > -np.inf]
