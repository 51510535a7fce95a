"""Dates a fact from its message, so that "yesterday" still means the same day next year."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

import regex

from fondly.text.periods import Period, find_periods

_ISO_DAY = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)")
_HAN, _KANA = regex.compile(r"\p{Han}"), regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_LONG_AFTER = timedelta(800)
_A_YEAR = timedelta(366)
# Whether a bare "in March" looks ahead, for the topics that say.
_AHEAD: dict[str | None, bool] = {"plan": True, "event": False}


def dated(
    text: str, quote: str, said_at: datetime, proposed: str | None, topic: str | None
) -> tuple[str, datetime | None]:
    """The fact with dates for the words that count from today, and when it happened or will happen.

    `said_at` is in the person's time zone. `proposed` is the model's date, which gives way to the calendar.
    """
    today = said_at.date()
    meant = _counted_from_today(quote, today)
    if len(meant) == 1 and (wrong := _ISO_DAY.search(text)) and _is_miscounted(wrong[0], quote, meant[0]):
        text = text.replace(wrong[0], _label(meant[0]))
    written = _counted_from_today(text, today)
    for period in reversed(written):
        text = f"{text[: period.span[0]]}({_label(period)}){text[period.span[1] :]}"
    moment = _parsed(proposed)
    if moment and len(meant) == 1 and _is_miscounted(moment.date().isoformat(), quote, meant[0]):
        moment = datetime.combine(meant[0].first, moment.time())
    if moment is None:
        named = written or find_periods(text, today, loose=topic in _AHEAD, ahead=_AHEAD.get(topic, False))
        if named and (
            written or topic in _AHEAD or _ISO_DAY.search(text) or named[0].first == named[0].last > today
        ):
            moment = datetime.combine(named[0].first, time())
    return text, moment and moment.replace(tzinfo=said_at.tzinfo)


def _counted_from_today(text: str, today: date) -> list[Period]:
    """Not "in 2019", which stands by itself, nor "on Monday", which may be the last or the next."""
    later = find_periods(text, today + _LONG_AFTER)
    ahead = find_periods(text, today, ahead=True)
    return [
        each
        for each in find_periods(text, today)
        if each not in later
        and each in ahead
        and each.last - each.first <= _A_YEAR
        and not _is_part_of_a_name(text, *each.span)
        and _has_one_reading(text[slice(*each.span)], today)
    ]


def _has_one_reading(phrase: str, today: date) -> bool:
    """A bare month or weekday reads the same both ways while it is the current one."""
    other = today + timedelta(100)
    return find_periods(phrase, other, loose=True) == find_periods(phrase, other, loose=True, ahead=True)


def _is_part_of_a_name(text: str, start: int, end: int) -> bool:
    """As in USA Today, or the Japanese name 明日香."""
    return (start > 0 and text[start].isupper()) or bool(_KANA.search(text) and _HAN.match(text, end))


def _is_miscounted(day: str, quote: str, meant: Period) -> bool:
    slack = (meant.last - meant.first) * 2
    return day[:4] not in quote and not f"{meant.first - slack}" <= day <= f"{meant.last + slack}"


def _label(period: Period) -> str:
    """In figures, which read the same in any language."""
    days, middle = (period.last - period.first).days, period.first + (period.last - period.first) / 2
    if days < 20:
        return f"{period.first}–{period.last}" if days else f"{period.first}"
    return f"{middle:%Y-%m}" if days < 200 else f"{middle:%Y}"


def _parsed(proposed: str | None) -> datetime | None:
    with suppress(ValueError):
        # A year or a month stands for its first day.
        moment = datetime.fromisoformat((proposed or "") + "0000-01-01"[len(proposed or "") :])
        return moment if 1000 <= moment.year <= 9000 else None
    return None
