"""Fits the head that picks out lasting clauses.

    python -m benchmarks.facts.fit_lasting --xpersona FILE --realtalk FOLDER

`lasting_written.txt` is model-written, with ⟦what lasts⟧ marked. `lasting_labels.txt` has model labels for messages of
XPersona (Lin et al., 2020) and REALTALK (Lee et al., 2025): a message's digest, and each clause's
span, starred if it lasts. No message that `chats` measures on is among them.
"""

import argparse
import hashlib
import json
import re
from pathlib import Path

import numpy as np

from benchmarks.recall.network import save, train
from fondly.learning.reading.lasting import HEAD_FILE
from fondly.models.encoder import MULTILINGUAL, load_encoder
from fondly.recall.fitted.head import coarse_tokens
from fondly.text.clauses import clause_spans

HERE = Path(__file__).parent
# Real chats have few lasting clauses, and those are the hardest to tell.
REAL_WEIGHT = 2.5


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)


def labelled(paths, weight):
    texts = {digest(text): text for path in paths for text in strings(json.loads(path.read_bytes()))}
    for line in (HERE / "lasting_labels.txt").read_text().splitlines():
        key, *clauses = line.split()
        if key in texts:
            spans = [tuple(map(int, each.rstrip("*").split("-"))) for each in clauses]
            yield texts[key], spans, [each.endswith("*") for each in clauses], weight


def written():
    for line in (HERE / "lasting_written.txt").read_text("utf-8").splitlines():
        language, marked = line.split(" ", 1)
        parts = re.split("[⟦⟧]", marked)
        text, inside = "".join(parts), [place % 2 for place, part in enumerate(parts) for _ in part]
        spans = clause_spans(text, language)
        yield text, spans, [sum(inside[start:end]) >= min(6, (end - start) / 3) for start, end in spans], 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--xpersona", type=Path, nargs="+", required=True, help="its JSON files")
    parser.add_argument("--realtalk", type=Path, required=True, help="the folder of its chats")
    options = parser.parse_args()
    real = sorted(options.realtalk.glob("Chat_*.json"))
    messages = [*written(), *labelled(options.xpersona, 1), *labelled(real, REAL_WEIGHT)]
    encode = load_encoder(MULTILINGUAL).encode
    clauses = [
        coarse_tokens(encode(text[slice(*span)]).vectors) for text, spans, _, _ in messages for span in spans
    ]
    labels = np.array([[lasts] for _, _, each, _ in messages for lasts in each], "f")
    weights = np.array([[weight if lasts else 1] for _, _, each, weight in messages for lasts in each], "f")
    save(HEAD_FILE, train(clauses, labels, weights, width=192, epochs=6, noise=2), ["lasting"])
    print(f"Fitted on {len(labels):,} clauses, {labels.sum():,.0f} of them lasting.")


if __name__ == "__main__":
    main()
