"""Fits forgetting's heads, and writes `weights.json`. Run `python benchmarks/forgetting/fit.py`.

It prints each head's figures under cross-validation, in which no case is judged by a head that was fitted on it.
"""

import json
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from cases import FITTED_ON, Case, read, read_corrections
from fit_joints import fit_joints
from fit_probes import fit_probes

from fondly._base.values import Span
from fondly.forgetting.corrections import correction_signals
from fondly.forgetting.heads import WEIGHTS, Head, Signals, chance
from fondly.forgetting.joints import mended
from fondly.forgetting.judging import GOES, Judge, Kind, Said
from fondly.forgetting.meaning import meaning_of
from fondly.forgetting.mentions import mentions
from fondly.text.clauses import clause_spans
from fondly.text.passages import overlaps

FOLDS = 6
RIDGE = 4
STRANGERS = 5
SETTINGS = {"as written": 1, "with no other facts": 0.4, "among other talk": 0.3}
# The cases are full of look-alikes, from which a head would learn that sharing a word speaks against a clause.
NEVER_AGAINST = re.compile(r"(cosine|(least_)?covers|covered|terms|grams|telling.*|like_.*|.*topic.*)$")
NEVER_FOR = re.compile(r"beaten_|rivalled|half_")
meaning = cache(meaning_of)
clauses_of = cache(lambda text: mended(text, clause_spans(text)))


@dataclass
class Row:
    signals: Signals
    goes: bool
    weight: float


@dataclass
class History:
    case: Case
    judge: Judge
    messages: list[Said]
    setting: str

    def sure(self, judge: Judge, said: Said, span: Span) -> bool:
        return bool(self.case.about) and mentions(said.clause(span), judge.target, meaning)

    def labels(self) -> Iterator[tuple[str, bool | None]]:
        """Each clause, and whether it should go. None where the case doesn't say."""
        for said in self.messages:
            gone, kept = (
                [found.span() for each in patterns for found in re.finditer(each, said.text)]
                for patterns in (self.case.gone, self.case.kept)
            )
            for span in said.clauses:
                own = said.id.startswith(f"{self.case.id}/")
                label = own and (overlaps(span, gone) or (False if overlaps(span, kept) else None))
                yield said.clause(span), label

    def rows(self, signals: Sequence[Signals]) -> list[Row]:
        return [
            Row(each, bool(label), (0.3 if label is None else 1) * SETTINGS[self.setting])
            for each, (_, label) in zip(signals, self.labels(), strict=True)
        ]

    def alone(self) -> list[Row]:
        texts = [(said.clause(span), said.by_agent) for said in self.messages for span in said.clauses]
        return self.rows([self.judge.signals(*each) for each in texts])

    def in_context(self, alone: Head) -> list[Row]:
        self.judge.heads = {f"{self.judge.kind} alone": alone}
        return self.rows([each for _, _, each in self.judge.context_signals(self.messages, self.sure)])


def said_in(case: Case, apart: bool) -> list[Said]:
    """`apart` puts each exchange in a conversation of its own."""
    return [
        Said(
            f"{case.id}/{place}",
            each["content"],
            clauses_of(each["content"]),
            by_agent := each["role"] == "assistant",
            None if apart and not by_agent else f"{case.id}/{place - 1}",
        )
        for place, each in enumerate(case.messages)
    ]


def histories(case: Case, others: Sequence[Case]) -> Iterator[History]:
    """The case as it is, and spread among other cases' talk and facts, as in a long history."""
    target = meaning(case.about or case.going[0])
    kind: Kind = ("name" if case.id.startswith("names") else "subject") if case.about else "fact"
    theme = meaning((case.going or [target.text])[0]).vector
    unrelated = [
        each
        for each in others
        if all(meaning(fact).vector @ theme < 0.45 for fact in each.going + each.staying)
    ]
    strangers = random.Random(case.id).sample(unrelated, STRANGERS)
    own, crowd = (
        said_in(case, apart=False),
        [said for each in (case, *strangers) for said in said_in(each, apart=True)],
    )
    for setting, rivals, messages in (
        ("as written", case.staying, own),
        ("with no other facts", [], own),
        ("among other talk", case.staying + [fact for each in strangers for fact in each.staying], crowd),
    ):
        yield History(case, Judge(target, [*map(meaning, rivals)], meaning, kind, {}), messages, setting)


def fit(rows: Sequence[Row]) -> Head:
    """Leaves out the signals whose weights come out with the wrong sign."""
    names = list(rows[0].signals)
    while True:
        head = regression(rows, names)
        wrong = [each for each in names if (NEVER_AGAINST if head[each] < 0 else NEVER_FOR).match(each)]
        if not wrong:
            return head
        names = [each for each in names if each not in wrong]


