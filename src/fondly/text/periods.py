"""Finds the days that a text refers to, such as "last Tuesday", "in March" or "two weeks ago"."""

import calendar
import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from fondly._base.values import Span
from fondly.languages import ENGLISH, word_list
from fondly.text.date_words import date_phrases
from fondly.text.passages import overlaps
from fondly.text.patterns import any_of, in_any_language


class Period(NamedTuple):
    first: date
    last: date
    span: Span
    """Where the text says it."""


Days = tuple[date, date]
Reader = Callable[[re.Match[str], date], Days]

MONTHS, WEEKDAYS, NUMBERS = (word_list(name, language=ENGLISH) for name in ("months", "weekdays", "numbers"))
DAYS_AWAY = {"day_before_yesterday": -2, "day_after_tomorrow": 2, "yesterday": -1, "today": 0, "tomorrow": 1}
"""The lists of words for a day near today, in the order in which they are tried."""

_MONTHS, _WEEKDAYS = ([name[:3] for name in names] for names in (MONTHS, WEEKDAYS))
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_COUNTS = {word: count for count, word in enumerate(NUMBERS, 1)} | {
    "a couple of": 2, "a couple": 2, "couple of": 2, "a few": 3, "few": 3, "several": 4, "a": 1, "an": 1,
    "twenty": 20, "thirty": 30,
}  # fmt: skip
_UNIT_DAYS = {"day": 1, "night": 1, "week": 7, "weekend": 7, "fortnight": 14, "month": 30, "year": 365}

_MONTH = f"(?P<month>{any_of([*MONTHS, 'sept', *_MONTHS])})"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = rf"(?P<unit>{'|'.join(_UNIT_DAYS)})s?"
_WHICH = r"(?P<which>last|this past|past|previous|this|next|coming)"
_FULL_WEEKDAY = any_of(WEEKDAYS)
_OPEN_END = re.compile(r"\b(since|after|before|until|between|from) $")
_JOINED = re.compile(r" (?:and|to|until|through) ")
# Most text has none of these, and is spared the patterns.
_CLUE = re.compile(
    rf"\d|day|night|week|month|year|\b(?:ago|tomorrow|last|this|next|{'|'.join([*_MONTHS, *_SEASONS, *_WEEKDAYS])})"
    f"|{any_of(word_list(*DAYS_AWAY))}"
)


def find_periods(text: str, today: date, *, loose: bool = False, ahead: bool = False) -> list[Period]:
    """In the order they are said. A month or weekday with nothing to place it is the latest one, or with `ahead`
    the next. With `loose`, the text is known to name a time, so a lone "May" or "2024" is one."""
    text = text.lower()
    candidates = list(_candidates(text, today, _LOOSE_PATTERNS if loose else _PATTERNS, ahead))
    for english, span, vague in date_phrases(text):
        if loose or not vague:
            candidates += [each._replace(span=span) for each in _read_phrase(english, today, ahead)]
    found: list[Period] = []
    # The longest reading is the fullest.
    for period in sorted(candidates, key=lambda each: each.span[0] - each.span[1]):
        if not any(period.span[0] < each.span[1] and each.span[0] < period.span[1] for each in found):
            found.append(period)
    return sorted(found, key=lambda period: period.span)


def _read_phrase(english: str, today: date, ahead: bool) -> list[Period]:
    found = list(_candidates(english, today, _LOOSE_PATTERNS, ahead))[:1]
    return [each._replace(last=max(each.last, today)) for each in found] if english[:5] == "since" else found


def asked_periods(text: str, today: date, *, loose: bool = False, ahead: bool = False) -> list[Period]:
    """As `find_periods`, with "since March" and "between May and July" stretched to what they cover."""
    periods, text = find_periods(text, today, loose=loose, ahead=ahead), text.lower()
    word = _OPEN_END.search(text, 0, periods[0].span[0]) if periods else None
    if word is None:
        return periods
    first, last, (start, end) = periods[0]
    if word[1] in ("between", "from"):
        if len(periods) < 2 or not _JOINED.fullmatch(text, end, periods[1].span[0]):
            return periods
        return [Period(min(first, periods[1].first), max(last, periods[1].last), (start, periods[1].span[1]))]
    if word[1] == "since":
        last = max(last, today)
    elif re.search(r"\b(?:days?|weeks?|weekend|night|months?) $", text[: word.start()]):
        reach = timedelta(31 if "month" in text[word.start() - 8 : word.start()] else 7)
        first, last = (first, last + reach) if word[1] == "after" else (first - reach, last)
    elif word[1] == "after":
        first, last = last + timedelta(1), max(last + timedelta(1), today)
    else:
        first, last = date(1000, 1, 1), first - timedelta(word[1] == "before")
    return [Period(first, last, (word.start(), end)), *periods[1:]]


