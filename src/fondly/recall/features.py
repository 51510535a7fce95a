"""The second stage: what the fitted weights are applied to. A feature is named `channel.what`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fondly.models.encoder import Floats
from fondly.recall import traits
from fondly.recall.candidates import DAY, Scan
from fondly.recall.columns import Mask, Rows
from fondly.recall.matching import relevance

Features = dict[str, NDArray[Any]]
_REACH = 3
_SEEDS = 4


@dataclass(frozen=True)
class Examined:
    rows: Rows
    features: Features
    relevance: Floats
    """Of each row's own words, on the scale of `matching.relevance`."""
    relevance_before: Floats
    """The same of the passage before it."""
    likeness: Floats
    """The cosine of each pair of rows."""


def examine(scan: Scan, rows: Rows) -> Examined:
    index, matcher, marks = scan.history.index, scan.matcher, scan.history.marks.values
    # Each row, with the rows before it above and the rows after it below.
    around = [rows]
    for _ in range(_REACH):
        around = [index.previous.values[around[0]], *around, index.following.values[around[-1]]]
    window = np.array(around)
    before, after = window[_REACH - 1], window[_REACH + 1]

    distinct, places = np.unique(window[_REACH - 1 : _REACH + 2], return_inverse=True)
    matches = matcher.token_matches(distinct)[places.reshape(3, -1)]
    tokens = matches @ matcher.token_shares
    cosines = matcher.cosines(distinct)[places.reshape(3, -1)[:2]]
    direct = relevance(matcher.keyword[window[_REACH - 1 : _REACH + 1]], cosines, tokens[:2])
    # At the edge of a conversation, a row stands in for the neighbour that it lacks.
    tokens[0] = np.where(before > 0, tokens[0], 0.7 * tokens[1])
    tokens[2] = np.where(after > 0, tokens[2], 0.7 * tokens[1])
    meaning = matcher.meaning[window]
    bits = matcher.term_bits[window]
    pair, near, wide = matcher.shares(
        np.array(
            [bits[_REACH - 1] | bits[_REACH], *(np.bitwise_or.reduce(each) for each in (bits[1:-1], bits))]
        )
    )
    answers = ((marks[before] & traits.ASKS) > 0) & (
        scan.history.message.values[before] != scan.history.message.values[rows]
    )
    likeness = index.cosines(rows, index.vectors(rows))
    features: Features = {
        "keyword.share": matcher.keyword[rows],
        "keyword.density": matcher.keyword[rows] / np.sqrt(index.term_count.values[rows] + 4) * 4,
        "keyword.associated": scan.associated[rows],
        "semantic.cosine": meaning[_REACH],
        "semantic.raw": cosines[1],
        "tokens.match": tokens[1],
        "tokens.close": np.maximum(matches[1] - 0.4, 0) @ matcher.token_shares,
        "neighbours.tokens_with_before": np.maximum(matches[0], matches[1]) @ matcher.token_shares,
        "neighbours.tokens_with_both": matches.max(0) @ matcher.token_shares,
        "neighbours.tokens_before": tokens[0],
        "neighbours.tokens_after": tokens[2],
        "neighbours.answers": answers * np.maximum(tokens[0] - tokens[1], 0),
        "neighbours.answers_any": answers,
        "neighbours.cosine_before": meaning[_REACH - 1],
        "neighbours.cosine_two_before": meaning[_REACH - 2],
        "neighbours.cosine_after": meaning[_REACH + 1],
        "neighbours.cosine_two_after": meaning[_REACH + 2],
        "neighbours.cosine_near": meaning.max(0),
        "neighbours.keywords_with_before": pair,
        "neighbours.keywords_near": near,
        "neighbours.keywords_wide": wide,
        "neighbours.first_mention": matcher.shares(bits[_REACH] & ~np.bitwise_or.reduce(bits[:_REACH])),
        **_wider_keywords(scan, rows),
        **_time(scan, rows),
        **_speaker(scan, rows),
        **_form(scan, rows, window),
    }
    features |= _second_round(scan, rows, direct[1], likeness, features)
    return Examined(rows, features, direct[1], direct[0], likeness)


