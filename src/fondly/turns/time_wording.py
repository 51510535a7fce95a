"""The words in which a prompt tells the time, and has the agent speak first."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from fondly.facts import dates
from fondly.facts.choosing import naming_whom
from fondly.facts.dates import Occasion
from fondly.facts.types import StoredFact
from fondly.models.profile import ModelProfile
from fondly.text.fencing import defuse, fence
from fondly.turns.dates import in_words, with_weekday
from fondly.turns.moment import Present
from fondly.turns.types import Cue

_A_PAUSE = timedelta(minutes=5)
# Each unit's length in seconds, and how many of it are said before the next takes over.
_UNITS = (
    ("minute", 60, 59),
    ("hour", 3600, 23),
    ("day", 86_400, 13),
    ("week", 604_800, 8),
    ("month", 2_629_746, 23),
    ("year", 31_556_952, 10_000),
)


def length(of: timedelta) -> str:
    """Such as "3 weeks"."""
    counts = ((unit, round(of.total_seconds() / seconds), most) for unit, seconds, most in _UNITS)
    unit, count = next((unit, count) for unit, count, most in counts if count <= most)
    return f"{count} {unit}{'s' * (count > 1)}" if count > 0 else "a moment"


def gap(before: datetime, after: datetime) -> str:
    """For a history. `after` is in the person's time zone."""
    return f"[{length(after - before)} later, on {with_weekday(after.date())}]"


def in_its_tense(fact: StoredFact, now: datetime) -> StoredFact:
    """For the prefix, so its words change only once: when its date has passed."""
    if fact.occurs_at is None or (when := dates.occasion(fact, now)) is None:
        return fact
    if fact.yearly:
        note = f"Every year on {when.start.day} {in_words(when.start.date()).split()[1]}."
    elif when.end > now:
        note = f"Still to come: {_dated(when)}."
    elif dates.was_foreseen(when):
        note = f"In the past: this was {_dated(when)}."
    else:
        return fact
    return fact._replace(text=f"{fact.text} ({note})")


def present(moment: Present, profile: ModelProfile) -> str:
    now, visit = moment.now, moment.visit
    day = with_weekday(now.date()) + ("" if profile.terse else f" ({now.date()})")
    lines = [f"For the user, today is {day}, and the time is {now:%H:%M}."]
    if visit.previous and (pause := now - visit.previous.created_at) >= _A_PAUSE:
        lines.append(f"Their previous message was {length(pause)} ago.")
    if last := visit.last_talk:
        on = "" if profile.terse else f", on {with_weekday(last.created_at.astimezone(now.tzinfo).date())}"
        opening = "Before this chat, you" if visit.previous else "You"
        lines.append(f"{opening} last talked with them {length(now - last.created_at)} ago{on}.")
    parts = [" ".join(lines)]
    if moment.said_then:
        said = (f"{each.name}: {each.content}" if each.name else each.content for each in moment.said_then)
        parts.append(f"What they said then:\n{fence('before', _listed(said))}")
    if moment.coming:
        parts.append(f"Coming up for them, to mention only if it fits:\n{_occasions(moment.coming, now)}")
    if moment.to_ask_about:
        parts.append(
            "Since you last spoke, this has taken place. Ask how it went, unless they have told you:\n"
            + _occasions(moment.to_ask_about, now)
        )
    return "\n".join(parts)


def speaking_first(cue: Cue, moment: Present) -> str:
    if cue.kind == "nudge":
        return (
            "The user has said nothing new. Write to them now, unasked, and in your own words. "
            f"They won't see this note from the application, which says what about:\n{defuse(cue.text)}"
        )
    if cue.kind == "again":
        return (
            "The user has said nothing new. You were about to send them this. Write it afresh, to the same end:\n"
            + fence("message", cue.text)
        )
    if moment.to_ask_about:
        aim = "ask how that went"
    elif moment.coming:
        aim = "mention what is coming up"
    elif moment.said_then and (last := moment.visit.last_talk):
        since = length(moment.now - last.created_at)
        aim = f"ask one question about how what they told you of has turned out, {since} on"
    else:
        # Asked to recall what it wasn't told, a model makes it up.
        aim = "ask how they have been"
    return (
        "The user has just come back, and has said nothing yet. You know each other, so don't introduce yourself. "
        f"Welcome them back in a sentence or two, and {aim}."
    )


def _occasions(occasions: Sequence[Occasion], now: datetime) -> str:
    lines = (f"{naming_whom(each.fact).text} ({_from_now(each, now)}, {_dated(each)})" for each in occasions)
    return fence("facts", _listed(lines))


def _listed(lines: Iterable[str]) -> str:
    return "\n".join(f"- {' '.join(line.split())}" for line in lines)


def _dated(when: Occasion) -> str:
    first, last = when.start.date(), (when.end - timedelta(seconds=1)).date()
    if when.has_hour:
        return f"on {with_weekday(first)} at {when.start:%H:%M}"
    return f"on {with_weekday(first)}" if first == last else f"between {in_words(first)} and {in_words(last)}"


def _from_now(when: Occasion, now: datetime) -> str:
    if when.end <= now:
        days = (now.date() - (when.end - timedelta(seconds=1)).date()).days
        return {0: "earlier today", 1: "yesterday"}.get(days) or f"{length(timedelta(days))} ago"
    days = (when.start.date() - now.date()).days
    return "about now" if days < 0 else {0: "today", 1: "tomorrow"}.get(days) or f"in {days} days"
