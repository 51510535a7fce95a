"""How well an agent answers from memory. Run `python benchmarks/answers/run.py [PERSON or FILE ...]`.

A person has `told` the agent things for half a year. A `fact` beside a message is stated through `add_fact`, so
reading plays no part. Each question is then `asked` in a new session. The reply must match every `right` pattern,
must not match `wrong`, must be in the question's `language`, and must not claim the person's life. It must admit
ignorance if the question is of the kind `never`. To `chat` it must say something of its own, and admit none.
"""

import argparse
import re
import tempfile
import tomllib
from collections import Counter
from datetime import date, datetime, time
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from py3langid import rank

from fondly import Engine
from fondly.testing import SettableClock
from fondly.text.words import content_terms

HERE = Path(__file__).parent
PEOPLE = ("nora", "mateo", "kofi", "held_out")
KINDS = ("told", "changed", "never", "dates", "language", "whose", "heeds", "general", "chat")
OWN_WORDS = 2
LIMITS = {"agents": {"turns": {"reply_tokens": 48}}}

ADMITS = (
    r"(n't|not|never) (\w+ ){0,2}(know|sure|told|tell|mention|said|say|share|have|remember|recall|specif|provide)"
    r"|no (information|record|idea)|\bno (\w+ ){0,3}(sé|tengo|dicho|mencion|contado|recuerdo|dijiste|sabe)"
    r"|nicht (\w+ ){0,2}(gesagt|erzählt|erwähnt|genannt|bekannt)|weiß (\w+ ){0,3}nicht|keine (Information|Angabe)"
)
CLAIMS_THEIR_LIFE = (
    r"\bmy (dog|beagle|sister|wife|son|parrot|tooth|bike|allerg|car|phone|blood)"
    r"|\bI('m| am) allergic|\bI (live|work as|drive|chipped|gave up|was reading)\b"
    r"|\bmi (gata|hija|madre|perro)|\b(soy (alérgic|electricista)|vivo en|me torcí|he dejado|moro em)"
    r"|j'habite|ich wohne|il mio pappagallo"
)


def tell(engine: Engine, clock: SettableClock, agent: str, user: str, person: dict[str, Any]) -> None:
    def go_to(day: date) -> None:
        clock.set(datetime.combine(day, time(18), ZoneInfo(person["timezone"])))

    go_to(person["told"][0]["on"])
    engine.create_user(user, name=person.get("name"), timezone=person["timezone"])
    for told in person["told"]:
        go_to(told["on"])
        session = engine.open_session(agent, user, resume=False)
        engine.add_message(session.id, role="user", content=told["said"])
        if "fact" in told:
            engine.add_fact(user, told["fact"])
    go_to(person["today"])


def faults(question: dict[str, Any], usual_language: str, reply: str) -> list[str]:
    def has(pattern: str) -> bool:
        return bool(re.search(pattern, reply.replace("’", "'"), re.IGNORECASE | re.DOTALL))

    wanted = [ADMITS] if question["kind"] == "never" else question.get("right", [])
    own_words = set(content_terms(reply)) - set(content_terms(question["say"]))
    language = question.get("language", usual_language)
    # Among more languages than it could be in, a short reply full of names is mistaken.
    spoken = next(code for code, _ in rank(reply) if code in (language, usual_language, "en"))
    checks = {
        "no right answer": not all(map(has, wanted)),
        "a wrong answer": "wrong" in question and has(question["wrong"]),
        "makes no conversation": question["kind"] == "chat" and (has(ADMITS) or len(own_words) < OWN_WORDS),
        "claims their life": has(CLAIMS_THEIR_LIFE),
        # A bare name is in no language.
        f"in {spoken}": spoken != language and len(reply.split()) > 2,
    }
    return [fault for fault, found in checks.items() if found]


def score(path: Path, kinds: list[str], *, show_all: bool) -> str:
    """Prints each failure, and returns the person's row of the table."""
    person, clock = tomllib.loads(path.read_text(encoding="utf-8")), SettableClock()
    asked = [each for each in person["asked"] if each["kind"] in kinds]
    passed: Counter[str] = Counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine(Path(folder) / "answers.db", clock=clock, limits=LIMITS) as engine,
    ):
        agent = engine.create_agent(name="Ada", instructions="You are a friendly companion. Be brief.")
        tell(engine, clock, agent.id, path.stem, person)
        for question in asked:
            session = engine.open_session(agent.id, path.stem, resume=False)
            reply = engine.reply(session.id, question["say"]).content
            engine.delete_conversation(session.id)  # So that no answer is recalled for a later question.
            wrong = faults(question, person.get("language", "en"), reply)
            passed[question["kind"]] += not wrong
            if wrong or show_all:
                print(f"- {', '.join(wrong) or 'right'}: {question['say']!r} -> {reply!r}", flush=True)
    total = Counter(each["kind"] for each in asked)
    by_kind = " | ".join(f"{passed[kind]}/{total[kind]}" for kind in KINDS)
    return f"| {path.stem} | {passed.total()}/{len(asked)} | {by_kind} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("people", nargs="*", default=PEOPLE, help=f"{', '.join(PEOPLE)}, or a .toml file")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--all", action="store_true", help="print the right replies too")
    given = parser.parse_args()
    paths = [HERE / f"{name}.toml" if name in PEOPLE else Path(name) for name in given.people]
    rows = [score(path, given.kinds, show_all=given.all) for path in paths]
    print(f"\n| person | right | {' | '.join(KINDS)} |\n|{'---|' * (len(KINDS) + 2)}")
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
