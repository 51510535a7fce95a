"""What each feature's `tables.py` is built from."""

import importlib
import secrets
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from fondly.storage.columns import Key

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def required(name: str, kind: Any, default: Any = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, default=default)


def epoch(name: str) -> sa.Column[int]:
    """A counter that caches are checked against. It starts at random, so that a row which is deleted and
    then restored under its id never passes for the old one."""
    return required(name, sa.BigInteger, lambda: secrets.randbits(48))


def owner(name: str, table: str, *, nullable: bool = False, **options: Any) -> sa.Column[str]:
    """A reference to the row that this one is deleted with."""
    reference = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(name, Key, reference, nullable=nullable, **options)


def embedding_columns() -> list[sa.Column[Any]]:
    """For any table whose rows hold an encoded text."""
    return [
        # A checksum of the encoder's name, by which reindexing finds the rows it has yet to do.
        required("encoder", sa.BigInteger),
        required("token_count", sa.Integer),
        required("terms", sa.LargeBinary),
        required("vector", sa.LargeBinary),
        required("tokens", sa.LargeBinary),
    ]


def all_tables() -> sa.MetaData:
    for module in Path(__file__).parents[1].glob("*/tables.py"):
        importlib.import_module(f"fondly.{module.parent.name}.tables")
    return metadata


DERIVED = {"derived": True}
"""The `info` of a table of what a model wrote about a person, which may hold anything that they said."""


@cache
def derived_tables() -> list[sa.Table]:
    """A person's rows in these go whenever anything of theirs is forgotten."""
    return [table for table in all_tables().sorted_tables if table.info == DERIVED]


store_info = sa.Table(
    "store_info",
    metadata,
    sa.Column("name", Key, primary_key=True),
    required("value", sa.Text),
)

# SQLite's stand-in for notifications: see `signals.py`.
signals = sa.Table(
    "signals",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    required("topic", sa.BigInteger),
)
