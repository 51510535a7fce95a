"""From a question to the memories that answer it, best first."""

from collections.abc import Collection

import numpy as np

from fondly.recall.encoding import traits
from fondly.recall.index.columns import Mask, Rows
from fondly.recall.index.facts import FactIndex
from fondly.recall.index.history import History
from fondly.recall.query.associations import associated_terms
from fondly.recall.query.parsed import ParsedQuery
from fondly.recall.ranking.candidates import Scan, pick, scan
from fondly.recall.ranking.features import Candidates, extract_features
from fondly.recall.ranking.matching import RELEVANT, search
from fondly.recall.ranking.resolutions import resolutions_of
from fondly.recall.ranking.scoring import CHANNELS, EMOTION, Scores, score
from fondly.recall.ranking.updates import favour_the_present, set_facts_in_time
from fondly.recall.rendering import RankedMemory
from fondly.recall.types import Strategy
from fondly.storage.columns import to_microseconds

CANDIDATES = 80
_MOST_CANDIDATES = 600
_TOKENS_A_CANDIDATE = 60
_FAINT = 0.1
_CLEAR = 0.3
_SMALL_TALK = 0.15
_WHEN_UNSURE = 3
_ODDS_BELOW_BEST = 9.0
_LONG_LIST = 32
_MOST_RECENT = 20
_MOST_FACTS = 16
_FURTHER_PASSAGE = 2.0
_ALIKE = 0.85
_FELT = 0.25
# What a step of relevance is worth as a score, to set facts among messages.
_SCORE_A_RELEVANCE = 12.0


