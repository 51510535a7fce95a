"""Asks about one person's year in many languages and wordings: the kinds of question that the public sets lack.

python -m benchmarks.recall.year [--misses]

In `year.txt`, `= key days-ago: English | another language` is something said, with any reply after `>>`. `~` lists
small talk, which fills the other days. `? kind N keys: query | query` scores the share of the keys' messages among the
first N memories. With an N of 0 it scores whether all their replies, or with the key `any` all memories, stay out.
"""

import argparse
import random
import tempfile
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.recall.cases import tell
from benchmarks.recall.datasets import print_table
from fondly import Engine

NOW = datetime(2025, 12, 10, 18, tzinfo=UTC)
TELLINGS = ("told in English", "told in eight other languages")
_LINES = Path(__file__).with_name("year.txt").read_text("utf-8").replace("\n  |", " |").splitlines()


def entries(mark):
    for line in _LINES:
        if line.startswith(mark):
            head, _, listed = line[2:].partition(": ") if mark != "~" else ("", "", line[2:])
            yield head.split(), listed.split(" | ")


def tell_year(engine, telling):
    """Returns the last line of each key's exchanges."""
    chance, (_, small_talk) = random.Random(0), list(entries("~"))[telling]
    days = {day: [" ".join(chance.sample(small_talk, chance.randint(1, 2)))] for day in range(366)}
    said = defaultdict(set)
    for (key, day), texts in entries("="):
        days[int(day)] = texts[telling].split(" >> ")
        said[key].add(days[int(day)][-1])
    for day in sorted(days, reverse=True):
        tell(engine, "person", days[day], NOW - timedelta(days=day, hours=1))
    return said


def scores(engine, said):
    chat = engine.create_conversation("person").id
    for (kind, first, *keys), queries in entries("?"):
        wanted = set().union(*(said[key] for key in keys))
        for query in queries:
            found = [each.content for each in engine.get_context(chat, query=query, now=NOW).memories]
            if int(first):
                score = len(wanted.intersection(found[: int(first)])) / len(wanted)
            else:
                score = float(not (wanted.intersection(found) if wanted else found))
            yield kind, query, score, found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--misses", action="store_true", help="print each query that scores under 0.7")
    options = parser.parse_args()
    table = defaultdict(lambda: [[] for _ in TELLINGS])
    for telling in range(len(TELLINGS)):
        with tempfile.TemporaryDirectory() as folder, Engine(Path(folder) / "year.db") as engine:
            for kind, query, score, found in scores(engine, tell_year(engine, telling)):
                table[kind][telling].append(score)
                if options.misses and score < 0.7:
                    print(
                        f"{telling} {score:.2f} {query} -> {len(found)} {[each[:30] for each in found[:3]]}"
                    )
    print_table(
        ["", "queries", *TELLINGS],
        [[kind, len(parts[0]), *(float(np.mean(each)) for each in parts)] for kind, parts in table.items()],
    )


if __name__ == "__main__":
    main()
