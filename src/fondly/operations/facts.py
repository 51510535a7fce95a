"""Facts."""

from fondly._base.values import parse
from fondly.facts.service import Facts
from fondly.facts.types import Fact, FactPaging, FactSource, FactText, NewFact
from fondly.forgetting.service import FactForgetting
from fondly.identity.types import PERSON_PREFIX, NewEndUser
from fondly.learning.service import Learning
from fondly.learning.types import FactsRead
from fondly.operations.base import Backend
from fondly.operations.routing import route


class FactOperations(Backend):
    @route("POST", "/end-users/{user_id}/facts", Facts.state)
    async def add_fact(self, user_id: str, text: str, *, agent_id: str | None = None) -> Fact:
        """States a fact about a person. Agents know it from their next turn, and no conversation replaces it.

        Args:
            user_id: Your own id for the person, which creates them at its first use, or their `eu_` id.
            text: One plain statement of up to 500 characters, such as "Is learning Portuguese."
            agent_id: Keeps it to this agent. Otherwise every agent recalls it.

        Returns:
            The new fact, or the one that already has these words.

        Raises:
            InvalidInput: The text looks like a secret, or there is no such agent.
        """
        new = parse(NewFact, text=text, agent_id=agent_id)
        if not str(user_id).startswith(PERSON_PREFIX):
            parse(NewEndUser, external_id=user_id)
        return (await self._call(Facts.state, user_id, new)).record

    @route("GET", "/end-users/{user_id}/facts", Facts.list)
    async def list_facts(self, user_id: str, *, include_replaced: bool = False) -> list[Fact]:
        """Lists the facts about a person, oldest first.

        Args:
            user_id: The person.
            include_replaced: Also lists replaced facts that have not been purged yet.

        Returns:
            All of them, whichever agent they are kept to.

        Raises:
            NotFound: There is no such person.
        """
        return await self._all(
            Facts.list, user_id, wanted=parse(FactPaging, include_replaced=include_replaced)
        )

    @route("GET", "/facts/{fact_id}/sources", Facts.sources)
    async def list_fact_sources(self, fact_id: str) -> list[FactSource]:
        """Lists the person's words that a fact was learnt from, oldest first.

        Args:
            fact_id: The fact.

        Returns:
            Each quotation, with its message. A fact that was only stated has none.

        Raises:
            NotFound: There is no such fact.
        """
        return (await self._call(Facts.sources, fact_id)).data

    @route("PATCH", "/facts/{fact_id}", FactForgetting.correct, errors=[409])
    async def correct_fact(self, fact_id: str, text: str) -> Fact:
        """Rewrites a fact, which becomes yours. Its old words are forgotten, unless the new ones only add detail.

        Args:
            fact_id: The fact.
            text: What it should say.

        Returns:
            The fact, under the same id.

        Raises:
            NotFound: There is no such fact.
            Conflict: It has been replaced, or another fact already says that.
            InvalidInput: The text looks like a secret.
        """
        return await self._call(FactForgetting.correct, fact_id, parse(FactText, text=text))

    @route("DELETE", "/facts/{fact_id}", FactForgetting.forget)
    async def forget_fact(self, fact_id: str) -> None:
        """Deletes a fact, and takes the passages that say it out of recall and prompts. Transcripts stay.

        Args:
            fact_id: The fact.

        Raises:
            NotFound: There is no such fact.
        """
        await self._call(FactForgetting.forget, fact_id)

    @route("POST", "/conversations/{conversation_id}/read-facts", Learning.read_facts, errors=[409, 502])
    async def read_facts(self, conversation_id: str) -> FactsRead:
        """Has the chat model learn facts from a conversation's unread messages now, without compacting.

        Args:
            conversation_id: The conversation.

        Returns:
            How many facts were stored, and what that cost.

        Raises:
            NotFound: There is no such conversation.
            ForgottenMeanwhile: Something of the person's was forgotten while the model worked.
            ModelFailed: The chat model failed.
            ModelNotConfigured: There is no chat model.
        """
        return await self._call(Learning.read_facts, conversation_id)
