"""Reads the public sets in their published formats. It needs only NumPy, so the peer can use it too."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

_START = datetime(2024, 1, 1, 12, tzinfo=UTC)


@dataclass(frozen=True)
class Line:
    key: str
    role: str
    name: str | None
    content: str
    created_at: datetime

    def fields(self):
        return {"role": self.role, "name": self.name, "content": self.content, "created_at": self.created_at}


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]
    category: str


@dataclass(frozen=True)
class History:
    source: str
    name: str
    sittings: list[list[Line]]
    questions: list[Question]

    @property
    def key(self):
        return f"{self.source}-{self.name}"

    @property
    def lines(self):
        return [line for sitting in self.sittings for line in sitting]

    @property
    def now(self):
        return self.sittings[-1][-1].created_at


def add_arguments(parser):
    parser.add_argument("--locomo", type=Path, help="LoCoMo's JSON file")
    parser.add_argument("--realtalk", type=Path, help="the folder of REALTALK's Chat_*.json")
    parser.add_argument("--beam", type=Path, help="the folder of BEAM's numbered chats")
    parser.add_argument("--prefeval", type=Path, help="PrefEval's implicit_preference/persona-driven folder")
    parser.add_argument("--xpersona", type=Path, help="holds dialogues.json and questions.jsonl")


def read_histories(options):
    readers = (
        (read_locomo, options.locomo),
        (read_realtalk, options.realtalk),
        (read_beam, options.beam),
        (read_prefeval, options.prefeval),
        (read_xpersona, options.xpersona),
    )
    return [history for read, path in readers if path for history in read(path)]


def read_locomo(path):
    def time_of(conversation, session, place, _turn):
        start = datetime.strptime(conversation[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
        return start + timedelta(seconds=place)

    return [
        _two_people(
            "LoCoMo",
            sample["sample_id"],
            sample["conversation"],
            [question for question in sample["qa"] if question["category"] != 5],
            time_of,
        )
        for sample in _load(path)
    ]


def read_realtalk(folder):
    def time_of(_conversation, _session, _place, turn):
        return datetime.strptime(turn["date_time"], "%d.%m.%Y, %H:%M:%S")

    chats = {path.stem: _load(path) for path in sorted(folder.glob("Chat_*.json"))}
    return [_two_people("REALTALK", name, chat, chat["qa"], time_of) for name, chat in chats.items()]


def read_beam(folder):
    return [_beam_chat(path.parent) for path in sorted(folder.glob("*/chat.json"))]


def read_prefeval(folder):
    """Person n has the nth chat of every topic, and makes each chat's request."""
    topics = [_load(path) for path in sorted(folder.glob("*.json"))]
    histories = []
    for number, chats in enumerate(zip(*topics, strict=False)):
        sittings, asked = [], []
        for at, chat in enumerate(chats):
            pairs = [(turn["user"], turn["assistant"]) for turn in chat["conversation"].values()]
            sittings.append(_sitting(at, pairs, ("user", "assistant")))
            # The set doesn't say which turn gives the preference away, so it must be plain from its words.
            shared = [len(_stems(said) & _stems(chat["preference"])) for said, _ in pairs]
            if max(shared) >= sorted([0, *shared])[-2] + 2:
                asked.append((chat["question"], [f"{at}:{np.argmax(shared)}:user"], "request"))
        histories.append(_history("PrefEval", str(number), sittings, asked))
    return histories


def read_xpersona(folder):
    """A language's dialogues are one person's history."""
    questions = [json.loads(line) for line in (folder / "questions.jsonl").read_text("utf-8").splitlines()]
    return [
        _history(
            "XPersona",
            language,
            [_sitting(at, pairs, ("assistant", "user")) for at, pairs in enumerate(dialogues)],
            [
                (each["question"], [f"{at}:{pair}:user" for at, pair in each["evidence"]], language)
                for each in questions
                if each["language"] == language
            ],
        )
        for language, dialogues in _load(folder / "dialogues.json").items()
    ]


