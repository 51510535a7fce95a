"""One person's conversation with an agent, through the library."""

import json

from fondly.models.chat import ToolRequest
from tests.support.prompts import last_prompt
from tests.support.readings import reading

FILLER = [f"Filler line {n}, about the weather." for n in range(6)]


class Talk:
    def __init__(self, engine, model, **agent):
        self.engine, self.model = engine, model
        self.agent = engine.create_agent(name="Ada", relation_enabled=True, **agent).id
        self.session = self.another()

    def another(self):
        return self.engine.open_session(self.agent, "sam", resume=False).id

    def say(self, *texts, to=None, role="user"):
        return self.engine.add_messages(
            to or self.session, [{"role": role, "content": text} for text in texts]
        )

    def learn(self, *facts, of=None):
        self.model.add(reading(*facts))
        self.engine.read_facts(of or self.session)
        return self.engine.list_facts("sam")

    def recalled(self, query, engine=None):
        return (engine or self.engine).get_context(self.another(), query=query).text

    def prompt(self, text="Go on."):
        self.engine.reply(self.session, text)
        return last_prompt(self.model)

    def feel(self, **change):
        self.model.add(ToolRequest("call_1", "record_relation_change", json.dumps(change)))
        self.engine.reply(self.session, "Hello.")

    def summarise(self, summary):
        self.say(*FILLER)
        self.model.add(summary)
        self.engine.compact(self.session, extract_facts=False)
