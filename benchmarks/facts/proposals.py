"""What the checks make of a capable model's hard proposals. Run `python -m benchmarks.facts.proposals [FILE ...]`.

After a case's `known` facts are learnt, the person says `said` and a scripted model answers with `proposed`. Then each
`standing` pattern must match a fact, and no `absent` pattern may. The cases are model-written.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.facts.run import faults
from fondly import Engine
from fondly.testing import ScriptedModel

CASES = Path(__file__).with_name("proposals.jsonl")


def standing_after(engine, model, case):
    def read(said, proposed, asked=None):
        chat = engine.create_conversation(case["id"])
        if asked:
            engine.add_message(chat.id, role="assistant", content=asked)
        engine.add_message(chat.id, role="user", content=said)
        model.add(json.dumps({"facts": proposed}))
        engine.read_facts(chat.id)

    for known in case["known"]:
        read(known["said"], [{"quote": known["said"], "text": known["text"], "replaces": []}])
    named = [
        each | {"replaces": [case["known"][place]["text"] for place in each["replaces"]]}
        for each in case["proposed"]
    ]
    read(case["said"], named, case.get("asked"))
    return [fact.text for fact in engine.list_facts(case["id"])]


def main():
    model = ScriptedModel()
    with tempfile.TemporaryDirectory() as folder, Engine(Path(folder) / "facts.db", model=model) as engine:
        for path in map(Path, sys.argv[1:] or [CASES]):
            cases, passed = [json.loads(line) for line in path.read_text("utf-8").splitlines()], 0
            for case in cases:
                facts = standing_after(engine, model, case)
                if wrong := faults(case, facts):
                    print(f"- {case['id']}: {', '.join(wrong)}; standing {facts}")
                passed += not wrong
            print(f"{path.name}: {passed} of {len(cases)}")


if __name__ == "__main__":
    main()
