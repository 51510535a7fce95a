"""What every feature's service is built on."""

from dataclasses import dataclass, field

from fondly._base.clock import Clock
from fondly._base.limits import Limits
from fondly._base.metrics import Metrics
from fondly._base.workers import Workers
from fondly.settings import Settings
from fondly.storage.database import Database


@dataclass(frozen=True)
class Resources:
    settings: Settings
    clock: Clock
    database: Database
    metrics: Metrics = field(default_factory=Metrics)
    workers: Workers = field(default_factory=Workers)

    @property
    def limits(self) -> Limits:
        return self.settings.limits

    def close(self) -> None:
        self.workers.close()
        self.database.close()


class Service:
    """A feature's operations. Each takes the caller's `Access` first, and opens its own transactions."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self.database = resources.database
        self.workers = resources.workers
        self.limits = resources.limits
        self.now = resources.clock
