"""The reader for small models: code picks out a clause and words the fact; the model says whether it is one."""

import re

from fondly._base.workers import Workers
from fondly.facts.topics import TOPICS
from fondly.learning.reading.checks import FactChecker
from fondly.learning.reading.examples import FILING, REWRITING
from fondly.learning.reading.own_words import Clause
from fondly.learning.reading.restating import as_answer, as_statement, introduction, restated
from fondly.learning.reading.screening import answers_a_personal_question, is_plainly_lasting, may_hold_a_fact
from fondly.learning.reading.splitting import statements
from fondly.learning.reading.vocabulary import names_capitalised, roots
from fondly.learning.types import Proposal
from fondly.models.chat import Answer, EmbeddedModel, Usage

_TOPIC = " | ".join(f'"{topic}"' for topic in TOPICS)
_TOPIC_GRAMMAR = f'root ::= " " ("none" | {_TOPIC})'
_FACT_GRAMMAR = rf'root ::= " none\n" | " " ({_TOPIC}) ": " [^\n]+ "\n"'
_MOST_WORDS_REWRITTEN = 12
_INCOMPLETE = re.compile(
    r"(?i)^i(?:'m| am) (?:in|at)\b|\b(?:it|them|one|there)$|^(?!.*\b(?:i|i'?m|i'?ve|we|my|our|me)\b)"
)


class StepwiseReader:
    def __init__(self, workers: Workers, model: EmbeddedModel, checker: FactChecker) -> None:
        self._workers = workers
        self._model = model
        self._checker = checker
        self._answers: dict[str, Answer] = {}

    async def read(self) -> Usage:
        for clause in self._checker.clauses:
            if may_hold_a_fact(clause, self._checker.familiar):
                await self._read_clause(clause)
        return sum((answer.usage for answer in self._answers.values()), Usage())

    async def _read_clause(self, clause: Clause) -> None:
        answering = answers_a_personal_question(clause)
        for said in statements(as_statement(clause.text, clause.asked if answering else None)):
            if proposal := await self._propose(said, clause, answering=answering):
                await self._workers.run(self._checker.consider, proposal, clause)

    async def _propose(self, said: str, clause: Clause, *, answering: bool) -> Proposal | None:
        if not clause.english:
            # Its translations can't be trusted, or checked, so the fact stays in the person's words.
            topic = await self._topic_of(said)
            return Proposal(f"Said: “{said}”", topic) if topic else None
        # "I'm in York", "I love it" and "Blue is best" say what they mean only beside their question.
        needs_question = answering and _INCOMPLETE.search(said)
        text, naming = restated(said), introduction(said)
        if (text or naming) and not needs_question:
            topic = await self._topic_of(said)
            text = naming if naming and topic == "name" else text
            return Proposal(text, topic) if text and (topic or is_plainly_lasting(text)) else None
        if len(said.split()) > _MOST_WORDS_REWRITTEN:
            return None
        return await self._rewritten(said, clause.asked if answering else None)

    async def _topic_of(self, said: str) -> str | None:
        answer = await self._continue(f'{FILING}"{said}":', _TOPIC_GRAMMAR, max_tokens=6)
        return answer if answer in TOPICS else None

    async def _rewritten(self, words: str, asked: str | None) -> Proposal | None:
        said = f"Q: {asked} A: {words}" if asked else words
        answer = await self._continue(f"{REWRITING}Said: {said}\nFact:", _FACT_GRAMMAR, max_tokens=40)
        filed = re.fullmatch(r"(\w+): (.+)", answer)
        # A capable model may reword freely. When this one strays from the words, it is making things up.
        if filed and len(set(roots(filed[2])) - set(roots(said))) <= 1:
            text = as_answer(filed[2], filed[1], asked) if asked else filed[2]
            return Proposal(names_capitalised(text), filed[1])
        return None

    async def _continue(self, prompt: str, grammar: str, *, max_tokens: int) -> str:
        if prompt not in self._answers:
            self._answers[prompt] = await self._model.continue_text(
                prompt, grammar=grammar, max_tokens=max_tokens, stop=["\n"]
            )
        answer = self._answers[prompt]
        return "" if answer.truncated else answer.text.strip()
