"""Episodes."""

from datetime import datetime

from fondly._base.values import parse
from fondly.episodes.service import Episodes
from fondly.episodes.types import Episode, TimelineQuery
from fondly.operations.base import Backend
from fondly.operations.routing import route


class EpisodeOperations(Backend):
    @route("GET", "/end-users/{user_id}/timeline", Episodes.timeline)
    async def timeline(
        self,
        user_id: str,
        since: datetime | None = None,
        until: datetime | None = None,
        *,
        agent_id: str | None = None,
    ) -> list[Episode]:
        """Groups a person's history into dated episodes, each with its weight in their life. It needs no chat model.

        Args:
            user_id: The person.
            since: Leaves out episodes that ended before this.
            until: Leaves out episodes that began after this.
            agent_id: Draws on what this agent recalls. By default, on what is shared.

        Returns:
            The episodes, in the order in which they began. Later calls have the titles that a model has written.

        Raises:
            NotFound: There is no such person or agent.
        """
        wanted = parse(TimelineQuery, since=since, until=until, agent_id=agent_id)
        return (await self._call(Episodes.timeline, user_id, wanted)).data
