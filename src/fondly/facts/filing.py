"""Gives a topic and a weight to facts that were stored without, when they are first needed."""

from collections.abc import Sequence

from fondly.facts import store
from fondly.facts.topics import classify, is_at_hand
from fondly.facts.types import StoredFact
from fondly.identity import store as people
from fondly.storage.database import Database


def file_unfiled(database: Database, facts: Sequence[StoredFact], *, may_download: bool = False) -> bool:
    """Of one person's facts, and outside any transaction. Returns whether they should be read again."""
    unfiled = [fact for fact in facts if fact.weighty is None]
    if not unfiled or not (may_download or is_at_hand()):
        return False
    filings = {fact.text: filing for fact in unfiled if (filing := classify(fact.text)).topic}
    if filings:
        with database.write() as connection:
            person = people.lock(connection, unfiled[0].end_user_id)
            for fact in store.unfiled(connection, unfiled[0].end_user_id):
                if found := filings.get(fact.text):
                    store.update(connection, fact.id, topic=fact.topic or found.topic, weighty=found.weighty)
                    if found.yearly:
                        store.make_yearly(connection, person, fact)
                        people.advance(connection, person.id, "facts_version")
    return bool(filings)
