"""Reads the model-labelled cases.

In a `.txt` file a case opens with `# LANGUAGE`. `U` and `A` are the person's and the agent's messages, in which
`[this]` should be gone and `{this}` should stay. `-` is a fact to forget and `+` one that stays. `=` corrects the
fact instead, and `?` forgets a name or a subject. A `.jsonl` file gives one case a line, with patterns.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

HERE = Path(__file__).parent
FITTED_ON = [HERE / f"{name}.txt" for name in ("english", "other_languages", "plain", "names")]
_MARKED = re.compile(r"\[(.*?)\]|\{(.*?)\}")


@dataclass
class Case:
    id: str
    language: str
    messages: list[dict[str, str]] = field(default_factory=list)
    going: list[str] = field(default_factory=list)
    staying: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    about: str | None = None
    correction: str | None = None

    @property
    def kind(self) -> str:
        return "about" if self.about else "correction" if self.correction else "fact"


def read(path: Path) -> list[Case]:
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".jsonl":
        return [_from_json(line) for line in text.splitlines() if line.strip()]
    blocks = enumerate(text.strip().split("\n\n"), 1)
    return [case for number, block in blocks for case in _from_block(f"{path.stem}-{number}", block)]


def read_corrections() -> list[tuple[bool, str, str]]:
    """Whether the old words are still true, the old words, and the new."""
    lines = (HERE / "corrections.tsv").read_text(encoding="utf-8").splitlines()
    return [(holds == "true", old, new) for holds, old, new in (line.split("\t") for line in lines)]


def _from_json(line: str) -> Case:
    case = json.loads(line)
    going = [case["facts"].pop(case["forget"])]
    return Case(
        case["id"], case["language"], case["messages"], going, case["facts"], case["gone"], case["kept"]
    )


def _from_block(name: str, block: str) -> Iterator[Case]:
    """A case that opens with its fact and also has a subject is run both ways."""
    heading, *lines = block.splitlines()
    case = Case(name, heading[2:])
    for sign, text in ((line[0], line[2:]) for line in lines):
        if sign in "UA":
            for gone, kept in _MARKED.findall(text):
                (case.gone if gone else case.kept).append(re.escape(gone or kept))
            content = _MARKED.sub(lambda found: found[1] or found[2], text)
            case.messages.append({"role": "user" if sign == "U" else "assistant", "content": content})
        elif sign in "-+":
            (case.going if sign == "-" else case.staying).append(text)
        elif sign == "?":
            case.about = text
        else:
            case.correction = text
    if case.about and lines[0][0] == "-":
        yield replace(case, about=None)
    yield case
