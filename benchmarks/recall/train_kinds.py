"""Trains the heads that tell what kind of thing a query asks or a passage says.

python -m benchmarks.recall.train_kinds --realtalk DIR --xpersona DIR --goemotions DIR [--encoder NAME] [--check]
"""

import argparse
import random
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix

from benchmarks.recall import datasets, network
from benchmarks.recall.examples import STRENGTHS, Example, read_examples
from fondly.models.encoder import MULTILINGUAL, load_encoder
from fondly.recall import fitted
from fondly.recall.emotion.families import NAMES, listed_family
from fondly.recall.encoding.embeddings import centre_of, unit
from fondly.recall.fitted.head import coarse_tokens
from fondly.recall.fitted.wording import damping, phrases

WIDTH, EPOCHS, NOISE, PENALTY = 192, 12, 2.5, 0.01
COMMENTS = 160
# Only plain questions are labelled with these throughout.
OF_FACTS = {"when", "count", "name", "past"}
# What small talk, and questions about other people, are almost never.
RARE = {"bare", "overview", "feeling", "remedy", "said", "recent", "upcoming", "own_name", "former"}
MAIN = ("bare", "dated", "overview", "feeling", "upcoming", "recent", "said", "request", "follow", "tell")
MAIN += ("other", "when", "past", "taste", "on_food", "event", "change", "ahead", "hearsay")
MAIN += ("asks", "quiz", "intense", "mild")


def own_examples():
    """Adds the labels that follow from others: `asks` and no more, and `quiz`, asks about their own life."""
    for each in read_examples():
        labels = set(each.labels)
        if each.mark == "~":
            labels = labels & STRENGTHS | felt(labels - STRENGTHS)
        elif (
            each.mark == "?"
            and "tell" not in labels
            and " " in each.text + " " * (each.language in ("zh", "ja"))
        ):
            labels |= {"asks"} if is_short(each.text) else set()
            labels |= {"quiz"} if "fact" in labels and not labels & {"other", "service"} else set()
        yield each._replace(labels=frozenset(labels))


def felt(emotions):
    return {f"felt_{NAMES[at]}" for at in map(listed_family, emotions) if at is not None}


def comments(folder, labels):
    """GoEmotions' comments that have one label, as many as `COMMENTS` of each feeling."""
    names, texts, truth = datasets.read_goemotions(folder, "train")
    counts = Counter()
    for text, row in zip(texts, truth, strict=True):
        name = names[row.argmax()]
        if row.sum() == 1 and (name == "neutral" or (felt([name]) & {*labels} and name != "disapproval")):
            counts[name] += 1
            if counts[name] <= COMMENTS * (1 + 2 * (name == "neutral")):
                yield Example("comment", text, frozenset(felt([name])), text, "")


def is_short(text):
    return len(text) < 70 and ". " not in text


def varied(examples):
    """People type without capitals, and mention things in passing."""
    chance, added = random.Random(0), []
    for language, mark in sorted({(each.language, each.mark) for each in examples if each.mark in "!>"}):
        said = [each for each in examples if (each.language, each.mark) == (language, mark)]
        fillers = [each.text for each in said if not each.labels]
        for each in said:
            parts = [each.text, *chance.sample(fillers, chance.randint(1, 3 if mark == "!" else 1))]
            chance.shuffle(parts)
            added.append(each._replace(text=" ".join(parts)))
    # Feelings come among other news, and dull news in any mix of languages is still dull.
    dull = [each for each in examples if each.mark == "!" and not each.labels and len(each.text) < 50]
    for each in [each for each in examples if each.mark == "~"] + dull:
        parts = [each.text, chance.choice(dull).text]
        chance.shuffle(parts)
        added.append(each._replace(text=" ".join(parts)))
    careless = [each for each in examples if chance.random() < 0.3]
    return examples + added + [each._replace(text=each.text.lower().rstrip("?？.。! ")) for each in careless]


def background(histories):
    """Real talk, which has no labels but seldom deserves most of them."""
    chance, found = random.Random(0), []
    for history in histories:
        lines = [line.content[:300] for line in history.lines]
        found += [("talk", text) for text in chance.sample(lines, 150)]
        if history.source == "REALTALK":
            found += [("asked", question.text) for question in history.questions[::2]]
    return [Example(mark, text, frozenset(), text, "") for mark, text in found]


def targets(examples, labels):
    """What each label is for each example, and how much that counts."""
    of_mark = {mark: {label for e in examples if e.mark == mark for label in e.labels} for mark in "?!>~"}
    of_mark |= {
        "talk": RARE | of_mark["!"] | {"hearsay", "request", "quiz"} | of_mark["~"],
        "comment": of_mark["~"] - STRENGTHS,
        "asked": RARE - {"former"} | {"tell", "follow", "request"},
    }
    truth = np.array([[label in each.labels for label in labels] for each in examples], np.float32)
    counted = np.zeros_like(truth)
    for row, each in enumerate(examples):
        known = of_mark[each.mark] - (set() if each.labels & {"fact", "request", "tell"} else OF_FACTS)
        # The person's own statements ask for nothing, and no question is hearsay.
        known |= (
            RARE if each.mark == "!" else {"hearsay", "taste", "event"} if "fact" in each.labels else set()
        )
        if each.mark == "?" and not is_short(each.text):
            known -= {"asks"}
        if each.mark in "!~":
            # A question among statements is not all that the passage says.
            known |= {"quiz"} | (set() if is_short(each.text) and each.text[-1] in "?？" else {"asks"})
            known |= of_mark["~"] if each.mark == "!" and not each.labels else set()
        if "asks" in each.labels:
            known |= of_mark["~"] | {label for label in labels if label[:3] == "in_"}
        if each.mark == "~":
            known |= RARE | {"taste", "intro"} | {label for label in labels if label[:3] == "on_"}
        counted[row] = [label in known for label in labels]
        counted[row] *= 0.3 if each.mark == "talk" else 1
    # Most texts were labelled without the parts of life in mind, and may touch them unmarked.
    counted[:, [label[:3] in ("in_", "of_") for label in labels]] *= 0.3
    return truth, np.maximum(counted, 2 * truth)


