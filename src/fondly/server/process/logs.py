"""The server's log. What people said must not reach it, so only words that are known to be safe are written.

An exception's message may quote anything, and so may a library's. They are logged by their kind and place.
"""

import json
import logging
import sys
import threading
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

from fondly.errors import FondlyError
from fondly.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

log = logging.getLogger(__name__)

# At the level of warnings. Below it, uvicorn logs paths and query strings.
_SAFE_LIBRARIES = ("uvicorn", "huggingface_hub")


def configure_logging(settings: Settings) -> None:
    as_json = settings.log_format == "json" or (settings.log_format == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines() if as_json else _Readable())
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("fondly").setLevel((settings.log_level or ("info" if as_json else "warning")).upper())
    for library in _SAFE_LIBRARIES:
        logging.getLogger(library).setLevel(logging.WARNING)
    # Python would print each of these itself, in full.
    logging.raiseExceptions = False
    logging.captureWarnings(True)
    threading.excepthook = lambda failure: log.error("A thread failed.", exc_info=failure.exc_value)
    sys.unraisablehook = lambda failure: log.error("A finaliser failed.", exc_info=failure.exc_value)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
            "request_id": request_id.get(),
            "pid": record.process,
            **getattr(record, "fields", {}),
            "traceback": _traceback(record),
        }
        return json.dumps({name: value for name, value in line.items() if value is not None})


class _Readable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{record.levelname}: {_message(record)}"
        if request := request_id.get():
            line += f" [{request}]"
        return "\n".join(filter(None, [line, _traceback(record)]))


def _message(record: logging.LogRecord) -> str:
    if record.name.partition(".")[0] in ("fondly", *_SAFE_LIBRARIES):
        return record.getMessage().strip()
    return f"{record.name} reported a problem at {Path(record.pathname).name}:{record.lineno}."


def _traceback(record: logging.LogRecord) -> str | None:
    error = record.exc_info and record.exc_info[1]
    return _describe(error, set()) if error else None


def _describe(error: BaseException, seen: set[int]) -> str:
    seen.add(id(error))
    causes = [error.__cause__ or (None if error.__suppress_context__ else error.__context__)]
    if isinstance(error, BaseExceptionGroup):
        causes += error.exceptions
    earlier = [_describe(cause, seen) for cause in causes if cause is not None and id(cause) not in seen]
    frames = "".join(traceback.format_tb(error.__traceback__))
    return "\n\nwhich led to:\n".join([*earlier, frames + _kind(error)])


def _kind(error: BaseException) -> str:
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    if isinstance(error, FondlyError):
        return f"{name} ({error.code})"
    codes = (getattr(error, each, None) for each in ("sqlstate", "sqlite_errorname", "errno"))
    code = next(filter(None, codes), None)
    # An OSError that is made with two arguments takes the first for its number, whatever that is.
    return f"{name} ({code})" if code and (isinstance(code, int) or not isinstance(error, OSError)) else name
