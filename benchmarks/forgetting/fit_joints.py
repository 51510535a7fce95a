"""Fits the head that mends cuts inside a clause, and writes `joints.npy`.

In `joints.txt`, `~` is a cut to mend and `|` one to keep. So is each cut between two labelled stretches of a case.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from cases import FITTED_ON, HERE, read

from fondly.forgetting.joints import HEAD_FILE, features
from fondly.text.clauses import clause_spans, ends_sentence
from fondly.text.passages import overlaps

RIDGE = 0.2


def examples() -> Iterator[tuple[str, str, bool]]:
    for line in (HERE / "joints.txt").read_text(encoding="utf-8").splitlines():
        parts = re.split(r" ([~|]) ", line)
        yield from ((parts[at - 1], parts[at + 1], parts[at] == "~") for at in range(1, len(parts), 2))
    for case in (case for path in FITTED_ON for case in read(path)):
        for text in (each["content"] for each in case.messages):
            labelled = [found.span() for each in case.gone + case.kept for found in re.finditer(each, text)]
            for pair in pairwise(clause_spans(text)):
                left, right = ({each for each in labelled if overlaps(span, [each])} for span in pair)
                before, after = (text[slice(*span)] for span in pair)
                if left and right and left.isdisjoint(right) and not ends_sentence(before):
                    yield before, after, False


def fit_joints() -> None:
    rows = sorted(set(examples()))
    values = np.array([features(before, after) for before, after, _ in rows], float)
    mend = np.array([each for _, _, each in rows])
    inverse = np.linalg.inv(values @ values.T + RIDGE * np.eye(len(rows)))
    np.save(HEAD_FILE, (values.T @ inverse @ mend).astype(np.float32))
    # What ridge regression would say of each example, had it been left out.
    said = mend - inverse @ mend / np.diag(inverse) > 0.5
    print(
        f"joints: mended {said[mend].mean():.1%} of {mend.sum()}, kept {1 - said[~mend].mean():.1%} of {(~mend).sum()}"
    )
