"""Keyset paging, with opaque cursors."""

import base64
import json
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

import sqlalchemy as sa
from pydantic import Field, TypeAdapter

from fondly._base.values import Count, Input, Moment, Record, Reference, Text
from fondly.errors import InvalidInput
from fondly.storage.columns import Instant, Key
from fondly.storage.records import Query, records

T = TypeVar("T")

PageSize = Annotated[int, Field(ge=1, le=200)]


class Page(Record, Generic[T]):
    data: list[T]
    next_cursor: str | None
    """Send it as `cursor` to get the next page. Null on the last one."""


class Paging(Input):
    limit: PageSize = 50
    cursor: Annotated[Text, Field(min_length=1)] | None = None
    """The `next_cursor` of the previous page."""


_PARSERS: dict[type, TypeAdapter[Any]] = {Instant: TypeAdapter(Moment), Key: TypeAdapter(Reference)}
_NUMBER: TypeAdapter[int] = TypeAdapter(Count)


def fetch_page(
    connection: sa.Connection,
    query: Query,
    keys: Sequence[sa.Column[Any]],
    paging: Paging | None,
    record: Callable[..., T],
    *,
    descending: bool = False,
) -> Page[T]:
    """One page in the order of `keys`, which together are unique. With no `paging`, everything."""
    query = query.order_by(*(key.desc() if descending else key for key in keys))
    if paging is None:
        return Page(data=records(record, connection.execute(query)), next_cursor=None)
    if paging.cursor is not None:
        last = sa.tuple_(*map(sa.literal, _read_cursor(paging.cursor, keys), (key.type for key in keys)))
        query = query.where(sa.tuple_(*keys) < last if descending else sa.tuple_(*keys) > last)
    rows = connection.execute(query.limit(paging.limit + 1)).all()
    shown = rows[: paging.limit]
    cursor = write_cursor(keys, [shown[-1]._mapping[key] for key in keys]) if len(rows) > len(shown) else None
    return Page(data=[record(**row._asdict()) for row in shown], next_cursor=cursor)


def _list_name(keys: Sequence[sa.Column[Any]]) -> str:
    return f"{keys[0].table.name}.{keys[0].name}"


def write_cursor(keys: Sequence[sa.Column[Any]], values: Sequence[Any]) -> str:
    payload = json.dumps([_list_name(keys), *values], default=datetime.isoformat)
    return base64.urlsafe_b64encode(payload.encode()).decode().rstrip("=")


def _read_cursor(cursor: str, keys: Sequence[sa.Column[Any]]) -> list[Any]:
    try:
        name, *values = json.loads(base64.b64decode(cursor + "=" * (-len(cursor) % 4), b"-_", validate=True))
        if name != _list_name(keys):
            raise ValueError
        parsers = [_PARSERS.get(type(key.type), _NUMBER) for key in keys]
        return [parser.validate_python(value) for parser, value in zip(parsers, values, strict=True)]
    except (ValueError, TypeError, RecursionError):
        raise InvalidInput.about("cursor", "is not a next_cursor from this list") from None
