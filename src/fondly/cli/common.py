"""What the commands share."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from fondly._base.access import Access
from fondly._base.values import parse
from fondly.agents.types import Agent
from fondly.core import Core
from fondly.errors import InvalidInput, NotFound
from fondly.identity.types import NewEndUser
from fondly.settings import Settings

DEFAULT_PORT = 8420

# People's text is printed as it is, never read as markup.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_CONTROL_CHARACTERS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)])


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return text.translate(_CONTROL_CHARACTERS)


def own_name() -> str:
    """Who one is by default in the terminal and in the web app, so that both know the same things."""
    try:
        return parse(NewEndUser, external_id=getpass.getuser()).external_id
    except (KeyError, OSError, InvalidInput):
        # A container's user often has no name.
        return "operator"


@contextmanager
def open_core() -> Iterator[Core]:
    """The store that the FONDLY_ variables name."""
    core = Core(Settings.load())
    try:
        yield core
    finally:
        core.close()


def choose_agent(core: Core, named: str | None) -> Agent:
    """By id, or by name in any case. With neither, the demo agent."""
    demo = core.agents.demo()
    if named is None and demo:
        return demo
    agents = core.agents.list(Access()).data
    matching = [
        each for each in agents if named and (named == each.id or named.casefold() == each.name.casefold())
    ]
    if len(matching) == 1:
        return matching[0]
    choices = ", ".join(f"{each.name} ({each.id})" for each in matching or agents) or "none yet"
    problem = (
        "Several agents have that name"
        if matching
        else f"There is no agent called {named}"
        if named
        else "The demo agent has been deleted"
    )
    raise NotFound(printable(f"{problem}. Choose one with --agent: {choices}."))
