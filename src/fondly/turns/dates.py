"""Calendar arithmetic, done for a small model that can't."""

import re
from datetime import date, timedelta

from fondly.text.periods import MONTHS, find_periods

_HEADING = re.compile(r"\[(\d{4}-\d\d-\d\d) \w+\]")
_DAY = timedelta(1)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def in_words(day: date) -> str:
    return f"{day.day} {MONTHS[day.month - 1].title()} {day.year}"


def with_weekday(day: date) -> str:
    return f"{_WEEKDAYS[day.weekday()]} {in_words(day)}"


def with_days_worked_out(memories: str) -> str:
    """Recall's block, in which an old message's "yesterday" is followed by the date that it meant."""
    lines, said_on = [], None
    for line in memories.split("\n"):
        if heading := _HEADING.fullmatch(line):
            said_on = date.fromisoformat(heading[1])
        lines.append(line if heading or not said_on else _dated(line, said_on))
    return "\n".join(lines)


def _dated(text: str, said_on: date) -> str:
    """Only days that are counted from the message's own: "Monday" or "9 August" may be past or to come."""
    a_day_earlier = {
        each.span: each.first for each in find_periods(text, max(said_on, date.min + _DAY) - _DAY)
    }
    for first, last, span in reversed(find_periods(text, said_on)):
        if first == last != said_on and a_day_earlier.get(span) == first - _DAY:
            text = f"{text[: span[1]]} ({in_words(first)}){text[span[1] :]}"
    return text
