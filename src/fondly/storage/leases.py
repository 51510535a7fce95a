"""When a lease has lapsed."""

from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from fondly._base.clock import CLOCK_SKEW


def _latest_end(now: datetime, longest_seconds: float) -> datetime:
    """A lease that ends after this was taken by a clock that was wrong, and would block work until then."""
    return now + timedelta(seconds=longest_seconds) + CLOCK_SKEW


def is_held(until: datetime | None, now: datetime, longest_seconds: float) -> bool:
    return until is not None and now < until <= _latest_end(now, longest_seconds)


def lapsed(until: sa.Column[Any], now: datetime, longest_seconds: float) -> sa.ColumnElement[bool]:
    return sa.or_(until.is_(None), until <= now, until > _latest_end(now, longest_seconds))
