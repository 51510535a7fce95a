import pytest

from fondly.models.registry import ChatModels
from fondly.settings import Settings


@pytest.fixture
async def open_models():
    """Makes registries from settings, and closes them after the test."""
    opened = []

    def open_(default=None, **settings):
        opened.append(ChatModels(Settings(**settings), default))
        return opened[-1]

    yield open_
    for models in opened:
        await models.aclose()
