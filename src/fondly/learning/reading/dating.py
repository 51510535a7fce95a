"""Dates a fact from its message, so that "yesterday" still means the same day next year."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

from fondly.languages import ENGLISH, word_list
from fondly.text.patterns import any_of
from fondly.text.periods import DAYS_AWAY, MONTHS, NUMBERS, WEEKDAYS, Days, calendar_days, find_periods

_DAY, _UNSPACED_DAY = (any_of(word_list(*DAYS_AWAY, spaced=each)) for each in (True, False))
_ENGLISH_DAY = re.compile(any_of(word_list(*DAYS_AWAY, language=ENGLISH)), re.IGNORECASE)
_DISTANCE = rf"(?:\d{{1,2}}|an?|a couple of|{any_of(NUMBERS)}) (?:day|week|month|year)s?"
_MONTH = any_of([month.title() for month in MONTHS])
# The phrases that are rewritten or checked. `find_periods` says which days they mean.
_RELATIVE = re.compile(
    r"\b(?P<lead>(?:since|until|from|by|of|before|after|for) )?(?:"
    rf"(?P<day>{_DAY})|(?:about |around )?{_DISTANCE} ago|(?<=[a-z] )in {_DISTANCE}'? time"
    rf"|(?<!the )(?:last|this|next) (?:weekend|week|month|year|{any_of(WEEKDAYS)}|{_MONTH})"
    rf")\b(?!'s)|(?P<unspaced>{_UNSPACED_DAY})",
    re.IGNORECASE,
)
_UNIT = re.compile(rf"\b(?:(weekend|week|month|year)s?|({any_of(MONTHS)}))\b")
_ABSOLUTE = re.compile(
    r"(?: (?:on|in|since|around|as of))? \(?(?P<date>(?P<iso>\d{4}-\d\d-\d\d)|"
    rf"(?:(?:\d\d?(?:st|nd|rd|th)? )?{_MONTH} (?:\d\d?(?:st|nd|rd|th)?,? )?)?(?P<year>(?:19|20)\d\d))\b\)?"
)


@dataclass(frozen=True)
class _NamedDays:
    first: date
    last: date
    preposition: str
    label: str


def without_dates(text: str) -> str:
    return _ABSOLUTE.sub("", _RELATIVE.sub("", text)).replace(" in the week of", "")


def dated(fact: str, evidence: str, today: date) -> str:
    """`today` is the day of the message. A date that the model worked out wrongly is put right."""
    periods = [days for match in _RELATIVE.finditer(evidence) if (days := _named_days(match, today))]

    def checked(match: re.Match[str]) -> str:
        year = match["year"] or match["iso"][:4]
        if year in evidence:
            return match[0]
        if periods:
            stated = _stated(match, today)
            if stated and any(stated[0] <= each.last and each.first <= stated[1] for each in periods):
                return match[0]
            return f" {periods[0].preposition} {periods[0].label}" if len(periods) == 1 else ""
        # With nothing to count from, a year well after the message can only be the model's own "now".
        return "" if int(year) > today.year + 1 and not re.search(r"\d|\byears\b", evidence) else match[0]

    def resolved(match: re.Match[str]) -> str:
        if (period := _named_days(match, today)) is None:
            return match[0]
        if match["unspaced"] or (match["day"] and not _ENGLISH_DAY.fullmatch(match["day"])):
            return (match["lead"] or "") + period.label
        return f"{match['lead'] or period.preposition + ' '}{period.label}"

    return _RELATIVE.sub(resolved, _ABSOLUTE.sub(checked, fact))


def _stated(match: re.Match[str], today: date) -> Days | None:
    """None for a day that doesn't exist."""
    phrase = f"in {match['date']}"
    whole = (each for each in find_periods(phrase, today) if each.span == (len("in "), len(phrase)))
    return next(((each.first, each.last) for each in whole), None)


def _named_days(match: re.Match[str], today: date) -> _NamedDays | None:
    phrase = match[0].removeprefix(match["lead"] or "").lower()
    if not (periods := find_periods(phrase, today)):
        return None
    day = periods[0].first + (periods[0].last - periods[0].first) / 2
    named = _UNIT.search(phrase)
    unit = (named[1] or "month") if named else "day"
    if phrase.removeprefix("this ") in WEEKDAYS and day < today:
        day += timedelta(7)  # A fact about "this Monday" is a plan.
    first, last = calendar_days(day, unit)
    labels = {
        "day": f"{first}",
        "month": f"{MONTHS[first.month - 1].title()} {first.year}",
        "year": f"{first.year}",
    }
    preposition = "on" if unit in ("day", "weekend") else "in"
    return _NamedDays(first, last, preposition, labels.get(unit, f"the {unit} of {first}"))
