"""What a new store is given, so that there is someone to talk to and a key to do it with."""

from fondly.agents.store import find_agent
from fondly.agents.types import Agent, NewAgent
from fondly.core import Core
from fondly.errors import NotFound
from fondly.identity.access import DEFAULT_ORGANIZATION, Access
from fondly.storage.info import claim_info, read_info, write_info

_DEMO = NewAgent(
    name="Juniper",
    instructions="You are a warm, curious AI companion with no body, home or pets. Answer in a short sentence or two.",
    first_message="Hi, I'm Juniper. Tell me about yourself, and I'll remember it next time.",
    relation_enabled=True,
    emotion_enabled=True,
)


def demo_agent(core: Core) -> Agent | None:
    """Made once. None if it has since been deleted."""
    with core.resources.database.write() as connection:
        if claim_info(connection, "demo_agent", ""):
            write_info(connection, "demo_agent", core.agents.insert(connection, Access(), _DEMO).id)
        try:
            return find_agent(connection, Access(), read_info(connection, "demo_agent") or "")
        except NotFound:
            return None


def first_api_key(core: Core) -> str | None:
    """The token, for the one caller that makes it. A deployment that brings its own key gets none."""
    with core.resources.database.write() as connection:
        if claim_info(connection, "first_api_key", "made") and core.settings.api_key is None:
            return core.keys.insert_api_key(connection, DEFAULT_ORGANIZATION, "first start")[1]
    return None
