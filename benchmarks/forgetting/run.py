"""How exact forgetting is. Run `python benchmarks/forgetting/run.py [FILE ...]`. It needs no chat model.

A case's messages and facts are added for one person, and one thing is forgotten. What should be gone may then be
nowhere in what is recalled or prompted. What should stay must be in the prompt's history or in a recalled message,
so a standing fact in the same words doesn't count.
"""

import argparse
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from cases import HERE, Case, read

from fondly import Engine
from fondly.testing import ScriptedModel


def left_after(engine: Engine, model: ScriptedModel, case: Case) -> tuple[str, str, set[str]]:
    """All that is recalled or prompted, the part of it that is messages, and the standing facts."""
    person, agent = f"{case.id}/{case.kind}", engine.create_agent(name="Ada").id
    session = engine.open_session(agent, person).id
    engine.add_messages(session, case.messages)
    facts = [engine.add_fact(person, text) for text in case.going + case.staying]
    if case.about:
        engine.forget(person, about=case.about)
    elif case.correction:
        engine.correct_fact(facts[0].id, case.correction)
    else:
        engine.forget_fact(facts[0].id)
    asking = engine.create_conversation(person).id
    recalled = [each for fact in facts for each in engine.get_context(asking, query=fact.text).memories]
    engine.reply(session, "Go on.")
    system, *history = (each.content for each in model.requests[-1].messages)
    said = history[:-1] + [each.content for each in recalled if each.kind == "message"]
    everything = [system, *history, *(each.content for each in recalled)]
    return "\n".join(everything), "\n".join(said), {each.text for each in engine.list_facts(person)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=[HERE / "unseen.txt", HERE / "held_out.jsonl"])
    parser.add_argument("--kind", choices=["fact", "about", "correction"], help="only cases of this kind")
    parser.add_argument("--failures", action="store_true", help="print each one")
    options = parser.parse_args()
    model = ScriptedModel(default="I see.")
    rows: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    cases: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder, Engine(Path(folder) / "forget.db", model=model) as engine:
        for path, case in [(file, each) for file in options.files for each in read(file)]:
            if options.kind not in (None, case.kind):
                continue
            everything, said, standing = left_after(engine, model, case)
            results = [("gone", each, not re.search(each, everything, re.IGNORECASE)) for each in case.gone]
            results += [("stays", each, bool(re.search(each, said, re.IGNORECASE))) for each in case.kept]
            results += [("facts gone", each, each not in standing) for each in case.going]
            results += [("facts stay", each, each in standing) for each in case.staying]
            cases[row := f"{path.stem} | {case.kind}"] += 1
            for column, what, right in results:
                rows[row][column].append(right)
                if options.failures and not right:
                    print(f"- {case.id} ({case.kind}), {column}: {what}", flush=True)
    columns = ("gone", "stays", "facts gone", "facts stay")
    print(f"| set | forgetting | cases | {' | '.join(columns)} |\n|{'---|' * 7}")
    for row, results_of in rows.items():
        print(f"| {row} | {cases[row]} | {' | '.join(_share(results_of[each]) for each in columns)} |")


def _share(results: list[bool]) -> str:
    return f"{sum(results)}/{len(results)} ({sum(results) / len(results):.0%})" if results else ""


if __name__ == "__main__":
    main()
