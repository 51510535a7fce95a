"""Reads `labelled/`, the model-written and model-labelled texts that recall's heads are trained on.

A line is `MARK labels: text | text`, and goes on in indented lines. `text>label` adds a label to one text.
`{slot}: a | b>label` lists what may stand for `{slot}` in that file.

`?` marks a query:
    tell, fact, request   it asks nothing; it asks for a fact; it asks for help, in an area such as `for_food`
    bare                  it has no subject, only a time, a feeling or a speaker
    dated, upcoming       it names a time; it looks ahead
    overview              it needs many memories, perhaps of the past `a_day`, `a_week`, `a_month` or `a_year`
    feeling, remedy       it asks about the person's feelings (a family, `good` or `bad`); about what eased them
    said, recent, follow  it asks what the assistant said; what was said last; it leans on the turns before
    when, count, name     the kind of answer
    past, former          it is about the past; about what has since changed
    own_name, other       it asks the person's name; it isn't about them
`!` marks something that the person says:
    taste                 a lasting taste or need, which may bear on an area such as `on_food`
    event, change, ahead  a big event in a life; a change; something yet to come
`>` marks a reply:
    hearsay               it tells the person about their own life, or says that it doesn't know
`~` marks a message by its emotion.
"""

import random
import re
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).with_name("labelled")
_SLOT = re.compile(r"\{\w+\}")


class Example(NamedTuple):
    mark: str
    text: str
    labels: frozenset[str]
    template: str
    """Examples from one template stay on one side of a split."""
    language: str


def read_examples(fillings=5):
    chance, examples = random.Random(0), []
    for path in sorted(FOLDER.glob("*.txt")):
        slots = {}
        for line in path.read_text("utf-8").replace("\n  |", " |").splitlines():
            if not line or line[0] == "#":
                continue
            head, _, listed = line.partition(": ")
            entries = [each.split(">") for each in listed.split(" | ")]
            if head[0] == "{":
                slots[head] = entries
                continue
            for template, *own in entries:
                # A slot with many labels needs more fillings for each to be seen.
                many = "{felt" in template or "{span" in template
                for _ in range(fillings * (1 + 2 * many) if "{" in template else 1):
                    text, labels = template, {*head[1:].split(), *own}
                    for slot in _SLOT.findall(template):
                        word, *added = chance.choice(slots[slot])
                        text, labels = text.replace(slot, word, 1), labels | {*added}
                    examples.append(Example(head[0], text, frozenset(labels), template, path.stem[:2]))
    return list(dict.fromkeys(examples))
