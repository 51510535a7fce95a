"""Reads `labelled/`, the model-written and model-labelled texts that recall's heads are trained on.

A line is `MARK labels: text | text`, and goes on in indented lines. `text>label` adds a label to one text.
`{slot}: a | b>label` lists what may stand for `{slot}` in that file; `{-slot}` adds no label. `MARK*N`
fills each text N times.

`?` marks a query:
    tell, fact, request   it asks nothing; it asks for a fact; it asks for help, in an area such as `for_food`
    bare                  it has no subject, only a time, a feeling or a speaker
    dated, upcoming       it names a time; it looks ahead
    overview              it needs many memories, perhaps of the past `a_day`, `a_week`, `a_month` or `a_year`
    of_travel and so on   it asks what they did in a part of life
    summary               it sums up a discussion, so the assistant's side counts too
    feeling, remedy       it asks about the person's feelings (a family, `good` or `bad`); about what eased them
    said, recent, follow  it asks what the assistant said; what was said last; it leans on the turns before
    when, count, name     the kind of answer
    past, former          it is about the past; about what has since changed
    own_name, other       it asks the person's name; it isn't about them
    service               the assistant may know better than they do, as of an order
`!` marks something that the person says:
    taste                 a lasting taste or need, which may bear on an area such as `on_food`
    event, change, ahead  a big event in a life; a change; something yet to come
    in_travel and so on   what they did in a part of life
    once, intro, rule     how things used to be; their own name; a standing instruction to the assistant
`>` marks a reply:
    hearsay               it tells the person about their own life, or says that it doesn't know
`~` marks a message by its emotion, which may be `intense` or `mild`.
"""

import random
import re
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).with_name("labelled")
_SLOT = re.compile(r"\{(-?)(\w+)\}")
STRENGTHS = {"intense", "mild"}
_FILLINGS = 5
_SUBJECT_SLOTS = {"topic", "things", "subject", "who", "name", "kin", "hobby", "city", "job"}


class Example(NamedTuple):
    mark: str
    text: str
    labels: frozenset[str]
    template: str
    """Examples from one template stay on one side of a split."""
    language: str
    subjects: tuple[str, ...] = ()
    """What filled the slots that name a subject."""


def read_examples():
    chance, examples = random.Random(0), []
    for path in sorted(FOLDER.glob("*.txt")):
        slots = {}
        for line in path.read_text("utf-8").replace("\n  |", " |").splitlines():
            if not line or line[0] == "#":
                continue
            head, _, listed = line.partition(": ")
            entries = [each.split(">") for each in listed.split(" | ")]
            if head[0] == "{":
                slots[head[1:-1]] = entries
                continue
            mark, *shared = head.split()
            for template, *own in entries:
                # A slot with many labels needs more fillings for each to be seen.
                many = "{felt" in template or "{span" in template
                for _ in range(int(mark[2:] or _FILLINGS * (1 + 2 * many))):
                    text, labels, subjects = _filled(template, slots, chance)
                    labels = frozenset({*shared, *own, *labels})
                    examples.append(Example(mark[0], text, labels, template, path.stem[:2], subjects))
    return list(dict.fromkeys(examples))


def _filled(text, slots, chance):
    labels, subjects = set(), []
    while slot := _SLOT.search(text):
        word, *added = chance.choice(slots[slot[2]])
        text = text.replace(slot[0], word, 1)
        labels.update(() if slot[1] else added)
        subjects += [word] * (slot[2] in _SUBJECT_SLOTS)
    return text, labels, tuple(subjects)
