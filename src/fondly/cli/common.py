"""What the commands share."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from fondly.core import Core
from fondly.settings import Settings

# People's text is printed as it is, never read as markup.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_CONTROL_CHARACTERS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)])


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return text.translate(_CONTROL_CHARACTERS)


@contextmanager
def open_core() -> Iterator[Core]:
    """The store that the FONDLY_ variables name."""
    core = Core(Settings.load())
    try:
        yield core
    finally:
        core.close()
