"""Dates a fact from its message, so that "yesterday" still means the same day next year."""

import calendar
import re
from dataclasses import dataclass
from datetime import date, timedelta

from fondly.text.patterns import any_of

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_DAYS_AWAY = {
    "(?:the~)?day~before~yesterday anteayer avant-hier vorgestern позавчера": -2,
    "yesterday(?:~(?:morning|afternoon|evening))? last~night ayer anoche gestern ieri ontem gisteren вчера": -1,
    "(?:earlier~)?today tonight this~(?:morning|afternoon|evening) hoy aujourd'hui heute oggi hoje сегодня": 0,
    "(?:the~)?day~after~tomorrow übermorgen après-demain послезавтра": 2,
    "tomorrow(?:~(?:morning|afternoon|evening|night))? demain domani amanhã завтра": 1,
}
_UNSPACED_DAYS_AWAY = {
    "前天": -2,
    "昨天": -1,
    "昨日": -1,
    "今天": 0,
    "今日": 0,
    "明天": 1,
    "明日": 1,
    "后天": 2,
}
_COUNT = rf"(?:\d{{1,2}}|an?|a couple of|{'|'.join(_COUNTS)})"
_UNIT = "(?:day|week|month|year)"
_WEEKDAY = f"(?:{'|'.join(_WEEKDAYS)})"
_MONTH = f"(?:{'|'.join(_MONTHS)})"
_RELATIVE = re.compile(
    r"\b(?P<lead>(?:since|until|from|by|of|before|after|for) )?(?:"
    rf"(?P<day>{any_of(' '.join(_DAYS_AWAY))})|(?:about |around )?(?P<ago>{_COUNT} {_UNIT})s? ago"
    rf"|(?<=[a-z] )in (?P<ahead>{_COUNT} {_UNIT})s?'? time"
    rf"|(?<!the )(?P<step>last|this|next) (?P<unit>weekend|week|month|year|{_WEEKDAY}|{_MONTH})"
    rf")\b(?!'s)|(?P<unspaced>{'|'.join(_UNSPACED_DAYS_AWAY)})",
    re.IGNORECASE,
)
_ABSOLUTE = re.compile(
    rf"(?: (?:on|in|since|around|as of))? \(?(?:(?P<iso>\d{{4}}-\d\d-\d\d)|(?:(?P<before>\d\d?)(?:st|nd|rd|th)? )?"
    rf"(?:(?P<month>{_MONTH}) (?:(?P<after>\d\d?)(?:st|nd|rd|th)?,? )?)?(?P<year>(?:19|20)\d\d))\b\)?"
)


@dataclass(frozen=True)
class _Period:
    first: date
    last: date
    preposition: str
    label: str


def without_dates(text: str) -> str:
    return _ABSOLUTE.sub("", _RELATIVE.sub("", text)).replace(" in the week of", "")


def dated(fact: str, evidence: str, today: date) -> str:
    """`today` is the day of the message. A date that the model worked out wrongly is put right."""
    periods = [_period(match, today) for match in _RELATIVE.finditer(evidence)]

    def checked(match: re.Match[str]) -> str:
        year = match["year"] or match["iso"][:4]
        if year in evidence:
            return match[0]
        if periods:
            stated = _stated(match)
            if any(stated[0] <= each.last and each.first <= stated[1] for each in periods):
                return match[0]
            return f" {periods[0].preposition} {periods[0].label}" if len(periods) == 1 else ""
        # With nothing to count from, a year well after the message can only be the model's own "now".
        return "" if int(year) > today.year + 1 and not re.search(r"\d|\byears\b", evidence) else match[0]

    def resolved(match: re.Match[str]) -> str:
        period = _period(match, today)
        if match["unspaced"] or (
            match["day"] and not re.search("day|night|this|morrow", match["day"].lower())
        ):
            return (match["lead"] or "") + period.label
        return f"{match['lead'] or period.preposition + ' '}{period.label}"

    return _RELATIVE.sub(resolved, _ABSOLUTE.sub(checked, fact))


def _stated(match: re.Match[str]) -> tuple[date, date]:
    try:
        if match["iso"]:
            return date.fromisoformat(match["iso"]), date.fromisoformat(match["iso"])
        year = int(match["year"])
        if not match["month"]:
            return date(year, 1, 1), date(year, 12, 31)
        month = _MONTHS.index(match["month"]) + 1
        if day := match["before"] or match["after"]:
            return date(year, month, int(day)), date(year, month, int(day))
    except ValueError:
        return date.max, date.min
    return _month(year, month).first, _month(year, month).last


def _period(match: re.Match[str], today: date) -> _Period:
    if match["unspaced"]:
        return _shifted(today, "day", _UNSPACED_DAYS_AWAY[match["unspaced"]])
    if match["day"]:
        away = next(
            n for each, n in _DAYS_AWAY.items() if re.fullmatch(any_of(each), match["day"], re.IGNORECASE)
        )
        return _shifted(today, "day", away)
    if distance := match["ago"] or match["ahead"]:
        number, unit = distance.lower().rsplit(" ", 1)
        spelt = _COUNTS.index(number) if number in _COUNTS else 2 if "couple" in number else 1
        count = int(number) if number.isdigit() else spelt
        return _shifted(today, unit, -count if match["ago"] else count)
    step, unit = {"last": -1, "next": 1}.get(match["step"].lower(), 0), match["unit"].lower()
    if unit in _WEEKDAYS:
        return _shifted(today, "day", _steps_to(_WEEKDAYS.index(unit), today.weekday(), 7, step))
    if unit.title() in _MONTHS:
        away = _MONTHS.index(unit.title()) + 1 - today.month
        return _shifted(today, "month", _steps_to(away, 0, 12, step) if step else away)
    if unit == "weekend":
        saturday = today + timedelta(5 - today.weekday() + 7 * step)
        return _Period(saturday, saturday + timedelta(1), "on", f"the weekend of {saturday}")
    return _shifted(today, unit, step)


def _steps_to(target: int, now: int, cycle: int, step: int) -> int:
    if step < 0:
        return -((now - target) % cycle or cycle)
    return (target - now) % cycle or cycle * step


def _shifted(today: date, unit: str, count: int) -> _Period:
    if unit == "day":
        day = today + timedelta(count)
        return _Period(day, day, "on", day.isoformat())
    if unit == "week":
        monday = today + timedelta(7 * count - today.weekday())
        return _Period(monday, monday + timedelta(6), "in", f"the week of {monday}")
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 + count, 12)
        return _month(year, month + 1)
    year = today.year + count
    return _Period(date(year, 1, 1), date(year, 12, 31), "in", str(year))


def _month(year: int, month: int) -> _Period:
    last = date(year, month, calendar.monthrange(year, month)[1])
    return _Period(last.replace(day=1), last, "in", f"{_MONTHS[month - 1]} {year}")
