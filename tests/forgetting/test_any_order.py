"""Say, learn, correct, forget, delete and restart in any order, against a model of what should be known."""

import uuid
from contextlib import suppress
from dataclasses import dataclass

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from fondly import Engine, NothingToCompact, UnusableSummary
from fondly.testing import ScriptedModel, SettableClock
from tests.support.prompts import prompt_text
from tests.support.readings import reading

THINGS = ["xylophone", "kayak", "telescope", "unicycle"]
PLACES = st.integers(0, 1)


def mentioned(text):
    return {thing for thing in THINGS if thing in text}


@dataclass
class Line:
    id: str
    place: int
    thing: str
    read: bool = False


def machine_on(database_url):
    class Memory(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.model, self.clock = ScriptedModel(), SettableClock()
            self.engine, self.replica = self.open(), self.open()
            self.user = uuid.uuid4().hex
            self.agent = self.engine.create_agent(name="Ada").id
            self.begin()

        def open(self):
            return Engine(database_url, model=self.model, clock=self.clock)

        def session(self):
            return self.engine.open_session(self.agent, self.user, resume=False).id

        def begin(self):
            self.sessions, self.asking = [self.session(), self.session()], self.session()
            self.lines, self.facts, self.stated = [], set(), set()

        def known(self):
            return self.facts | {line.thing for line in self.lines}

        def fact_about(self, thing):
            return next(fact.id for fact in self.engine.list_facts(self.user) if thing in fact.text)

        def drop(self, thing):
            self.facts.remove(thing)
            self.stated.discard(thing)
            self.lines = [line for line in self.lines if line.thing != thing]

        def teardown(self):
            self.engine.close()
            self.replica.close()

        @rule(place=PLACES, thing=st.sampled_from(THINGS))
        def say(self, place, thing):
            message = self.engine.add_message(
                self.sessions[place], role="user", content=f"I own a {thing}, believe it or not."
            )
            self.lines.append(Line(message.id, place, thing))

        @rule(place=PLACES)
        def learn(self, place):
            # This model proposes everything, said or not. Only what is unread and unforgotten may get through.
            self.model.default = reading(*(f"Owns a {thing}." for thing in THINGS))
            self.engine.read_facts(self.sessions[place])
            for line in self.lines:
                if line.place == place and not line.read:
                    self.facts.add(line.thing)
                    line.read = True

        @rule(place=PLACES)
        def compact(self, place):
            self.model.default = lambda request: " ".join(sorted(mentioned(prompt_text(request))))
            with suppress(NothingToCompact, UnusableSummary):
                self.engine.compact(self.sessions[place], extract_facts=False)

        @rule(place=PLACES)
        def talk(self, place):
            self.model.default = "Hm."
            self.replica.reply(self.sessions[place], "What do I own?")
            assert self.facts <= mentioned(prompt_text(self.model.requests[-1])) <= self.known()

        @precondition(lambda self: self.facts)
        @rule(data=st.data())
        def forget(self, data):
            thing = data.draw(st.sampled_from(sorted(self.facts)))
            self.engine.forget_fact(self.fact_about(thing))
            self.drop(thing)

        @precondition(lambda self: 0 < len(self.facts) < len(THINGS))
        @rule(data=st.data())
        def correct(self, data):
            old = data.draw(st.sampled_from(sorted(self.facts)))
            new = data.draw(st.sampled_from(sorted(set(THINGS) - self.facts)))
            self.engine.correct_fact(self.fact_about(old), f"Owns a {new}.")
            self.drop(old)
            self.facts.add(new)
            self.stated.add(new)

        @precondition(lambda self: self.lines)
        @rule(data=st.data())
        def delete_message(self, data):
            gone = self.lines.pop(data.draw(st.integers(0, len(self.lines) - 1)))
            self.engine.delete_message(gone.id)
            taught_too = any(line.read and line.thing == gone.thing for line in self.lines)
            if gone.read and not taught_too and gone.thing not in self.stated:
                self.facts.remove(gone.thing)

        @precondition(lambda self: self.lines)
        @rule(place=PLACES)
        def delete_conversation(self, place):
            self.engine.delete_conversation(self.sessions[place])
            self.sessions[place] = self.session()
            self.lines = [line for line in self.lines if line.place != place]

        @precondition(lambda self: self.facts)
        @rule(erase=st.booleans())
        def forget_user(self, erase):
            if erase:
                self.engine.delete_user(self.user)
                self.begin()
            else:
                self.engine.forget_user(self.user)
                self.lines, self.facts, self.stated = [], set(), set()

        @rule()
        def restart(self):
            self.engine.close()
            self.engine = self.open()

        @invariant()
        def exactly_what_should_be_known_is(self):
            self.clock.advance(seconds=1)
            assert sorted(fact.text for fact in self.engine.list_facts(self.user)) == sorted(
                f"Owns a {thing}." for thing in self.facts
            )
            for engine in (self.engine, self.replica):
                assert (
                    mentioned(
                        engine.get_context(self.asking, query=" ".join(THINGS), strategy="keyword").text
                    )
                    == self.known()
                )

    return Memory


@pytest.mark.slow
def test_forgetting_holds_in_any_order(database_url):
    run_state_machine_as_test(
        machine_on(database_url),
        settings=settings(max_examples=12, stateful_step_count=30, phases=[Phase.generate]),
    )
