"""Turns a body or a frame into its model. Each step is bounded by a cheaper one that comes before it."""

import asyncio
import json
import time
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from pydantic import TypeAdapter, ValidationError

from fondly._base.limits import KIB, RequestLimits
from fondly._base.values import invalid
from fondly._base.workers import Workers, share
from fondly.errors import InvalidInput, MalformedJson, TooLarge

T = TypeVar("T")

SMALL = 16 * KIB
"""JSON up to this size is parsed sooner than it can be handed to a thread."""
_MOST_FIELDS = 1000
_MOST_DIGITS = 4300
_MOST_PROBLEMS = 20_000

_parsing = WeakValueDictionary[tuple[asyncio.AbstractEventLoop, str | None], asyncio.Lock]()


async def off_the_loop(workers: Workers, size: int, parse: Callable[[], T]) -> T:
    """Parsing holds the interpreter, so a caller's large texts go one at a time, each followed by as long a rest."""
    if size <= SMALL:
        return parse()
    loop, (key, person) = asyncio.get_running_loop(), share.get()
    lock, spent = _parsing.setdefault((loop, person or key), asyncio.Lock()), 0.0

    def timed() -> T:
        nonlocal spent
        began = time.thread_time()
        try:
            return parse()
        finally:
            spent = time.thread_time() - began

    await lock.acquire()
    try:
        return await workers.run(timed)
    finally:
        loop.call_later(spent, lock.release)


def parse_json(sent: str | bytes, limits: RequestLimits) -> Any:
    try:
        text = sent if isinstance(sent, str) else sent.decode(json.detect_encoding(sent), "surrogatepass")
        if _holds_more_values(text, limits.json_values):
            raise TooLarge(f"The JSON must hold at most {limits.json_values:,} values.")
        value = json.loads(text, parse_constant=_no_constants, parse_int=_short_integer)
    except RecursionError:
        raise InvalidInput.about("body", f"must be nested at most {limits.json_nesting} deep") from None
    except ValueError as error:
        raise MalformedJson(f"That is not valid JSON: {error}") from None
    if isinstance(value, dict) and len(value) > _MOST_FIELDS:
        raise InvalidInput.about("body", f"must have at most {_MOST_FIELDS:,} fields")
    limits.check_nesting("body", value)
    return value


def _holds_more_values(text: str, most: int) -> bool:
    """Counts the punctuation outside strings, since `json.loads` can't be stopped and holds up every thread."""
    if sum(map(text.count, ",[{")) < most:
        return False
    # A value and its name have four quotes at most. Past that many, the rest needn't be looked at.
    pieces = text.replace("\\\\", "").replace('\\"', "").split('"', 4 * most)
    if len(pieces) > 4 * most:
        return True
    count = '"'.join(pieces[::2]).count
    return count(",") >= most or count(",") + count("[") + count("{") - count("[]") - count("{}") >= most


def _no_constants(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def _short_integer(digits: str) -> int:
    if len(digits) > _MOST_DIGITS:
        raise ValueError(f"a number must have at most {_MOST_DIGITS:,} digits")
    return int(digits)


def validated(shape: TypeAdapter[T], value: Any, *, tagged: bool = False) -> T:
    """With `tagged`, the shape is a union that the field `type` chooses from."""
    try:
        return shape.validate_python(value, from_attributes=True)
    except ValidationError as error:
        # Finding problems is quick. Listing them is not.
        if error.error_count() > _MOST_PROBLEMS:
            raise InvalidInput.about("body", f"has {error.error_count():,} wrong or unknown fields") from None
        problems = error.errors(include_url=False, include_context=False, include_input=False)
        if tagged:
            raise invalid({**each, "loc": each["loc"][1:] or ["type"]} for each in problems) from None
        raise invalid(problems) from None
