"""Who is on a socket, and in which conversation."""

from fondly.identity.access import Access
from fondly.server.gate import Gate


class SocketCaller:
    def __init__(self, gate: Gate, session_id: str, token: str | None) -> None:
        self.core = gate.core
        self.session_id = session_id
        self.token = token
        self._gate = gate

    async def admit(self, *, counted: bool = True) -> Access:
        """The key is checked again for every turn, since it may have expired or been revoked."""
        return await self._gate.admit(self.token, "ephemeral", "agents", counted=counted)

    async def renew(self, token: str) -> Access:
        """Swaps in a fresh key, which must reach the same conversation."""
        access = await self._gate.admit(token, "ephemeral", "agents")
        await self.core.resources.storage.run(self.core.sessions.get, access, self.session_id)
        self.token = token
        return access

    async def agent_voice(self, access: Access) -> str | None:
        def look_up() -> str | None:
            session = self.core.sessions.get(access, self.session_id)
            return self.core.agents.get(access, session.agent_id).voice

        return await self.core.resources.storage.run(look_up)
