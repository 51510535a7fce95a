"""How long something that is dated lasts."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from dateutil.relativedelta import relativedelta

from fondly.text.periods import find_periods

APPOINTMENT = timedelta(hours=1)
LONGEST = timedelta(days=366)
_DAY = timedelta(days=1)
# As a reading writes a stretch of days, a month or a year into a fact.
_STRETCH = re.compile(r"(\d{4}-\d\d-\d\d)–(\d{4}-\d\d-\d\d)|\b(\d{4})-(\d\d)(?![\d-])|\((\d{4})\)")


def end_of(text: str, start: datetime, said_at: datetime) -> datetime:
    """An hour after `start`, which is in the person's time zone.

    What starts at midnight lasts the day, or the week, month or year that its words name.
    """
    if start.time() != time():
        return start + APPOINTMENT
    last = last_day(text, start.date(), said_at.astimezone(start.tzinfo).date())
    return datetime.combine(last + _DAY, time(), start.tzinfo)


def last_day(text: str, first: date, said_on: date) -> date:
    for start, end, year, month, whole_year in _STRETCH.findall(text):
        with suppress(ValueError):
            if start == first.isoformat():
                return min(max(date.fromisoformat(end), first), first + LONGEST)
            if not start and first == date(int(year or whole_year), int(month or 1), 1):
                return first + relativedelta(months=1 if month else 12) - _DAY
    named = (each for ahead in (True, False) for each in find_periods(text, said_on, ahead=ahead))
    return min(next((each.last for each in named if each.first == first), first), first + LONGEST)
