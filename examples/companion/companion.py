"""Half a year with a companion, played on a settable clock.

python examples/companion/companion.py
"""

import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from fondly import Engine
from fondly.testing import SettableClock

PERSON = "maya"
ZONE = ZoneInfo("Europe/Lisbon")


class Story:
    def __init__(self, engine, clock):
        self.engine, self.clock = engine, clock
        self.session = None
        self.agent = engine.create_agent(
            name="Juniper",
            instructions="You are a warm companion. Answer in a short sentence or two.",
            first_message="Hi, I'm Juniper. What's on your mind?",
            generate_greeting=True,
        )
        engine.create_user(PERSON, name="Maya", timezone=ZONE.key)

    def go_to(self, moment):
        self.clock.set(local := datetime.fromisoformat(moment).replace(tzinfo=ZONE))
        print(f"\n--- {local:%A %d %B, %H:%M} ---")

    def visit(self, moment, *texts):
        """Maya opens the app, is greeted, and talks."""
        self.go_to(moment)
        self.session = self.engine.open_session(self.agent.id, PERSON).id
        if greeting := self.engine.greet(self.session):
            self.show(greeting)
        for text in texts:
            print(f"Maya: {text}")
            self.show(self.engine.reply(self.session, text))
            self.clock.advance(minutes=1)
        # A server does this by itself, once a conversation is quiet.
        self.engine.read_facts(self.session)

    def mend_last_message(self, text):
        said = [each for each in self.engine.get_messages(self.session) if each.role == "user"]
        print(f"Maya, editing: {text}")
        self.show(self.engine.edit_message(said[-1].id, text))
        self.engine.read_facts(self.session)

    def morning_job(self, moment):
        """What a backend would run each day, for everyone at once."""
        self.go_to(moment)
        today = self.clock().astimezone(ZONE).replace(hour=0, minute=0)
        for fact in self.engine.list_facts(occurs_after=today, occurs_before=today + timedelta(days=1)):
            print(f"(Due today for {fact.user_id}: {fact.text})")
            self.session = self.engine.open_session(self.agent.id, fact.user_id).id
            self.show(self.engine.nudge(self.session, f"Send them good wishes for today: {fact.text}"))

    def show(self, reply):
        print(f"{self.agent.name}: {reply.content}", flush=True)


def main():
    clock = SettableClock(datetime(2025, 1, 6, tzinfo=ZONE))
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine(Path(folder) / "companion.db", clock=clock) as engine,
    ):
        story = Story(engine, clock)
        story.visit("2025-01-06 20:00", "I have a job interview at the aquarium on 16 January.")
        engine.add_fact(PERSON, "Birthday is on 12 April.")  # From her profile, say.
        story.morning_job("2025-01-16 08:00")
        story.visit("2025-01-27 19:30", "I got the job!", "I am moving to Porto on 1 March.")
        story.mend_last_message("I am moving to Faro on 1 March.")
        story.visit("2025-02-27 21:00", "There are boxes everywhere.")
        story.morning_job("2025-04-12 08:00")
        story.visit("2025-06-20 18:00", "Remind me, when was my interview?")
        print("\nWhat Juniper knows:")
        for fact in engine.list_facts(PERSON):
            again = f" (next on {fact.next_at.astimezone(ZONE).date()})" if fact.next_at else ""
            print(f"- {fact.text}{again}")


if __name__ == "__main__":
    main()
