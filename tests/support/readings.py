"""What a capable model would answer when it is asked to read a conversation."""

import json


def reading(*facts, summary=None):
    """A fact is a text, or a `(text, replaced_fact_text)` pair whose text is None for a plain removal.

    The checks still apply, so a fact must share its main words with something that the person said.
    """
    pairs = [(fact, None) if isinstance(fact, str) else fact for fact in facts]
    answer = {"facts": [{"text": text or "", "replaces": [old] if old else []} for text, old in pairs]}
    return json.dumps(answer if summary is None else {"summary": summary, **answer})
