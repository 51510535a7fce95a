"""The reader for small models: code picks out each clause, and the model files and restates it."""

import asyncio
import re

from fondly.facts.reading.ledger import Ledger, Proposal
from fondly.facts.reading.own_words import Clause
from fondly.facts.reading.vocabulary import FIRST_PERSON, POSSESSIVE, TOPICS
from fondly.models.chat import SmallModel, Usage

_EXAMPLES = [
    ("I keep bees", "hobby: Keeps bees."),
    ("I'm so tired today", "none"),
    ("My uncle Theo lives in Ghent", "family: Uncle Theo lives in Ghent."),
]
_PREFIX = "Lasting facts about a person, from what they said.\n\n" + "".join(
    f"Said: {said}\nFact: {fact}\n\n" for said, fact in _EXAMPLES
)
_GRAMMAR = f'root ::= " none\\n" | " " ({" | ".join(f"{chr(34)}{each}{chr(34)}" for each in TOPICS)}) ": " [^\\n]+ "\\n"'


async def read_stepwise(model: SmallModel, ledger: Ledger) -> Usage:
    usage = Usage()
    for clause in filter(_may_hold_a_fact, ledger.clauses):
        answer = await model.continue_text(
            f"{_PREFIX}Said: {clause.text}\nFact:", grammar=_GRAMMAR, max_tokens=48, stop=["\n"]
        )
        usage += answer.usage
        if filed := re.match(r"\s*(\w+): (.+)", answer.text):
            await asyncio.to_thread(ledger.consider, Proposal(filed[2], filed[1]), clause)
    return usage


def _may_hold_a_fact(clause: Clause) -> bool:
    return bool(FIRST_PERSON.search(clause.text) or POSSESSIVE.search(clause.text) or clause.asked)
