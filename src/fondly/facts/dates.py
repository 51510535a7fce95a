"""When a dated fact is to come, under way or past, in the person's own calendar."""

from collections.abc import Iterable
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from fondly._base.limits import FactLimits
from fondly.facts.types import StoredFact
from fondly.text.occasions import APPOINTMENT, LONGEST, end_of, last_day
from fondly.text.periods import find_periods

_DAY = timedelta(days=1)
_BELATED = timedelta(days=7)


class Occasion(NamedTuple):
    """One time that a fact takes place, in the person's time zone."""

    fact: StoredFact
    start: datetime
    end: datetime

    @property
    def has_hour(self) -> bool:
        return self.end - self.start == APPOINTMENT


def occasion(fact: StoredFact, now: datetime) -> Occasion | None:
    """`now` is in the person's time zone. Of a yearly fact, it is the first that isn't over by then."""
    if fact.occurs_at is None:
        return None
    if fact.yearly:
        first = fact.occurs_at.astimezone(now.tzinfo).date()
        days = (first + relativedelta(year=max(year, first.year)) for year in (now.year, now.year + 1))
        start = datetime.combine(next(day for day in days if day >= now.date()), time(), now.tzinfo)
        return Occasion(fact, start, start + _DAY)
    start = fact.occurs_at.astimezone(now.tzinfo)
    return Occasion(fact, start, end_of(fact.text, start, fact.said_at))


def next_time(fact: StoredFact, since: datetime) -> datetime | None:
    """Its first date at or after `since`, which is in the person's time zone."""
    if fact.occurs_at is None or fact.occurs_at >= since:
        return fact.occurs_at
    if not fact.yearly:
        return None
    first = fact.occurs_at.astimezone(since.tzinfo)
    again = (first + relativedelta(year=since.year + ahead) for ahead in range(-1, 3))
    return next(each for each in again if each >= since).astimezone(UTC)


def was_foreseen(past: Occasion) -> bool:
    """Unlike what the person told of afterwards, which needs no asking about and already reads as past."""
    return past.fact.source == "customer" or past.fact.said_at < past.end


def coming(facts: Iterable[StoredFact], now: datetime, limits: FactLimits) -> list[Occasion]:
    """What is under way or about to be, soonest first."""
    horizon = now.date() + timedelta(limits.notice_days)
    found = (each for fact in facts if _is_near(fact, now, limits) and (each := occasion(fact, now)))
    due = (
        each
        for each in found
        if each.end > now and now - _BELATED <= each.start and each.start.date() <= horizon
    )
    return sorted(due, key=lambda each: each.start)


def just_past(facts: Iterable[StoredFact], now: datetime, limits: FactLimits) -> list[Occasion]:
    """What was foreseen and is lately over, latest first."""
    found = []
    for fact in (fact for fact in facts if _is_near(fact, now, limits)):
        since = now - (_BELATED if fact.yearly else timedelta(limits.follow_up_days))
        if (each := occasion(fact, since)) and since < each.end <= now and was_foreseen(each):
            found.append(each)
    return sorted(found, key=lambda each: each.end, reverse=True)


def day_named(text: str, given: datetime | None, said_at: datetime) -> datetime | None:
    """The date that a birthday or an anniversary recurs on, or None if only its month or year is known.

    `said_at` is in the person's time zone.
    """
    if given:
        # Midnight in UTC is how many programs write a bare date.
        if (in_utc := given.astimezone(UTC)).time() == time():
            given = in_utc.replace(tzinfo=said_at.tzinfo)
        day = given.astimezone(said_at.tzinfo).date()
        return given if last_day(text, day, said_at.date()) == day else None
    days = (each.first for each in find_periods(text, said_at.date()) if each.first == each.last)
    return next(
        (datetime.combine(day, time(), said_at.tzinfo) for day in days if 1000 <= day.year <= 9000), None
    )


def moved(occurs_at: datetime, old_zone: str, new_zone: str) -> datetime:
    """A day is stored as the person's midnight, and stays that day. An hour stays the same instant."""
    local = occurs_at.astimezone(ZoneInfo(old_zone))
    return local.replace(tzinfo=ZoneInfo(new_zone)) if local.time() == time() else occurs_at


def _is_near(fact: StoredFact, now: datetime, limits: FactLimits) -> bool:
    """A quick sieve, which spares reading the words of old facts."""
    if fact.occurs_at is None or fact.disputed_by:
        return False
    return (
        fact.yearly
        or -limits.notice_days - 2 <= (now - fact.occurs_at).days <= limits.follow_up_days + LONGEST.days
    )
