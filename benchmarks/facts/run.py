"""How well the configured model learns facts. Run `python -m benchmarks.facts.run [SET or FILE ...]`.

A case's conversations are added for one person and read in order. Then each `standing` pattern must match a
fact, no `absent` pattern may match any, and there may be no more than `max_facts`.
"""

import argparse
import json
import re
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from fondly import Engine
from fondly.errors import ModelFailed

HERE = Path(__file__).parent
SETS = ("core", "varied", "typed", "held_out")
KINDS = ("learn", "ignore", "replace", "keep")


def learn(engine: Engine, person: str, conversations: list[list[dict[str, Any]]]) -> tuple[list[str], float]:
    """The facts that stand afterwards, and the seconds spent reading."""
    seconds = 0.0
    for messages in conversations:
        conversation = engine.create_conversation(person)
        engine.add_messages(conversation.id, messages)
        start = time.perf_counter()
        engine.read_facts(conversation.id)
        seconds += time.perf_counter() - start
    return [fact.text for fact in engine.list_facts(person)], seconds


def faults(case: dict[str, Any], facts: list[str]) -> list[str]:
    def matched(pattern: str) -> bool:
        return any(re.search(pattern, fact, re.IGNORECASE) for fact in facts)

    found = [f"missing `{pattern}`" for pattern in case["standing"] if not matched(pattern)]
    found += [f"unwanted `{pattern}`" for pattern in case["absent"] if matched(pattern)]
    return found + (["too many facts"] if len(facts) > case.get("max_facts", len(facts)) else [])


def score(engine: Engine, path: Path) -> str:
    """Prints each failure, and returns the set's row of the table."""
    cases = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]
    passed: Counter[str] = Counter()
    seconds = 0.0
    for case in cases:
        try:
            facts, taken = learn(engine, f"{path.stem}/{case['id']}", case["conversations"])
            wrong = faults(case, facts)
        except ModelFailed as error:
            facts, taken, wrong = [], 0.0, [error.message]
        seconds += taken
        passed[case["kind"]] += not wrong
        if wrong:
            print(f"- {path.stem}/{case['id']}: {', '.join(wrong)}; learnt {facts}", flush=True)
    total = Counter(case["kind"] for case in cases)
    spoken = sum(each["role"] == "user" for case in cases for chat in case["conversations"] for each in chat)
    by_kind = " | ".join(f"{passed[kind]}/{total[kind]}" for kind in KINDS)
    return f"| {path.stem} | {passed.total()}/{len(cases)} | {by_kind} | {seconds / spoken:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS, help=f"any of {', '.join(SETS)}, or a .jsonl file")
    paths = [HERE / f"{name}.jsonl" if name in SETS else Path(name) for name in parser.parse_args().sets]
    with tempfile.TemporaryDirectory() as folder, Engine(Path(folder) / "facts.db") as engine:
        engine.prepare_model()
        opening = [{"role": "assistant", "content": "Where do you work?"}]
        opening.append({"role": "user", "content": "A bakery. I start at four every morning."})
        _, first = learn(engine, "warm-up", [opening])
        rows = [score(engine, path) for path in paths]
    print(f"\n| set | passed | {' | '.join(KINDS)} | seconds a message |\n|{'---|' * (len(KINDS) + 3)}")
    print(*rows, sep="\n")
    print(f"\nThe first reading, with nothing cached, took {first:.1f} s and is left out.")


if __name__ == "__main__":
    main()
