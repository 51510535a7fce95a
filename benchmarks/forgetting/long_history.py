"""Forgetting in a long history. Run `python benchmarks/forgetting/long_history.py FOLDER`, with REALTALK's chats in it.

One person gets those chats, repeated until there are enough messages. Each unseen case is then added as one more
conversation, and its fact is forgotten. Other messages that lose a clause are counted as bystanders.
"""

import argparse
import json
import re
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from statistics import mean, median

import sqlalchemy as sa
from cases import HERE, read

from fondly import Engine
from fondly.conversations.tables import messages
from fondly.testing import ScriptedModel


def sittings(folder: Path) -> Iterator[list[dict[str, str]]]:
    for path in sorted(folder.glob("*.json")):
        chat = json.loads(path.read_bytes())
        roles = {chat["name"]["speaker_1"]: "user"}
        for said in (said for key, said in chat.items() if re.fullmatch(r"session_\d+", key)):
            yield [
                {"role": roles.get(each["speaker"], "assistant"), "content": each["clean_text"]}
                for each in said
                if each["clean_text"].strip()
            ]


def marked(engine: Engine) -> set[str]:
    with engine.core.resources.database.read() as connection:
        rows = connection.execute(sa.select(messages.c.id, messages.c.forgotten_spans))
        return {id for id, spans in rows if spans}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--messages", type=int, default=10_000)
    options = parser.parse_args()
    model = ScriptedModel(default="I see.")
    gone, stays, bystanders, seconds = [], [], [], []
    with tempfile.TemporaryDirectory() as folder, Engine(Path(folder) / "long.db", model=model) as engine:
        room, started = options.messages, time.process_time()
        for sitting in cycle(filter(None, sittings(options.folder))):
            room -= len(engine.add_messages(engine.create_conversation("sam").id, sitting[:room]))
            if not room:
                break
        storing, agent = time.process_time() - started, engine.create_agent(name="Ada").id
        for case in (each for each in read(HERE / "unseen.txt") if each.kind == "fact"):
            session = engine.open_session(agent, "sam", resume=False).id
            own = {each.id for each in engine.add_messages(session, case.messages)}
            fact, *_ = (engine.add_fact("sam", text) for text in case.going + case.staying)
            before, started = marked(engine), time.process_time()
            engine.forget_fact(fact.id)
            seconds.append(time.process_time() - started)
            bystanders.append(len(marked(engine) - before - own))
            engine.reply(session, "Go on.")
            history = "\n".join(each.content for each in model.requests[-1].messages[1:-1])
            gone += [not re.search(each, history) for each in case.gone]
            stays += [bool(re.search(each, history)) for each in case.kept]
            engine.delete_conversation(session)
    print(f"gone {sum(gone)}/{len(gone)}, stays {sum(stays)}/{len(stays)}")
    print(f"bystanders: median {median(bystanders)}, mean {mean(bystanders):.1f}, most {max(bystanders)}")
    print(
        f"processor seconds: median {median(seconds):.1f}, most {max(seconds):.1f}, to store the history {storing:.0f}"
    )


if __name__ == "__main__":
    main()
