"""What every feature is built on."""

from dataclasses import dataclass, field

from fondly._base.clock import Clock
from fondly._base.limits import Limits
from fondly._base.metrics import Metrics
from fondly._base.pools import Pool
from fondly.settings import Settings
from fondly.storage.database import Database


@dataclass(frozen=True)
class Resources:
    settings: Settings
    clock: Clock
    database: Database
    metrics: Metrics = field(default_factory=Metrics)
    storage: Pool = field(default_factory=lambda: Pool("storage", 14))
    encoding: Pool = field(default_factory=lambda: Pool("encoding", 10))
    """For calls that run the encoder, so that a burst of them leaves `storage` free."""

    @property
    def limits(self) -> Limits:
        return self.settings.limits

    def close(self) -> None:
        self.encoding.close()
        self.storage.close()
        self.database.close()


class Service:
    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self.database = resources.database
        self.limits = resources.limits
        self.now = resources.clock
