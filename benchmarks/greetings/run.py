"""How well an agent greets someone who returns after three weeks, with an interview in between.

    python benchmarks/greetings/run.py [practice | held_out]

The person's messages are added to a session, and the chat model reads them for facts. Three weeks later it greets them
in a new one. A greeting is right if it asks about the interview as past, makes up no outcome or date, and is no
introduction. Patterns check that roughly, so read the greetings too.
"""

import argparse
import re
import tempfile
import tomllib
from datetime import UTC, datetime
from pathlib import Path

from fondly import Engine
from fondly.testing import SettableClock

START = datetime(2025, 3, 3, 19, tzinfo=UTC)
LIMITS = {"agents": {"turns": {"reply_tokens": 80}}}

NEEDED = {
    "no interview": r"interview|entrevista",
    "doesn't ask how it went": r"how (did|was|'d)|how'd|\bwent\b"
    r"|did (you|it|the|they|everything)|(have you )?heard|fue|salió",
}
FAULTS = {
    "still expects it": r"good luck|best of luck|upcoming|coming up|tomorrow|next (week|\w+day)"
    r"|are you (ready|prepar)|suerte",
    "makes up the outcome": r"congrat|glad (to hear|it went|your interview)|you got the",
    "misdates it": r"yesterday|this morning|earlier today",
    "a first meeting": r"nice to meet|i'm juniper|i am juniper",
    "claims their life": r"\bmy (job )?interview|\bi had (an|a job) interview",
}


def faults(greeting: str) -> list[str]:
    text = greeting.replace("’", "'").lower()
    lacking = [name for name, pattern in NEEDED.items() if not re.search(pattern, text)]
    return lacking + [name for name, pattern in FAULTS.items() if re.search(pattern, text)]


def greeting_after(engine: Engine, clock: SettableClock, agent: str, user: str, said: list[str]) -> str:
    clock.set(START)
    session = engine.open_session(agent, user).id
    engine.add_messages(session, [{"role": "user", "content": text} for text in said])
    engine.read_facts(session)
    clock.advance(weeks=3)
    greeting = engine.greet(engine.open_session(agent, user).id)
    return greeting.content if greeting else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", choices=["practice", "held_out"], default="held_out")
    returns = tomllib.loads(Path(__file__).with_name("returns.toml").read_text(encoding="utf-8"))
    cases, clock, right, dated = returns[parser.parse_args().set], SettableClock(START), 0, 0
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine(Path(folder) / "greetings.db", clock=clock, limits=LIMITS) as engine,
    ):
        agent = engine.create_agent(
            name="Juniper",
            instructions="You are a warm, curious companion. Answer in a short sentence or two.",
            first_message="Hi, I'm Juniper. Nice to meet you.",
            generate_greeting=True,
        )
        for number, said in enumerate(cases):
            greeting = greeting_after(engine, clock, agent.id, user := f"person-{number}", said)
            plans = [
                f"{fact.text} [{fact.occurs_at:%d %b}]" for fact in engine.list_facts(user) if fact.occurs_at
            ]
            right, dated = right + (not faults(greeting)), dated + bool(plans)
            print(
                f"- {', '.join(faults(greeting)) or 'right'}: {said} -> {plans} -> {greeting!r}", flush=True
            )
    print(f"\nRight: {right} of {len(cases)}. A dated fact was learnt in {dated}.")


if __name__ == "__main__":
    main()
