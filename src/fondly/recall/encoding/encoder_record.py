"""Which encoder a store's vectors come from. Vectors of two encoders can't be compared."""

import sqlalchemy as sa

from fondly.errors import EncoderMismatch
from fondly.models.encoder import encoder_identity
from fondly.settings import Settings
from fondly.storage.info import write_info
from fondly.storage.schema import store_info

ENCODER = "encoder"
RECORDED = sa.select(store_info.c.value).where(store_info.c.name == ENCODER)
_UNFINISHED = "reindexing to "


def recorded(connection: sa.Connection) -> str | None:
    found: str | None = connection.scalar(RECORDED)
    return found


def record(connection: sa.Connection, encoder: str, *, finished: bool) -> None:
    write_info(connection, ENCODER, encoder if finished else _UNFINISHED + encoder)


def to_use(settings: Settings, recorded: str | None) -> str:
    """A store keeps its encoder unless one is set."""
    if recorded is None or "encoder" in settings.model_fields_set:
        return encoder_identity(settings.encoder)
    return recorded.removeprefix(_UNFINISHED)


def is_underway(recorded: str | None, encoder: str) -> bool:
    return recorded == _UNFINISHED + encoder


def require(recorded: str | None, encoder: str) -> None:
    if recorded is None or recorded == encoder:
        return
    if recorded.startswith(_UNFINISHED):
        raise EncoderMismatch(
            f"This store is part-way through {recorded}, and this process uses {encoder}. "
            "Let `fondly reindex` finish, or run it again."
        )
    raise EncoderMismatch(
        f"This store was encoded with {recorded}, but the encoder is set to {encoder}. Unset FONDLY_ENCODER "
        f"to keep {recorded}, or run `fondly reindex` to encode the store with {encoder}."
    )
