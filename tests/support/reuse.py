"""Work that gives the same result for every engine and server is done once a process. A pytest plugin."""

import gc
import os
from dataclasses import replace
from functools import lru_cache
from unittest.mock import patch

import pytest
import sqlalchemy as sa

from fondly.models.encoder import Encoder


class CompiledStatements(dict):
    """SQLAlchemy keys a compiled statement by its engine's own dialect object. This goes by its name."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


@pytest.fixture(scope="session", autouse=True)
def compile_each_statement_once():
    compiled = CompiledStatements()
    sa.event.listen(sa.Engine, "engine_connect", lambda each: each.execution_options(compiled_cache=compiled))


@pytest.fixture(scope="session", autouse=True)
def encode_each_short_text_once():
    encode = Encoder.encode
    # By process, so that a forked child has to run the encoder itself.
    remembered = lru_cache(1024)(lambda encoder, text, _process: encode(encoder, text))

    def encode_once(encoder, text):
        if len(text) > 600:
            return encode(encoder, text)
        tokens = remembered(encoder, text, os.getpid())
        return replace(tokens, vectors=tokens.vectors.copy(), spans=list(tokens.spans))

    with patch.object(Encoder, "encode", encode_once):
        yield


def pytest_configure():
    gc.set_threshold(50_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    """The collector walks only what a test made. Walking all, it stalled transactions until they timed out."""
    gc.freeze()
    try:
        return (yield)
    finally:
        gc.collect()
