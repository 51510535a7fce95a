"""Evidence recall through `get_context`, an ablation by channel, and the emotional cases.

python -m benchmarks.recall.quality --locomo FILE --realtalk DIR --beam DIR --prefeval DIR --xpersona DIR --work DIR
"""

import argparse
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.recall import cases, datasets
from benchmarks.recall.chart import draw_chart
from benchmarks.recall.datasets import evidence_recall, print_table
from benchmarks.recall.fit import Problem, collect
from benchmarks.recall.stores import history_store
from fondly import Engine

FOLDS = 4
PERMISSIVE = ("REALTALK", "XPersona")


def ask(history, work, weights=None, small_budget=False):
    """For each measure, a figure a question."""
    path, built = history_store(work, history)
    figures = defaultdict(list)
    with Engine(path) as engine, ExitStack() as stack:
        if weights:
            stack.enter_context(patch.dict(engine.core.recall.embedder.fitted.weights, weights, clear=True))

        def recalled(question, **options):
            context = engine.get_context(built["asking"], query=question.text, now=history.now, **options)
            return [built["keys"][memory.message_id] for memory in context.memories]

        for question in history.questions:
            figures["recall@10"].append(evidence_recall(recalled(question), question, 10))
            if small_budget:
                figures["recall within 1,024 tokens"].append(
                    evidence_recall(recalled(question, max_tokens=1024), question)
                )
    return figures


def by_set(histories, figures):
    """The mean over each set's questions, given a list of figures for each history."""
    joined = defaultdict(list)
    for history, values in zip(histories, figures, strict=True):
        joined[history.source] += values
    return [float(np.mean(values)) for values in joined.values()]


def by_weights(problem, history, weights):
    """Recall@10 of the same candidates, ranked by these weights and nothing else."""

    def ranked(example):
        scores = sum(weight * example.features[name] for name, weight in weights.items())
        return [example.keys[at] for at in np.argsort(-scores)]

    return [evidence_recall(ranked(e), e.question, 10) for e in problem.examples if e.history is history]


def report_recall(histories, options):
    sets = list(dict.fromkeys(history.source for history in histories))
    shipped = by_set(histories, [ask(history, options.work)["recall@10"] for history in histories])
    rows = [["recall@10, shipped weights", *shipped]]
    if options.shipped_only:
        return print_table(["", *sets], rows)
    problem = Problem([each for history in histories for each in collect(history, options.work)])

    def fitted_apart(without=(), also_without=()):
        """For each history, weights from the folds that it isn't in."""
        folds = [{history.key for history in histories[at::FOLDS]} for at in range(FOLDS)]
        weights = [problem.fit({*fold, *also_without}, without) for fold in folds]
        return [(history, weights[at % FOLDS]) for at, history in enumerate(histories)]

    unseen = [ask(history, options.work, weights, small_budget=True) for history, weights in fitted_apart()]
    means = {measure: by_set(histories, [each[measure] for each in unseen]) for measure in unseen[0]}
    print_table(
        ["", *sets], rows + [[f"{measure}, history left out", *row] for measure, row in means.items()]
    )
    alone = {
        name: by_set(histories, [by_weights(problem, history, {feature: 1}) for history in histories])
        for name, feature in (("keywords alone", "keyword.share"), ("one vector alone", "semantic.cosine"))
    }
    if options.chart:
        options.chart.write_text(draw_chart(sets, alone | {"Fondly": means["recall@10"]}))
    channels = dict.fromkeys(name.partition(".")[0] for name in problem.names)
    variants = {
        "every channel": fitted_apart(),
        **{f"without {channel}": fitted_apart([channel]) for channel in channels},
        "fitted on the permissive sets": fitted_apart(
            (), [h.key for h in histories if h.source not in PERMISSIVE]
        ),
    }
    return print_table(
        ["recall@10, history left out", *sets],
        [
            [name, *by_set(histories, [by_weights(problem, *each) for each in fits])]
            for name, fits in variants.items()
        ]
        + [[name, *row] for name, row in alone.items()],
    )


def report_emotional_cases(engine, history):
    """The episodes are told among a real history's first sittings, so that there is much else to find."""
    for sitting in history.sittings[:5]:
        engine.add_messages(
            engine.create_conversation("sam").id, [line.fields() | {"name": None} for line in sitting]
        )
    cases.tell_episodes(engine, "sam", history.now - timedelta(days=30))
    rows = []
    for strategy in (None, "hybrid"):
        felt = relieved = 0
        for feeling, upset, remedy, _, again in cases.EPISODES:
            chat = engine.create_conversation("sam").id
            for query in cases.FEELING_QUESTIONS[feeling]:
                memories = engine.get_context(chat, query=query, strategy=strategy).memories
                felt += upset in [memory.content for memory in memories[:3]]
            engine.add_message(chat, role="user", content=again)
            memories = engine.get_context(chat, query="What should I do?", strategy=strategy).memories
            relieved += remedy in [memory.content for memory in memories[:10]]
            engine.delete_conversation(chat)
        questions = sum(map(len, cases.FEELING_QUESTIONS.values()))
        rows.append([strategy or "chosen", f"{felt} of {questions}", f"{relieved} of {len(cases.EPISODES)}"])
    print_table(
        ["strategy", "the feeling asked about is in the first 3", "the earlier remedy is in the first 10"],
        rows,
    )


def report_inferred_emotions(engine, folder):
    labels, texts, truth = datasets.read_goemotions(folder, "dev")
    chat = engine.create_conversation("commenter", auto_create_memories=False).id
    messages = [engine.add_message(chat, role="user", content=text) for text in texts]
    predicted = np.array(
        [[any(e.label == label for e in each.emotions) for label in labels] for each in messages]
    )
    print_table(
        ["GoEmotions dev", "micro-F1", "macro-F1"],
        [["inferred emotions", *datasets.f1_scores(predicted, truth)]],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    datasets.add_arguments(parser)
    parser.add_argument("--goemotions", type=Path, help="holds dev.tsv and labels.txt")
    parser.add_argument("--work", type=Path, required=True, help="keeps the stores")
    parser.add_argument("--shipped-only", action="store_true", help="refit nothing")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw recall@10 in")
    options = parser.parse_args()
    histories = datasets.read_histories(options)
    with tempfile.TemporaryDirectory() as folder, Engine(Path(folder) / "cases.db") as engine:
        if histories:
            report_recall(histories, options)
            report_emotional_cases(engine, histories[0])
        if options.goemotions:
            report_inferred_emotions(engine, options.goemotions)


if __name__ == "__main__":
    main()