def regression(rows: Sequence[Row], names: Sequence[str]) -> Head:
    """Newton's method, on signals that are scaled alike."""
    values = np.array([[row.signals[name] for name in names] for row in rows], float)
    goes, weight = np.array([(row.goes, row.weight) for row in rows], float).T
    mean, spread = values.mean(0), values.std(0) + 0.02
    scaled = np.c_[(values - mean) / spread, np.ones(len(rows))]
    ridge, found = np.diag([RIDGE] * len(names) + [0.01]), np.zeros(len(names) + 1)
    for _ in range(9):
        chances = 1 / (1 + np.exp(-scaled @ found))
        curvature = (scaled.T * (weight * chances * (1 - chances))) @ scaled + ridge
        found -= np.linalg.solve(curvature, scaled.T @ (weight * (chances - goes)) + ridge @ found)
    weights = found[:-1] / spread
    head = dict(zip(names, weights.tolist(), strict=True)) | {"bias": float(found[-1] - weights @ mean)}
    return {name: round(value, 3) for name, value in head.items()}


def fit_both(given: Sequence[History]) -> tuple[Head, Head]:
    alone = fit([row for each in given for row in each.alone()])
    return alone, fit([row for each in given for row in each.in_context(alone)])


def fit_clauses(kind: Kind, cases: Sequence[Case], others: Sequence[Case]) -> dict[str, Head]:
    made = [list(histories(case, others)) for case in cases]
    results = []
    for fold in range(FOLDS):
        alone, in_context = fit_both(
            [each for at, pair in enumerate(made) if at % FOLDS != fold for each in pair]
        )
        for history in (each for pair in made[fold::FOLDS] for each in pair):
            history.judge.heads = {f"{kind} alone": alone, f"{kind} in context": in_context}
            chances = [each for _, _, each in history.judge.in_context(history.messages, history.sure)]
            results += [
                (history, *label, each) for label, each in zip(history.labels(), chances, strict=True)
            ]
    report(kind, results)
    alone, in_context = fit_both([each for pair in made for each in pair])
    return {f"{kind} alone": alone, f"{kind} in context": in_context}


def fit_pairs(name: str, groups: Sequence[Sequence[Row]]) -> dict[str, Head]:
    judged = []
    for fold in range(FOLDS):
        head = fit([row for at, group in enumerate(groups) if at % FOLDS != fold for row in group])
        judged += [
            (row.goes, chance(head, row.signals) >= 0.5) for group in groups[fold::FOLDS] for row in group
        ]
    print(f"{name}: yes {right(judged, True)}, no {right(judged, False)}")
    return {name: fit([row for group in groups for row in group])}


def facts_of(case: Case, others: Sequence[Case]) -> list[Row]:
    """Whether each fact is about the case's subject."""
    judge = [*histories(case, others)][-1].judge
    unrivalled = Judge(judge.target, [], meaning, "subject", {})
    return [
        Row(unrivalled.signals(text), text in case.going, 1)
        for text in (*case.going, *(each.text for each in judge.rivals))
    ]


def report(kind: Kind, results: Sequence[tuple[History, str, bool | None, float]]) -> None:
    for setting in SETTINGS:
        judged = [(label, odds >= GOES) for history, _, label, odds in results if history.setting == setting]
        print(f"{kind}, {setting}: gone {right(judged, True)}, stays {right(judged, False)}")


def right(judged: Sequence[tuple[bool | None, bool]], wanted: bool) -> str:
    hits = [said == wanted for label, said in judged if label is wanted]
    return f"{np.mean(hits):.1%} of {len(hits)}"


def main() -> None:
    fit_joints()
    fit_probes()
    cases = [case for path in FITTED_ON for case in read(path)]
    facts = [case for case in cases if case.kind == "fact"]
    names = [case for case in cases if case.about and case.id.startswith("names")]
    subjects = [case for case in cases if case.about and case not in names]
    corrections: dict[str, list[Row]] = {}
    for holds, old, new in read_corrections():
        corrections.setdefault(old, []).append(Row(correction_signals(meaning(old), meaning(new)), holds, 1))
    heads = (
        fit_clauses("fact", facts, facts)
        | fit_clauses("subject", subjects, facts)
        | fit_clauses("name", names, facts)
    )
    heads |= fit_pairs("subject of a fact", [facts_of(case, facts) for case in subjects])
    heads |= fit_pairs("correction", [*corrections.values()])
    WEIGHTS.write_text(json.dumps(heads, indent=1) + "\n")


if __name__ == "__main__":
    main()
