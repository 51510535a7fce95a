"""Who is on a socket, and in which conversation."""

from fondly.identity.access import Access
from fondly.server.http.auth import Authenticator


class SocketCaller:
    def __init__(self, authenticator: Authenticator, session_id: str, token: str | None) -> None:
        self.core = authenticator.core
        self.session_id = session_id
        self.token = token
        self._authenticator = authenticator

    async def admit(self, *, counted: bool = True) -> Access:
        """The key is checked again for every turn, since it may have expired or been revoked."""
        return await self._authenticator.admit(self.token, "ephemeral", "agents", counted=counted)

    async def renew(self, token: str) -> Access:
        """Swaps in a fresh key, which must reach the same conversation."""
        access = await self._authenticator.admit(token, "ephemeral", "agents")
        await self.core.resources.storage.run(self.core.sessions.get, access, self.session_id)
        self.token = token
        return access

    async def agent_voice(self, access: Access) -> str | None:
        def look_up() -> str | None:
            session = self.core.sessions.get(access, self.session_id)
            return self.core.agents.get(access, session.agent_id).voice

        return await self.core.resources.storage.run(look_up)