def phrase_matrix(texts, rows):
    found = [phrases(text) for text in texts]
    cells = [(damping(len(each)), at, rows[p]) for at, each in enumerate(found) for p in each if p in rows]
    values, *places = zip(*cells, strict=True)
    return csr_matrix((values, places), (len(texts), len(rows)), np.float32)


def train_wording(examples, truth, counted):
    seen = Counter(phrase for each in examples for phrase in phrases(each.text))
    # Nothing is kept of the real talk but the words that it shares with our own.
    ours = {phrase for each in examples if each.language for phrase in phrases(each.text)}
    rows = {phrase: row for row, phrase in enumerate(sorted(p for p in ours if seen[p] > 1 or " " not in p))}
    matrix = phrase_matrix([each.text for each in examples], rows)
    columns = []
    for wanted, counts in zip(truth.T, counted.T, strict=True):
        part, wanted, counts = matrix[counts > 0], wanted[counts > 0], counts[counts > 0]

        def loss(weights, part=part, wanted=wanted, counts=counts):
            own = weights[1:]
            logits = part @ own + weights[0]
            error = (network.sigmoid(logits) - wanted) * counts
            value = counts @ (np.logaddexp(0, logits) - wanted * logits) + PENALTY * own @ own
            return value, np.append(error.sum(), part.T @ error + 2 * PENALTY * own)

        start = np.zeros(len(rows) + 1)
        columns.append(
            minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 30, "maxcor": 5}).x
        )
    weights = np.array(columns, np.float32).T
    return rows, weights[1:], weights[0]


def report(examples, labels, truth, counted, predictions):
    """F1 for each label on the wordings that were left out."""
    rows = []
    english = np.array([each.language == "en" for each in examples])
    other = np.array([each.language not in ("en", "") for each in examples])
    for label in MAIN:
        at, row = labels.index(label), [label]
        for logits in predictions.values():
            for part in (english, other):
                known = part & (counted[:, at] > 0)
                row.append(datasets.f1_scores(logits[known, at, None] > 0, truth[known, at, None] > 0)[0])
        rows.append(row)
    header = [f"{name}, {part}" for name in predictions for part in ("English", "others")]
    datasets.print_table(["F1", *header], [*rows, ["mean", *np.nanmean([row[1:] for row in rows], axis=0)]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    datasets.add_arguments(parser)
    parser.add_argument("--goemotions", type=Path, required=True, help="holds train.tsv and labels.txt")
    parser.add_argument("--encoder", default=MULTILINGUAL, help="the default, or the English one")
    parser.add_argument(
        "--check", action="store_true", help="score on a fifth of the wordings, and write nothing"
    )
    options = parser.parse_args()
    encoder = load_encoder(options.encoder)
    own = list(own_examples())
    left_out = dict.fromkeys(e for e in own if options.check and zlib.crc32(e.template.encode()) % 5 == 0)
    examples = varied([each for each in own if each not in left_out]) + background(
        datasets.read_histories(options)
    )
    labels = sorted({label for each in own for label in each.labels})
    examples += comments(options.goemotions, labels)
    truth, counted = targets(examples, labels)

    def encoded(examples):
        return [coarse_tokens(encoder.encode(each.text).vectors) for each in examples]

    weights = network.train(encoded(examples), truth, counted, WIDTH, EPOCHS, NOISE)
    rows, by_phrase, bias = train_wording(examples, truth, counted)
    if options.check:
        evidence = phrase_matrix([each.text for each in left_out], rows) @ by_phrase
        both = network.logits(weights, encoded(left_out)) + fitted.WORDING_SHARE * evidence
        return report(
            left_out, labels, *targets(left_out, labels), {"both": both, "words alone": evidence + bias}
        )
    folder = fitted.MULTILINGUAL if options.encoder == MULTILINGUAL else fitted.ENGLISH
    network.save(folder / "kinds.npz", weights, labels)
    np.save(folder / "centre.npy", centre_of(encoder))
    if options.encoder == MULTILINGUAL:
        plain = [e for e in own if e.language != "en" and (e.mark != "?" or "fact" in e.labels)]
        mean = np.mean([encoder.encode(each.text).vectors.mean(0) for each in plain], axis=0)
        np.save(folder / "generic.npy", unit(mean - centre_of(encoder)))
    step = np.abs(by_phrase).max(0) / 127
    np.savez_compressed(
        fitted.FOLDER / "wording.npz",
        labels=labels,
        phrases=np.frombuffer("\n".join(rows).encode(), np.uint8),
        weights=np.round(by_phrase / step).astype(np.int8),
        step=step,
        bias=bias,
    )
    return print(f"Wrote {len(labels)} labels, from {len(examples)} texts.")


if __name__ == "__main__":
    main()