def calendar_days(day: date, unit: str) -> Days:
    """The first and last of the day, weekend, week, month or year that `day` is in."""
    if unit == "year":
        return _months(day.year, 1, 12)
    if unit == "month":
        return _months(day.year, day.month)
    monday = day - timedelta(day.weekday())
    return (
        (day, day) if unit == "day" else (monday + timedelta(5 * (unit == "weekend")), monday + timedelta(6))
    )


def _shifted(day: date, unit: str, count: int) -> date:
    if unit in ("month", "year"):
        return day + relativedelta(months=count * (12 if unit == "year" else 1))
    return day + timedelta(count * _UNIT_DAYS[unit])


def _candidates(
    text: str, today: date, patterns: list[tuple[re.Pattern[str], Reader]], ahead: bool
) -> Iterator[Period]:
    """Where two overlap, the earlier pattern's is the one meant."""
    taken: list[Span] = []
    for pattern, read in patterns if patterns is _LOOSE_PATTERNS or _CLUE.search(text) else ():
        for match in pattern.finditer(text):
            try:
                first, last = read(match, today)
                if (
                    ahead
                    and last < today
                    and read in _RECURS
                    and not any(map(match.groupdict().get, _ANCHORS))
                ):
                    first, last = read(match, today + _RECURS[read])
            except (ValueError, OverflowError):
                continue  # It only looked like a date.
            if 1000 <= first.year <= last.year <= 9000 and not overlaps(match.span(), taken):
                taken.append(match.span())
                yield Period(first, last, match.span())


def _months(year: int, month: int, count: int = 1) -> Days:
    first_year, first = divmod(year * 12 + month - 1, 12)
    last_year, last = divmod(year * 12 + month + count - 2, 12)
    return date(first_year, first + 1, 1), date(
        last_year, last + 1, calendar.monthrange(last_year, last + 1)[1]
    )


def _step(match: re.Match[str]) -> int:
    return {None: 0, "this": 0, "next": 1, "coming": 1}.get(match.groupdict().get("which"), -1)


def _iso_date(match: re.Match[str], _today: date) -> Days:
    day = date(int(match["year"]), int(match["month"]), int(match["day"]))
    return day, day


def _numeric_date(match: re.Match[str], _today: date) -> Days:
    """Day first with dots, month first with slashes, unless only the other reading is a date."""
    one, two = int(match["one"]), int(match["two"])
    month_first = two > 12 or (match["mark"] == "/" and one <= 12)
    day = date(int(match["year"]), *((one, two) if month_first else (two, one)))
    return day, day


def _named_date(match: re.Match[str], today: date) -> Days:
    month, number = _MONTHS.index(match["month"][:3]) + 1, int(match["day"])
    year = int(match["year"] or today.year - ((month, number) > (today.month, today.day)))
    return date(year, month, number), date(year, month, number)


def _named_month(match: re.Match[str], today: date) -> Days:
    month = _MONTHS.index(match["month"][:3]) + 1
    first, last = _months(_year_of(match, today, month, 1), month)
    part = match.groupdict().get("part") or ""
    if part.startswith(("early", "beginning", "start", "first")):
        return first, first + timedelta(9)
    if part.startswith(("late", "end", "last")):
        return last - timedelta(9), last
    return (first + timedelta(9), first + timedelta(19)) if part else (first, last)


def _season(match: re.Match[str], today: date) -> Days:
    month = _SEASONS[match["season"]]
    return _months(_year_of(match, today, month, 3), month, 3)


