"""People."""

from collections.abc import Mapping
from typing import Any

from fondly._base.values import parse
from fondly.forgetting.deletion import Deletion
from fondly.forgetting.subjects import SubjectForgetting
from fondly.forgetting.types import Forgotten, Subject
from fondly.identity.service import People
from fondly.identity.types import PERSON_PREFIX, EndUser, EndUserChanges, EndUserSearch, NewEndUser
from fondly.operations.base import Backend, given
from fondly.operations.routing import route
from fondly.transfer.exporter import Exporter


class PeopleOperations(Backend):
    @route("POST", "/end-users", People.create, name="create_end_user")
    async def create_user(
        self,
        user_id: str,
        *,
        name: str | None = None,
        timezone: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> EndUser:
        """Creates a person. One who is already known is left as they are.

        Args:
            user_id: Your own id for them: 1 to 128 characters, case-sensitive, not beginning `eu_`.
            name: What agents call them.
            timezone: An IANA name, which decides what "yesterday" means. By default, UTC.
            metadata: Your own JSON, stored with them.

        Returns:
            The person.

        Raises:
            InvalidInput: The id or the time zone isn't valid.
        """
        new = parse(NewEndUser, external_id=user_id, **given(name=name, timezone=timezone, metadata=metadata))
        return (await self._call(People.create, new)).record

    @route("GET", "/end-users/{user_id}", People.get, name="get_end_user")
    async def get_user(self, user_id: str) -> EndUser:
        """Reads a person.

        Args:
            user_id: Your own id for them, or their `eu_` id.

        Returns:
            The person.

        Raises:
            NotFound: There is no such person.
        """
        return await self._call(People.get, user_id)

    @route("GET", "/end-users", People.list, name="list_end_users")
    async def list_users(self, *, search: str | None = None) -> list[EndUser]:
        """Lists the organisation's people, newest first.

        Args:
            search: Keeps those whose `eu_` id is this, or whose name or own id holds it.

        Returns:
            All who match.
        """
        return await self._all(People.list, wanted=parse(EndUserSearch, search=search))

    @route("PATCH", "/end-users/{user_id}", People.update, name="update_end_user")
    async def update_user(
        self,
        user_id: str,
        *,
        name: str | None = None,
        timezone: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> EndUser:
        """Changes a person. What isn't given stays as it is.

        Args:
            user_id: Your own id for them, which creates them at its first use, or their `eu_` id.
            name: What agents call them.
            timezone: An IANA name, which decides what "yesterday" means.
            metadata: Your own JSON, which replaces what was there.

        Returns:
            The person as they now are.

        Raises:
            NotFound: No person has that `eu_` id.
            InvalidInput: The time zone is unknown.
        """
        fields = given(name=name, timezone=timezone, metadata=metadata)
        changes = parse(EndUserChanges, **fields)
        if not str(user_id).startswith(PERSON_PREFIX):
            await self.create_user(user_id, **fields)
        return await self._call(People.update, user_id, changes)

    @route("GET", "/end-users/{user_id}/export", Exporter.export, name="export_end_user")
    async def export_user(self, user_id: str) -> dict[str, Any]:
        """Gathers everything that is stored about a person, in the form that `fondly import` restores.

        Args:
            user_id: The person.

        Returns:
            Plain data, ready for `json.dump`.

        Raises:
            NotFound: There is no such person.
        """
        return await self._call(Exporter.export, user_id)

    @route("POST", "/end-users/{user_id}/forget", SubjectForgetting.forget, name="forget_subject")
    async def forget(self, user_id: str, *, about: str, dry_run: bool = False) -> Forgotten:
        """Forgets the facts, and the clauses of messages, that are about a name or a subject. Transcripts stay.

        Args:
            user_id: The person.
            about: Such as "Tobias" or "my divorce", in any language.
            dry_run: Changes nothing, and only shows what would go.

        Returns:
            The facts, and each stretch of a message.

        Raises:
            NotFound: There is no such person.
            InvalidInput: `about` is empty.
        """
        return await self._call(
            SubjectForgetting.forget, user_id, parse(Subject, about=about, dry_run=dry_run)
        )

    @route("DELETE", "/end-users/{user_id}/facts", Deletion.forget_person, name="forget_end_user")
    async def forget_user(self, user_id: str) -> int:
        """Drops every fact and memory of a person. Their transcripts stay, but are never read into memory again.

        Args:
            user_id: The person.

        Returns:
            How many facts went.

        Raises:
            NotFound: There is no such person.
        """
        return (await self._call(Deletion.forget_person, user_id)).facts_deleted

    @route("DELETE", "/end-users/{user_id}", Deletion.delete_person, name="delete_end_user")
    async def delete_user(self, user_id: str) -> None:
        """Erases a person with their conversations, facts, relations and keys.

        Args:
            user_id: The person.

        Raises:
            NotFound: There is no such person.
        """
        await self._call(Deletion.delete_person, user_id)
