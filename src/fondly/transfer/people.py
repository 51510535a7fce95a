"""Tells when a file holds several people, and which rows are whose."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from fondly.errors import InvalidInput
from fondly.transfer.fields import locate_fields, plain_name
from fondly.transfer.types import BadRow, Incoming, quoted

_WHO = (
    "user|customer|client|visitor|guest|member|account|contact|person|profile|owner|patient|player|student"
    "|employee|subscriber|lead|participant|requester|sender|author|speaker|from"
)
_HANDLE = "id|uuid|uid|guid|key|ref|number|no|email|emailaddress|phone|phonenumber|name|handle|login"
_NAMES_A_PERSON = re.compile(
    rf"(end|external|app|meta|metadata)?({_WHO})(external)?({_HANDLE})?|.*(user|customer)(id|uuid)"
    "|uid|email|emailaddress|phone|phonenumber|msisdn|waid|distinctid|externalid"
)
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")
_HOLDERS = ("metadata", "meta", "context", "properties", "attributes")
_NOBODY = ("", "n/a", "nan", "null", "none", "-")


@lru_cache(maxsize=64)
def _person_fields(headings: tuple[str, ...]) -> list[str]:
    # Among Fondly's own fields, which have a `seq`, `client_id` names the message.
    taken = {"client_id"} if "seq" in headings else set()
    with suppress(InvalidInput):
        taken |= {headings[at] for at in locate_fields(headings).values()}
    return [each for each in headings if each not in taken and _NAMES_A_PERSON.fullmatch(plain_name(each))]


def people_in(fields: Mapping[str, Any]) -> dict[str, str]:
    """The value of each field that says whose a row or a conversation is."""
    people = {}
    for holder in (*(fields[name] for name in _HOLDERS if isinstance(fields.get(name), dict)), fields):
        for name in _person_fields(tuple(holder)):
            value = holder[name]
            if isinstance(value, dict):
                value = next(filter(None, map(value.get, ("id", "uuid", "user_id", "email", "name"))), None)
            if not isinstance(value, bool | list | dict) and str(value).strip().casefold() not in _NOBODY:
                people[plain_name(name)] = str(value).strip()
    return people


class PeopleInFile:
    """Who is in a file, from one reading of it."""

    def __init__(self) -> None:
        # By field, and then by conversation.
        self._speakers: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._on_replies: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))

    def note(self, each: Incoming) -> None:
        seen = self._speakers if each.message.role == "user" else self._on_replies
        for field, value in each.people.items():
            if _ROUNDED.fullmatch(value):
                raise BadRow(
                    f"A spreadsheet has rounded the id {quoted(value)}, so it may stand for several people. "
                    "Save that column as text, or delete it if all rows are one person's."
                )
            seen[field][each.thread.key].add(value)

    def require_one(self) -> None:
        for field in {**self._speakers, **self._on_replies}:
            if len(people := sorted(self._everyone(field))) > 1:
                raise BadRow(
                    f"It holds {len(people):,} people, such as {quoted(people[0])} and {quoted(people[1])}. "
                    "Import each in turn, naming them with --only as the file does."
                )

    def chooser(self, only: Sequence[str]) -> Callable[[Incoming], bool]:
        """Tells the messages of the person whom the file calls by these names."""
        fields = [field for field in list(self._speakers) if self._everyone(field) & set(only)]
        if not fields:
            raise BadRow(f"No row belongs to {quoted(only[0])}, whom --only names.")
        field = max(fields, key=lambda each: len(self._everyone(each)))
        everyone, wanted = self._everyone(field), set(only)

        def is_theirs(each: Incoming) -> bool:
            if (value := each.people.get(field)) in everyone:
                return value in wanted
            key = each.thread.key
            present = self._speakers[field][key] | (self._on_replies[field][key] & everyone)
            if present & wanted and present - wanted:
                raise BadRow(
                    f"Nothing says whose {quoted(each.message.content)} is, and several people share its "
                    "conversation. Give each row its person, or each person their own conversation."
                )
            return bool(present & wanted)

        return is_theirs

    def _everyone(self, field: str) -> set[str]:
        speakers, on_replies = (
            _union(self._speakers[field].values()),
            _union(self._on_replies[field].values()),
        )
        # On a reply the field names either the agent, or the person who is answered.
        answers_them = speakers & on_replies or (not speakers and field.endswith(("userid", "customerid")))
        return speakers | on_replies if answers_them else speakers


def _union(sets: Iterable[set[str]]) -> set[str]:
    return set[str]().union(*sets)
