"""Column types that hold the same values on both databases."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.exc import DontWrapMixin

from fondly._base.values import storable
from fondly.errors import InvalidInput

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def to_microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_microseconds(count: int) -> datetime:
    return _EPOCH + timedelta(microseconds=count)


class Instant(sa.TypeDecorator[datetime]):
    """A time, stored as microseconds since 1970 in UTC."""

    impl = sa.BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else to_microseconds(value)

    def process_result_value(self, value: int | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else from_microseconds(value)


class _UnstorableName(DontWrapMixin, InvalidInput):
    pass


class Key(sa.TypeDecorator[str]):
    """Text that rows are looked up by. It compares byte by byte, whatever the server's locale."""

    impl = sa.Text
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> sa.types.TypeEngine[str]:
        return sa.Text(collation="C" if dialect.name == "postgresql" else None)

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        if value is not None and not isinstance(value, str):
            raise _UnstorableName.about("id", f"must be a string, not {type(value).__name__}")
        try:
            return value and storable(value)
        except ValueError as error:
            raise _UnstorableName.about("id", str(error)) from None


Json = sa.JSON(none_as_null=True)
