"""Applies what a file says of a time's zone, and refuses what could mean several."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from dateutil.parser import parserinfo

from fondly.errors import InvalidInput
from fondly.transfer.types import quoted

_OFFSET = re.compile(r"(?:UTC|GMT|Z)|(?:UTC|GMT)? ?([-+])(\d\d?)(?::?(\d\d))?", re.IGNORECASE)
_ABBREVIATION = re.compile(r"[A-Z]{3,5}")
# The words of a format or a unit, or a weekday of one character.
_NOT_A_ZONE = re.compile(
    r"iso|rfc|unix|epoch|y+|m+|d+|h+|s+|am|pm|[mun]s|(milli|micro|nano)?sec(ond)?s?|edited|optional|.",
    re.IGNORECASE,
)
_WEEKDAYS = parserinfo()


def in_zone(moment: datetime, notes: Sequence[str], chosen: tzinfo | None) -> datetime:
    """The first note that speaks of a zone decides. `chosen` is the zone that `--timezone` gave."""
    if moment.tzinfo:
        return moment
    note = next((each.strip() for each in notes if _may_be_a_zone(each.strip())), None)
    if note is None:
        return moment.replace(tzinfo=chosen or UTC)
    if (zone := _exact(note)) is not None:
        return moment.replace(tzinfo=zone)
    if chosen is None:
        raise InvalidInput(
            f"has its time zone as {quoted(note)}, which is ambiguous. Write an offset, or name the zone, "
            "as in --timezone America/Los_Angeles"
        )
    local = moment.replace(tzinfo=chosen)
    # The abbreviation tells apart the two hours that are alike when summer time ends.
    if local.tzname() != note and local.replace(fold=1).tzname() == note:
        return local.replace(fold=1)
    names = {chosen.tzname(datetime(moment.year, month, 15)) or "" for month in (1, 7)}
    if _ABBREVIATION.fullmatch(note) and note not in names | {"LOCAL"} and all(map(str.isalpha, names)):
        raise InvalidInput(f"has its time zone as {note}, but --timezone is {chosen}")
    return local


def _may_be_a_zone(note: str) -> bool:
    if _OFFSET.fullmatch(note):
        return True
    if _WEEKDAYS.weekday(note) is not None or note.endswith(" ago"):
        return False
    return not all(_NOT_A_ZONE.fullmatch(word) for word in re.findall(r"[^\W\d_]+", note))


def _exact(note: str) -> tzinfo | None:
    if offset := _OFFSET.fullmatch(note):
        size = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
        return timezone(-size if offset[1] == "-" else size)
    if "/" in note:
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(note)
    return None
