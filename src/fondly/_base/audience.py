"""Who may recall what."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Audience:
    """Stamped on a message or fact when it is written."""

    agent_id: str | None = None
    """The agent that was being talked to, or that the fact was added for."""
    private: bool = False
    """Kept to that agent."""
    everyone: bool = False
    """A customer's fact that is kept to no agent, which even agents that share nothing recall."""

    @property
    def kept_to(self) -> str | None:
        return self.agent_id if self.private else None


@dataclass(frozen=True)
class Viewer:
    """Whoever is recalling: an agent, or with no agent a library conversation."""

    agent_id: str | None = None
    isolated: bool = False
    """The agent's `facts_scope` is `agent`."""

    def sees(self, audience: Audience) -> bool:
        own = self.agent_id is not None and audience.agent_id == self.agent_id
        return own or audience.everyone or not (audience.private or self.isolated)