def _year_of(match: re.Match[str], today: date, month: int, length: int) -> int:
    if match["year"]:
        return int(match["year"])
    if match["of_year"]:
        return today.year - (match["of_year"] == "last")
    latest = today.year - (month > today.month)
    running = today <= _months(latest, month, length)[1]
    if match.groupdict().get("which") == "this":
        return latest if running else today.year
    return latest + 1 if _step(match) > 0 else latest - (running and _step(match) < 0)


def _ago(match: re.Match[str], today: date, direction: int = -1) -> Days:
    count, days = _COUNTS.get(match["count"]) or int(match["count"]), _UNIT_DAYS[match["unit"]]
    vague = any(word in match["count"] for word in ("few", "couple", "several"))
    slack = timedelta(days * vague + {1: 0, 7: 3, 14: 3, 30: 15, 365: 183}[days])
    middle = _shifted(today, match["unit"], direction * count)
    return middle - slack, middle + slack


def _past_stretch(match: re.Match[str], today: date) -> Days:
    count = _COUNTS.get(match["count"]) or int(match["count"] or 1)
    return today - timedelta(count * _UNIT_DAYS[match["unit"]]), today


def _calendar_unit(match: re.Match[str], today: date) -> Days:
    step = -2 if match["before"] else _step(match)
    if match["unit"] == "weekend" and match["which"] is None and not match["before"] and today.weekday() < 5:
        step = -1
    return calendar_days(_shifted(today, match["unit"], step), match["unit"])


def _weekday(match: re.Match[str], today: date) -> Days:
    weekday = _WEEKDAYS.index(match["weekday"][:3])
    said = match.groupdict()
    if said.get("week") or said.get("week_first") or said.get("which") == "this":
        day = today + timedelta(weekday - today.weekday() - 7 * ("last week" in match[0]))
    elif _step(match) > 0:
        day = today + timedelta((weekday - today.weekday() - 1) % 7 + 1)
    else:
        day = today - timedelta((today.weekday() - weekday - 1) % 7 + 1)
    return day, day


def _day_of_month(match: re.Match[str], today: date) -> Days:
    number = int(match["day"])
    day = _months(today.year, today.month - (number > today.day))[0].replace(day=number)
    return day, day


def _month_and_day(match: re.Match[str], today: date) -> Days:
    one, two = int(match["one"]), int(match["two"])
    month, number = (one, two) if one <= 12 else (two, one)
    day = date(today.year - ((month, number) > (today.month, today.day)), month, number)
    return day, day


def _hours_ago(match: re.Match[str], today: date) -> Days:
    days, rest = divmod(int(match["hours"]), 24)
    return today - timedelta(days + (rest >= 6)), today - timedelta(days)