def rank(
    history: History, facts: FactIndex, query: ParsedQuery, budget: int, shown_facts: Collection[str]
) -> tuple[Strategy, list[RankedMemory]]:
    scanned = scan(history, query)
    rows = pick(scanned, min(max(CANDIDATES, budget // _TOKENS_A_CANDIDATE), _MOST_CANDIDATES))
    reliefs = resolutions_of(scanned, rows)
    if reliefs:
        rows = np.union1d(rows, list(reliefs))
    ranked: list[RankedMemory] = []
    offset = 0.0
    if len(rows):
        candidates = extract_features(scanned, rows)
        scores = score(scanned, candidates)
        favour_the_present(scanned, candidates, scores, facts.outdated)
        admitted = _admitted(scanned, candidates, scores.sum(0))
        for row, (upset, places_after) in reliefs.items():
            at, cause = rows.searchsorted([row, upset])
            if admitted[cause]:
                admitted[at] = True
                scores[EMOTION, at] += max(
                    scores[:, cause].sum() - 0.1 * places_after - scores[:, at].sum(), 0
                )
        ranked = _listed(scanned, candidates, scores, admitted)
        if ranked:
            offset = ranked[0].memory.score - _SCORE_A_RELEVANCE * float(candidates.relevance[admitted].max())
    if facts.rows:
        known = _facts(scanned, facts, offset, shown_facts)
        ranked += set_facts_in_time(scanned, known, ranked)
        ranked.sort(key=lambda each: -each.memory.score)
    return scanned.strategy, ranked


def _admitted(scanned: Scan, candidates: Candidates, totals: Scores) -> Mask:
    """Which candidates show some sign of relevance."""
    query, rows, direct = scanned.query, candidates.rows, candidates.relevance
    intent, marks = query.intent, scanned.history.marks.values[rows]
    if scanned.strategy == "recent":
        return np.argsort(np.argsort(-totals)) < (len(rows) if query.forced else _MOST_RECENT)
    if query.forced == "keyword":
        return candidates.features["keyword.share"] > 0
    in_period = None if scanned.in_period is None else scanned.in_period[rows]
    emotion_match = (
        np.zeros(len(rows), bool) if scanned.emotion_match is None else scanned.emotion_match[rows] >= _FELT
    )
    if not intent.topic and query.forced in (None, "temporal", "emotional"):
        if intent.feeling is not None:
            return (
                (emotion_match | (direct >= _CLEAR))
                if in_period is None
                else in_period & (emotion_match | ~(emotion_match & in_period).any())
            )
        if in_period is not None:
            return in_period
        if intent.of_assistant:
            replies: Mask = marks & traits.ASSISTANT > 0
            return np.asarray(
                replies & (totals >= np.sort(totals[replies])[-_MOST_RECENT:].min(initial=np.inf)), bool
            )

    # The more passages there are, the better the best of them matches by chance.
    floor = RELEVANT + 0.02 * max(np.log10(len(scanned.history.index) / 30), 0)
    # Small talk resembles other small talk without bearing on it.
    floor += 0 if intent.topic or intent.for_own_name else _SMALL_TALK
    sure = (direct >= floor) | scanned.associated[rows] & (marks & traits.ASSISTANT == 0)
    sure |= scanned.matcher.holds_rare_term(rows, intent.topic) & (direct >= _FAINT)
    if in_period is not None:
        sure |= in_period & (direct >= _FAINT / 2)
    if query.forced == "emotional" or (query.mood is not None and not intent.factual):
        sure |= emotion_match
    else:
        sure |= emotion_match & (direct >= _FAINT)
    if not sure.any():
        return np.asarray(sure, bool)
    # An answer may share nothing with the query but the question that it follows.
    answers = (candidates.relevance_before >= _CLEAR) & candidates.answers
    if intent.of_assistant:
        answers |= (candidates.relevance_before >= floor) & (marks & traits.ASSISTANT > 0)
    admitted: Mask = sure | answers
    if direct.max() >= _CLEAR:
        admitted |= (
            (direct >= _FAINT)
            & (totals >= totals[sure].max() - _ODDS_BELOW_BEST / 2)
            & (len(scanned.history.index) > CANDIDATES)
        )
    elif scanned.emotion_match is None and in_period is None:
        admitted &= totals >= np.sort(totals[admitted])[-_WHEN_UNSURE:][0]
    kept: Mask = admitted & (
        (totals >= totals[admitted].max() - _ODDS_BELOW_BEST)
        | (direct >= _CLEAR)
        | scanned.associated[rows]
        | emotion_match
    )
    return kept


def _listed(scanned: Scan, candidates: Candidates, scores: Scores, admitted: Mask) -> list[RankedMemory]:
    history, rows = scanned.history, candidates.rows
    order = np.lexsort((-rows, -scores.sum(0)))
    order = order[admitted[order]]
    if scanned.query.intent.topic and scanned.strategy != "recent":
        # Far down a long list, only what is nearly as likely as the best is worth its tokens.
        totals = scores[:, order].sum(0)
        order = order[(np.arange(len(order)) < _LONG_LIST) | (totals >= totals[:1] - _ODDS_BELOW_BEST / 3)]
    order = order[~_repeats(history, candidates, order)]
    # Each further passage of one message gives way to other messages.
    message = history.message.values[rows[order]]
    scores[CHANNELS.index("form"), order] -= _FURTHER_PASSAGE * np.log1p(
        np.tril(message[:, None] == message, -1).sum(1)
    )
    order = order[np.argsort(-scores[:, order].sum(0), kind="stable")]
    added = scores[:, order].round(3)
    channels = [{name: value for name, value in zip(CHANNELS, each) if value} for each in added.T.tolist()]  # noqa: B905
    found = history.memories(rows[order], scores[:, order].sum(0).round(3).tolist(), channels)
    return list(
        map(RankedMemory, found, history.token_count.values[rows[order]].tolist(), rows[order].tolist())
    )


def _repeats(history: History, candidates: Candidates, order: Rows) -> Mask:
    """Those that add no keyword to a better one from the same speaker, and don't contradict it."""
    rows = candidates.rows[order]
    repeats = np.zeros(len(order), bool)
    kind = history.marks.values[rows] & (
        traits.ASSISTANT | traits.NEGATION | traits.FORMER | traits.ONLY_ASKS
    )
    speaker = history.speaker.values[rows]
    alike = (
        (candidates.likeness[order][:, order] >= _ALIKE)
        & (kind[:, None] == kind)
        & (speaker[:, None] == speaker)
    )
    counts = history.index.term_count.values[rows]
    alike &= counts[:, None] <= counts
    for worse in np.flatnonzero(np.tril(alike, -1).any(1)).tolist():
        better = rows[:worse][alike[worse, :worse] & ~repeats[:worse]].tolist()[:3]
        said = history.index.term_hashes(rows[worse])
        repeats[worse] = any(said <= history.index.term_hashes(row) for row in better)
    return repeats


def _facts(scanned: Scan, facts: FactIndex, offset: float, shown: Collection[str]) -> list[RankedMemory]:
    query, intent = scanned.query, scanned.query.intent
    also = np.concatenate(
        [np.empty(0, np.intp), *facts.index.postings.find(associated_terms(intent))]
    ).tolist()
    floor = RELEVANT - 0.04
    if intent.recent and intent.of_self and query.forced is None:
        also = list(range(1, len(facts.rows) + 1))[-_MOST_FACTS:]
    elif not intent.topic and (intent.periods or intent.of_assistant):
        return []
    found = []
    for hit in search(facts.index, scanned.matcher.query, _MOST_FACTS + len(shown), floor, also):
        fact = facts.rows[hit.row - 1]
        if fact.id in shown or (query.forced == "keyword" and not hit.channels["keyword"]):
            continue
        channels = {
            name: round(_SCORE_A_RELEVANCE * value, 3) for name, value in hit.channels.items() if value
        }
        channels["fact"] = round(offset + (-2.0 if intent.former or query.forced == "recent" else 0.5), 3)
        if intent.periods and not any(a <= to_microseconds(fact.said_at) < b for a, b in query.windows()):
            channels["time"] = -4.0
        found.append(
            RankedMemory(
                facts.memory(hit.row, round(sum(channels.values()), 3), channels), fact.token_count, 0
            )
        )
    return found
