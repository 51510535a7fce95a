"""Prefixed ids."""

import secrets
import time


def new_id(prefix: str) -> str:
    """Time comes first, so that new rows land together at the end of an index."""
    return f"{prefix}_{time.time_ns() // 1000:013x}{secrets.token_hex(6)}"
