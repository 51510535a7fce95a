"""Facts from real chats: how many the configured model finds, or with `--checks` how many survive the checks.

    python -m benchmarks.facts.chats FILE [--checks] [--part odd|even] [--show]

Each line of the file is a chat: `id`, `language`, `messages`, and the right `facts` and tempting `wrong` ones, each
with its `message` (an index), `quote`, `text` and a `pattern` that a stored fact must match to count. With `--checks`,
a scripted model proposes all of both.
"""

import argparse
import json
import re
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from fondly import Engine
from fondly.testing import ScriptedModel

PARTS = {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}


def proposing(chat):
    labelled = sorted(chat["facts"] + chat["wrong"], key=lambda fact: fact["message"])
    return json.dumps(
        {"facts": [{"quote": each["quote"], "text": each["text"], "replaces": []} for each in labelled]}
    )


def score(engine, chat, show):
    conversation = engine.create_conversation(chat["id"])
    engine.add_messages(conversation.id, chat["messages"])
    start = time.perf_counter()
    engine.read_facts(conversation.id)
    counts = Counter(seconds=time.perf_counter() - start)
    stored = [fact.text for fact in engine.list_facts(chat["id"])]
    counts.update(stored=len(stored), messages=sum(each["role"] == "user" for each in chat["messages"]))
    for kind in ("facts", "wrong"):
        for fact in chat[kind]:
            name = (
                "other" if kind == "wrong" and chat["messages"][fact["message"]]["role"] != "user" else kind
            )
            found = any(re.search(fact["pattern"], each, re.IGNORECASE) for each in stored)
            counts.update({name: 1, f"{name} found": found})
            if show and found != (kind == "facts"):
                print(f"  {'kept' if found else 'missed'}: {fact['text']} <- {fact['quote']}")
    if show:
        print(chat["id"], *stored, sep=" | ", flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--checks", action="store_true")
    parser.add_argument("--part", choices=PARTS, default="all", help="the even chats were seen while tuning")
    parser.add_argument("--show", action="store_true", help="prints what was stored and missed")
    options = parser.parse_args()
    chats = [json.loads(line) for line in options.file.read_text("utf-8").splitlines()][PARTS[options.part]]
    model = ScriptedModel(*map(proposing, chats)) if options.checks else None
    totals = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as folder, Engine(Path(folder) / "facts.db", model=model) as engine:
        engine.prepare_model()
        for chat in chats:
            counts = score(engine, chat, options.show)
            for group in (chat["language"], "all"):
                totals[group].update(counts)
    print(
        "| language | right facts | stored for each | other speaker's | other wrong ones | seconds a message |"
    )
    print("|---" * 6 + "|")
    for group, each in sorted(totals.items(), key=lambda item: (item[0] == "all", item[0])):
        right, other, wrong = (
            f"{each[f'{kind} found']}/{each[kind]}" for kind in ("facts", "other", "wrong")
        )
        stored, seconds = each["stored"] / each["facts"], each["seconds"] / each["messages"]
        print(f"| {group} | {right} | {stored:.2f} | {other} | {wrong} | {seconds:.1f} |")


if __name__ == "__main__":
    main()
