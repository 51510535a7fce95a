"""Turns features into scores: the fitted weights, and on top of them what each strategy adds."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fondly.recall.encoding import traits
from fondly.recall.ranking.candidates import DAY, Scan
from fondly.recall.ranking.features import Candidates

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
WEIGHTS: dict[str, float] = json.loads(WEIGHTS_FILE.read_text())
CHANNELS = ("keyword", "semantic", "tokens", "neighbours", "expansion", "time", "speaker", "form", "emotion")
KEYWORD, SEMANTIC, TOKENS, NEIGHBOURS, EXPANSION, TIME, SPEAKER, FORM, EMOTION = range(len(CHANNELS))
_CHANNEL_OF = [CHANNELS.index(name.partition(".")[0]) for name in WEIGHTS]

Scores = NDArray[np.float64]
"""A row a channel, a column a candidate. The unit is the log of the odds of being what was asked for."""


def fitted_scores(candidates: Candidates) -> Scores:
    weights = np.zeros((len(CHANNELS), len(WEIGHTS)))
    weights[_CHANNEL_OF, np.arange(len(WEIGHTS))] = list(WEIGHTS.values())
    return np.asarray(weights @ np.array([candidates.features[name] for name in WEIGHTS], float), np.float64)


def score(scan: Scan, candidates: Candidates) -> Scores:
    """The public sets hold few questions of these kinds, so these weights are set rather than fitted."""
    scores = fitted_scores(candidates)
    query, rows, features = scan.query, candidates.rows, candidates.features
    intent, marks = query.intent, scan.history.marks.values[rows]
    assistant = marks & traits.ASSISTANT > 0

    # The weights come from long histories. In a short one there is little to compare, and own words decide.
    scores[SEMANTIC] += 10 * np.exp(-len(scan.history.index) / 100) * candidates.relevance
    if query.forced == "keyword":
        scores[[SEMANTIC, TOKENS, NEIGHBOURS, EXPANSION, FORM]] = 0
        scores[KEYWORD] = 10 * features["keyword.share"]
    elif query.forced == "semantic":
        scores[[KEYWORD, TOKENS, NEIGHBOURS, EXPANSION, FORM]] = 0
        scores[SEMANTIC] = 20 * features["semantic.cosine"]
    elif query.forced in ("emotional", "temporal"):
        scores *= 0.5
    if scan.strategy == "keyword":
        scores[KEYWORD] += 2 * features["keyword.share"] + 3 * _holds_exact_terms(scan, candidates)
    if scan.strategy == "recent":
        scores[:] = 0
        scores[TIME] = -0.25 * _newness_rank(scan, candidates)
        if query.forced is None:
            scores[FORM] = -2.0 * (marks & traits.ONLY_ASKS > 0)
            scores[SPEAKER] = -0.3 * features["speaker.assistant"]
    if scan.in_period is None and (
        scan.strategy == "temporal" or (intent.recent and scan.emotion_match is not None)
    ):
        scores[TIME] -= 2 * np.log1p(_age_in_days(scan, candidates))
    elif scan.strategy in ("temporal", "emotional") and scan.in_period is not None:
        scores[TIME] += (4 if query.forced or intent.of_self or intent.of_us else 0.5) * scan.in_period[rows]
    if scan.emotion_match is not None:
        scores[EMOTION] = _weight_of_feeling(scan) * scan.emotion_match[rows] * (1 - 0.5 * assistant)
    if intent.for_own_name:
        scores[FORM] += 8 * (marks & (traits.INTRODUCTION | traits.ASSISTANT) == traits.INTRODUCTION)
    if intent.of_assistant and query.forced is None:
        scores[SPEAKER] += 5 * assistant + 3 * (intent.for_advice & assistant & (marks & traits.ADVICE > 0))
        if not intent.topic and scan.in_period is None:
            scores[TIME] -= 0.8 * np.log1p(_age_in_days(scan, candidates))
    if intent.former:
        scores[TIME] += 1.0 * (marks & traits.FORMER > 0)
    # A question that was only asked holds no answer, however well it matches the same question asked again.
    if intent.is_question and scan.strategy != "recent":
        scores[FORM] -= 12 * (marks & traits.ONLY_ASKS > 0) * np.maximum(features["semantic.cosine"] - 0.5, 0)
    if not (intent.of_assistant or intent.for_summary or query.forced or scan.strategy == "recent"):
        _put_statements_before_echoes(scan, candidates, scores)
    return scores


def _weight_of_feeling(scan: Scan) -> float:
    query = scan.query
    if query.intent.feeling is not None and not query.intent.topic:
        return 30
    return 16 if query.forced else 5 if query.intent.feeling is None else 8


def _put_statements_before_echoes(scan: Scan, candidates: Candidates, scores: Scores) -> None:
    """A reply often says a statement back in words closer to the query's. The person's own come first."""
    rows, marks = candidates.rows, scan.history.marks.values
    before = scan.history.index.previous.values[rows]
    places = rows.searchsorted(before).clip(max=len(rows) - 1)
    echoes = (rows[places] == before) & (marks[rows] & traits.ASSISTANT > 0)
    echoes &= marks[before] & (traits.ASSISTANT | traits.ASKS | traits.OF_SELF) == traits.OF_SELF
    echoes &= candidates.relevance_before >= 0.4 * candidates.relevance
    totals = scores.sum(0)
    scores[SPEAKER, places[echoes]] += np.maximum(totals[echoes] + 0.2 - totals[places[echoes]], 0)


def _holds_exact_terms(scan: Scan, candidates: Candidates) -> NDArray[np.float64]:
    exact = [place for place, term in enumerate(scan.matcher.terms) if term in scan.query.intent.exact]
    bits = scan.matcher.term_bits[candidates.rows] & sum(1 << place for place in exact)
    return np.asarray(np.bitwise_count(bits) / max(len(exact), 1), np.float64)


def _age_in_days(scan: Scan, candidates: Candidates) -> NDArray[np.float64]:
    return np.asarray(
        np.abs(scan.query.microseconds - scan.history.time.values[candidates.rows]) / DAY, np.float64
    )


def _newness_rank(scan: Scan, candidates: Candidates) -> NDArray[np.intp]:
    return np.argsort(np.lexsort((-candidates.rows, -scan.history.time.values[candidates.rows])))