def read_goemotions(folder, split):
    labels = (folder / "labels.txt").read_text().split()
    rows = [line.split("\t") for line in (folder / f"{split}.tsv").read_text("utf-8").split("\n") if line]
    truth = np.zeros((len(rows), len(labels)), bool)
    for at, row in enumerate(rows):
        truth[at, [int(label) for label in row[1].split(",")]] = True
    return labels, [row[0] for row in rows], truth


def f1_scores(predicted, truth):
    """Micro and macro."""
    right, both = (predicted & truth).sum(0), predicted.sum(0) + truth.sum(0)
    return 2 * right.sum() / both.sum(), (2 * right / np.maximum(both, 1)).mean()


def evidence_recall(keys, question, first=None):
    """The share of the question's evidence among the first distinct messages."""
    return len(question.evidence.intersection(list(dict.fromkeys(keys))[:first])) / len(question.evidence)


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells) + " |")
    print(flush=True)


def _load(path):
    return json.loads(path.read_bytes())


def _stems(text):
    return {word[:5] for word in re.findall(r"[a-z]{4,}", text.lower())}


def _sitting(number, pairs, roles):
    """Sittings with no dates of their own are three days apart."""
    start = _START + timedelta(days=3 * number)
    return [
        Line(f"{number}:{at}:{role}", role, None, text, start + timedelta(minutes=2 * at + place))
        for at, pair in enumerate(pairs)
        for place, (role, text) in enumerate(zip(roles, pair, strict=True))
        if text != "__SILENCE__"
    ]


def _two_people(source, name, conversation, questions, time_of):
    sittings = []
    for session in sorted(
        filter(re.compile(r"session_\d+").fullmatch, conversation), key=lambda s: int(s[8:])
    ):
        sitting = []
        for place, turn in enumerate(conversation[session]):
            content = f"{turn.get('text', turn.get('clean_text')) or ''} {turn.get('blip_caption') or ''}"
            moment = time_of(conversation, session, place, turn).replace(tzinfo=UTC)
            sitting.append(Line(turn["dia_id"], "user", turn["speaker"], content.strip(), moment))
        sittings.append(sitting)
    asked = [
        (each["question"], re.findall(r"D\d+:\d+", " ".join(each["evidence"])), str(each["category"]))
        for each in questions
    ]
    return _history(source, name, sittings, asked)


def _beam_chat(folder):
    sittings = []
    moment = datetime(2024, 1, 1, tzinfo=UTC)
    for batch in _load(folder / "chat.json"):
        turns = [turn for exchange in batch["turns"] for turn in exchange]
        anchor = next((each["time_anchor"] for each in (batch, *turns) if each.get("time_anchor")), None)
        if anchor:
            moment = datetime.strptime(anchor, "%B-%d-%Y").replace(tzinfo=UTC)
        sittings.append([])
        for turn in turns:
            moment += timedelta(minutes=1)
            content = re.sub(r"\s*->->[^\n]*\s*$", "", turn["content"])
            sittings[-1].append(Line(str(turn["id"]), turn["role"], None, content, moment))
    asked = [
        (each["question"], re.findall(r"\d+", json.dumps(_values(each.get("source_chat_ids")))), category)
        for category, questions in _load(folder / "probing_questions" / "probing_questions.json").items()
        for each in questions
    ]
    return _history("BEAM", folder.name, sittings, asked)


def _values(ids):
    return list(ids.values()) if isinstance(ids, dict) else ids


def _history(source, name, sittings, asked):
    sittings = [kept for sitting in sittings if (kept := [line for line in sitting if line.content.strip()])]
    known = {line.key for sitting in sittings for line in sitting}
    questions = [Question(text, frozenset(known.intersection(keys)), kind) for text, keys, kind in asked]
    return History(source, name, sittings, [question for question in questions if question.evidence])
