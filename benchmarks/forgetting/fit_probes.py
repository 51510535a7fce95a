"""Fits the probes that tell a token's kind, such as a pronoun or a relative, and writes `probes.npz`.

They are taught on the English cases alone. The encoder puts translations together, so they carry over.
"""

import re

import numpy as np
from cases import FITTED_ON, HERE, read, read_corrections

from fondly.forgetting.meaning import PROBES
from fondly.models.encoder import MULTILINGUAL
from fondly.recall.encoding.embeddings import load_embedder

RIDGE = 0.5
NAMES = (
    "Anna Peter Maria Thomas Ali Sarah Daniel Kim Aisha Bram Chen Dmitri Esther Farid Gwen Hiro Ingrid Jamal Keiko "
    "Luis Mehmet Nadia Olga Pedro Rafa Sofia Tariq Ulla Victor Wei Yusuf Zoe Bill Mark Frank Ivy Luna Milo Bella"
)
NAMES_IN_CASES = (
    "tobias marta martin okafor jun lena max henrik toby julia julian omar sven karim maya mia dale glenn oskar ines "
    "priya noor elin corwin blake sam nico odile paul pip juno rex ana tom jo joe theo giulia luigi"
)
KINDS = {
    "first": "i im ive me my we our",
    "second": "you your yours",
    "third": "he she him her his hes shes",
    "someone": "sister brother mother mum mom father dad parents friend wife husband partner girlfriend son "
    "daughter kids children neighbour colleague coworker boss aunt uncle cousin niece roommate flatmate mate "
    "grandad grandpa grandmother grandfather granddaughter nan dog cat spaniel",
    "denial": "not no never longer cant dont doesn don didnt wont havent",
    "past": "used former was had retired worked sold until",
    "wish": "wants might plans maybe trying applied would",
    "name": f"{NAMES.lower()} {NAMES_IN_CASES}",
}


def fit_whole_name() -> np.ndarray:
    """Tells a name from a subject, each given by itself. `kinds.txt` has a paragraph of each."""
    names, subjects = (
        each.split(", ") for each in (HERE / "kinds.txt").read_text("utf-8").strip().split("\n\n")
    )
    # In lower case, "will" and "pepper" are no names.
    rows = [(each, 1) for each in names] + [(each.lower(), 1) for each in names[:20]]
    rows += [(each, -1) for each in sorted({*subjects, *map(str.lower, subjects)})]
    vectors = np.array([load_embedder(MULTILINGUAL).query(text).vector for text, _ in rows], float)
    wanted = np.array([each for _, each in rows])
    return np.linalg.solve(vectors.T @ vectors + RIDGE * np.eye(vectors.shape[1]), vectors.T @ wanted)


def fit_probes() -> None:
    cases = [case for path in FITTED_ON for case in read(path) if case.language == "en"]
    texts = {text for case in cases for text in (*case.going, *case.staying)}
    texts |= {
        part for case in cases for each in case.messages for part in re.split(r"[.,?!] ", each["content"])
    }
    texts |= {text for _, *pair in read_corrections() for text in pair}
    texts |= {*NAMES.split(), *NAMES.lower().split()}
    texts |= {case.about for case in cases if case.about and not case.id.startswith("names")}
    vectors, words = [], []
    for text in sorted(filter(str.isascii, texts)):
        encoded, found = load_embedder(MULTILINGUAL).query(text), re.findall(r"\w+(?:'\w+)*", text.lower())
        vectors += list(encoded.tokens)
        words += [found[place].partition("'")[0] for place in encoded.token_words]
    tokens = np.array(vectors, float)
    wanted = np.array([[word in each.split() for each in KINDS.values()] for word in words], float)
    probes = np.linalg.solve(tokens.T @ tokens + RIDGE * np.eye(tokens.shape[1]), tokens.T @ wanted)
    # So that a token of the kind scores about 1.
    probes /= (tokens @ probes * wanted).sum(0) / wanted.sum(0)
    np.savez(
        PROBES, whole_name=fit_whole_name(), **dict(zip(KINDS, probes.T.astype(np.float16), strict=True))
    )