def _wider_keywords(scan: Scan, rows: Rows) -> Features:
    matcher, group, message = scan.matcher, scan.history.index.group.values, scan.history.message.values
    groups = len(scan.history.index.groups)
    in_conversation, in_message = np.zeros(groups, np.float32), np.zeros(len(rows), np.float32)
    for holders, share in zip(matcher.holders, matcher.term_shares, strict=True):
        counts = np.bincount(group[holders], minlength=groups)
        in_conversation += share * counts / (counts + 1)
        starts = message[holders]
        in_message += share * (starts[starts.searchsorted(message[rows]) % len(starts)] == message[rows])
    return {
        "neighbours.keywords_in_conversation": in_conversation[group[rows]],
        "neighbours.keywords_in_message": in_message,
    }


def _time(scan: Scan, rows: Rows) -> Features:
    record, intent = scan.history.traits.values[rows], scan.question.intent
    said_then = soon_after = about_then = np.zeros(len(rows))
    for (start, end), period in zip(scan.question.windows(), intent.periods, strict=True):
        said_then = np.maximum(said_then, (record["time"] >= start) & (record["time"] < end))
        days_off = np.maximum((record["time"] - end) / DAY, 3 * (start - record["time"]) / DAY)
        soon_after = np.maximum(soon_after, np.exp(-np.maximum(days_off, 0) / 5))
        about = (record["about_first"] <= period.last.toordinal()) & (
            record["about_last"] >= period.first.toordinal()
        )
        about_then = np.maximum(about_then, about & (record["about_last"] - record["about_first"] < 40))
    return {
        "time.said_then": said_then,
        "time.said_near_then": soon_after,
        "time.about_then": about_then,
        "time.dated": record["about_first"] > 0,
        "time.dated_when_asked": intent.when
        & ((record["about_first"] > 0) | (record["marks"] & traits.OF_TIME > 0)),
    }


def _speaker(scan: Scan, rows: Rows) -> Features:
    history, intent = scan.history, scan.question.intent
    assistant = (history.marks.values[rows] & traits.ASSISTANT > 0) & (not intent.of_assistant)
    one_named = scan.speakers[0] if len(scan.speakers) == 1 else -1
    return {"speaker.named": history.speaker.values[rows] == one_named, "speaker.assistant": assistant}


def _form(scan: Scan, rows: Rows, window: Rows) -> Features:
    history, intent = scan.history, scan.question.intent
    marks = history.marks.values[rows]

    def marked(mark: int) -> Mask:
        return marks & mark > 0

    return {
        "form.length": np.log(history.index.term_count.values[rows] + 2),
        "form.asks": marked(traits.ASKS),
        "form.only_asks": marked(traits.ONLY_ASKS),
        "form.of_self": marked(traits.OF_SELF),
        "form.event": marked(traits.EVENT),
        "form.change": marked(traits.CHANGE),
        "form.preference": marked(traits.PREFERENCE),
        "form.negation": marked(traits.NEGATION),
        "form.of_time": marked(traits.OF_TIME),
        "form.number": marked(traits.NUMBER),
        "form.number_when_asked": marked(traits.NUMBER) & intent.quantity,
        "form.names": marked(traits.NAMES),
        "form.names_when_asked": marked(traits.NAMES) & intent.name,
        "form.opens": window[0] == 0,
        "form.continues": history.message.values[rows] != rows,
    }


def _second_round(scan: Scan, rows: Rows, direct: Floats, likeness: Floats, features: Features) -> Features:
    """What the best few have in common leads to more of a list, and what only repeats them is held back."""
    rough = direct + 0.08 * features["speaker.named"] - 0.15 * features["speaker.assistant"]
    seeds = np.argsort(-rough, kind="stable")[:_SEEDS]
    others = likeness - np.diag(likeness.diagonal())
    centre = scan.history.index.vectors(rows[seeds]).mean(0)
    group = scan.history.index.group.values[rows]
    same = group[:, None] == group
    time = scan.history.time.values[rows]
    return {
        "expansion.like_the_best": scan.history.index.cosines(rows, scan.history.index.centred(centre)[None])[
            :, 0
        ],
        "expansion.is_seed": np.isin(np.arange(len(rows)), seeds),
        "expansion.repeats_better": (others * (rough[:, None] < rough)).max(1),
        "expansion.repeats_earlier": (others * (time[:, None] > time)).max(1),
        "expansion.typical": others.mean(1),
        "expansion.best_in_conversation": (same * rough).max(1),
        "expansion.better_in_conversation": np.log1p((same & (rough[:, None] < rough)).sum(1)),
        "expansion.rank": np.log1p((rough[:, None] < rough).sum(1)),
    }