def _and_a_half_ago(match: re.Match[str], today: date) -> Days:
    first, last = _ago(match, today)
    half = timedelta(_UNIT_DAYS[match["unit"]] // 2)
    return first - half, last - half


def _year(match: re.Match[str], _today: date) -> Days:
    return _months(int(match["year"]), 1, 12)


def _days_from_today(count: int) -> Reader:
    return lambda _match, today: (today + timedelta(count), today + timedelta(count))


def _near_day(name: str) -> tuple[str, Reader]:
    return any_of(word_list(name, language=ENGLISH)), _days_from_today(DAYS_AWAY[name])


_OF_YEAR = rf"(?:,? (?:of )?(?:{_YEAR}|(?P<of_year>last|this) year))?"
_PART = r"(?P<part>early|late|mid|(?:beginning|start|middle|end|first week|last week) of)"
# Where two overlap, the earlier in this list is the one meant.
_READERS: list[tuple[str, Reader]] = [
    (rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)", _iso_date),
    (rf"(?P<one>\d\d?)(?P<mark>[./-])(?P<two>\d\d?)(?P=mark){_YEAR}", _numeric_date),
    (rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _named_date),
    (rf"{_MONTH}\.? (?:the )?{_DAY}(?:(?:, ?| ){_YEAR})?", _named_date),
    (
        # "May" and "march" are also verbs, and April and June names, so a month needs a word that places it.
        rf"(?:{_PART}[ -]|{_WHICH} |(?<=\bin )|(?<=during )|(?<=since )|(?<=before )|(?<=after )|(?<=until )"
        rf"|(?<=between )|(?<=month of )|(?=\w+,? (?:19|20)\d\d)|(?<=from )(?!\w+['’]s)"
        rf"|(?<=(?:ry|ch|il|ay|ne|ly|st|er) and )|(?<=(?:ry|ch|il|ay|ne|ly|st|er) to )){_MONTH}{_OF_YEAR}",
        _named_month,
    ),
    (rf"(?:{_WHICH} |(?:in|during|over) (?:the )?)(?P<season>{'|'.join(_SEASONS)}){_OF_YEAR}", _season),
    _near_day("day_before_yesterday"),
    _near_day("day_after_tomorrow"),
    (rf"{_COUNT} {_UNIT} and a half ago", _and_a_half_ago),
    (rf"{_COUNT} {_UNIT} (?:or so )?(?:ago|back)", _ago),
    (rf"in {_COUNT} {_UNIT}'? time", lambda match, today: _ago(match, today, direction=1)),
    (
        rf"(?:(?<!this )past|this past(?! weekend)|last(?= \w+(?: \w+)? \w+s\b)|(?<=in the )last) "
        rf"(?:{_COUNT} )?{_UNIT}",
        _past_stretch,
    ),
    (
        rf"(?:(?P<week_first>last|this) week,? (?:on )?)?(?:{_WHICH} )?(?P<weekday>{_FULL_WEEKDAY}"
        r"|(?<=last )(?:mon|tues?|wed|thu|thurs?|fri|sat))(?: (?:of )?(?P<week>last|this) week)?",
        _weekday,
    ),
    (
        rf"(?<!the )(?:{_WHICH} |the (?=weekend|\w+ before last))(?P<unit>weekend|week|month|year)"
        r"(?P<before> before last)?",
        _calendar_unit,
    ),
    _near_day("yesterday"),
    _near_day("today"),
    (r"(?P<hours>\d{1,3}) hours ago", _hours_ago),
    (r"(?:hours?|minutes) ago", _days_from_today(0)),
    _near_day("tomorrow"),
    (r"the other day", lambda _match, today: (today - timedelta(7), today - timedelta(1))),
    (
        rf"(?:(?<=\bin )|(?<=during )|(?<=since )|(?<=before )|(?<=after )){_YEAR}",
        _year,
    ),
]
# These may be no dates at all.
_LOOSE_READERS: list[tuple[str, Reader]] = [
    (r"the (?P<day>\d\d?)(?:st|nd|rd|th)(?! (?!(?:at|in|and|but|so|for|with)\b)\w)", _day_of_month),
    (rf"in {_COUNT} {_UNIT}", lambda match, today: _ago(match, today, direction=1)),
    (r"(?<=\bon )(?P<one>\d\d?)/(?P<two>\d\d?)(?!/)", _month_and_day),
    (r"(?<=\bon )(?P<weekday>mon|tues?|wed|thu|thurs?|fri|sat|sun(?! \w))", _weekday),
    (rf"(?P<month>{any_of(MONTHS)})(?! (?:i|we|be|have)\b){_OF_YEAR}", _named_month),
    (rf"(?<=\bmy )(?P<season>{'|'.join(_SEASONS)}){_OF_YEAR}", _season),
    (_YEAR, _year),
]
# How much later to stand, for the latest of something to be the next.
_RECURS: dict[Reader, relativedelta] = {
    _weekday: relativedelta(days=8),
    _day_of_month: relativedelta(months=1),
    **dict.fromkeys((_named_date, _month_and_day, _named_month, _season), relativedelta(years=1)),
}
_ANCHORS = ("which", "year", "of_year", "week", "week_first")


def _compiled(readers: list[tuple[str, Reader]]) -> list[tuple[re.Pattern[str], Reader]]:
    return [(re.compile(rf"\b(?:{pattern})\b"), read) for pattern, read in readers]


_PATTERNS = [
    *_compiled(_READERS),
    *((re.compile(in_any_language(name)), _days_from_today(count)) for name, count in DAYS_AWAY.items()),
]
_LOOSE_PATTERNS = [*_PATTERNS, *_compiled(_LOOSE_READERS)]
