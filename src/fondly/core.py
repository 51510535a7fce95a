"""Puts the features together. Every door is a thin layer over one of these."""

from fondly._base.clock import Clock, system_clock
from fondly.agents.store import Agents
from fondly.conversations.sessions import Sessions
from fondly.conversations.transcripts import Transcripts
from fondly.facts.store import Facts
from fondly.forgetting.deletion import Deletion
from fondly.forgetting.facts import FactForgetting
from fondly.identity.credit import Credit
from fondly.identity.export import Exporter
from fondly.identity.keys import Keys
from fondly.identity.organizations import Organizations
from fondly.identity.people import People
from fondly.knowledge.lookup import KnowledgeSearch
from fondly.knowledge.store import Knowledge
from fondly.learning.background import Background
from fondly.learning.service import Compactor
from fondly.models.chat import ChatModel
from fondly.models.registry import ChatModels
from fondly.net.client import GuardedClient
from fondly.net.pages import PageReader
from fondly.recall.service import Recall
from fondly.recall.types import TokenCounter
from fondly.relations.store import Relations
from fondly.resources import Resources
from fondly.settings import Settings
from fondly.storage.database import Database
from fondly.turns.retrieval import Retriever
from fondly.turns.service import Turns
from fondly.voice.speech import Speech

SHUTDOWN_GRACE_SECONDS = 30


class Core:
    """Its synchronous methods may be called from any thread, and its async ones from one event loop."""

    def __init__(
        self,
        settings: Settings,
        *,
        model: ChatModel | None = None,
        clock: Clock = system_clock,
        count_tokens: TokenCounter | None = None,
    ) -> None:
        self.settings = settings
        self.web = GuardedClient(settings.allowed_hosts)
        self.models = ChatModels(settings, model)
        self.resources = resources = Resources(settings, clock, Database(settings.database))
        self.metrics = resources.metrics
        self.recall = Recall(resources.database, settings, clock, count_tokens)
        self.speech = Speech(settings)
        self.organizations = Organizations(resources)
        self.people = People(resources)
        self.keys = Keys(resources)
        self.credit = Credit(resources)
        self.exporter = Exporter(resources)
        self.agents = Agents(resources)
        self.knowledge = Knowledge(resources, self.recall)
        self.librarian = KnowledgeSearch(resources, self.recall)
        self.transcripts = Transcripts(resources, self.recall)
        self.sessions = Sessions(resources)
        self.relations = Relations(resources)
        self.facts = Facts(resources, self.recall)
        self.fact_forgetting = FactForgetting(resources, self.recall)
        self.deletion = Deletion(resources, self.recall)
        self.compactor = Compactor(resources, self.recall, self.models, self.credit)
        self.pages = PageReader(self.web, settings.limits.agents.pages)
        briefer = Retriever(resources, self.librarian, self.pages)
        self.turns = Turns(
            resources,
            self.transcripts,
            self.recall,
            self.models,
            self.credit,
            self.compactor,
            briefer,
            self.web,
        )
        self.background = Background(resources, self.compactor, self.facts, self.keys)
        try:
            self.recall.check_encoder()
            self.organizations.ensure()
            self.facts.purge_replaced()
        except BaseException:
            self.close()
            raise

    async def wind_down(self, grace_seconds: float = SHUTDOWN_GRACE_SECONDS) -> None:
        """Lets turns and compactions finish, and lets go of the chat models. It comes before `close`."""
        await self.turns.finish(grace_seconds)
        await self.models.aclose()
        await self.speech.aclose()

    def close(self) -> None:
        self.pages.close()
        self.resources.close()
