"""What a `Core` measures about itself. A label's values come from a fixed set, never from what people send."""

import os
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
"""Processes that start with this set keep their figures in that folder, where any of them can add them up."""

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def seconds(name: str, meaning: str, *labels: str) -> Histogram:
            return Histogram(f"fondly_{name}_seconds", meaning, labels, registry=registry, buckets=_SECONDS)

        self.requests = seconds("request", "HTTP requests, to the last byte.", "method", "route", "status")
        self.recall = seconds("recall", "Recalling memories for a turn.")
        self.first_token = seconds("first_token", "From a person's message to the first words of the reply.")
        self.turns = seconds("turn", "From a person's message to the end of its turn.", "outcome")
        self._tokens = Counter("fondly_tokens", "The chat model's tokens.", ["direction"], registry=registry)
        self.refused_facts = Counter(
            "fondly_refused_facts",
            "Proposed facts that the checks turned down.",
            ["reason"],
            registry=registry,
        )
        self.sockets = Gauge(
            "fondly_sockets", "Open sockets.", registry=registry, multiprocess_mode="livesum"
        )

    def exposition(self, backlog: int | None) -> bytes:
        """Prometheus's text format. `backlog` is None when the database can't be asked."""
        page = CollectorRegistry()
        if SHARED_FOLDER_VARIABLE in os.environ:
            MultiProcessCollector(page)  # type: ignore[no-untyped-call]
        else:
            page.register(self._registry)
            ProcessCollector(registry=page)
        page.register(_StoreFigures(backlog))
        return generate_latest(page)

    def count_tokens(self, input_tokens: int, output_tokens: int) -> None:
        self._tokens.labels("input").inc(max(0, input_tokens))
        self._tokens.labels("output").inc(max(0, output_tokens))


class _StoreFigures(Collector):
    """These are the same whichever process is asked, so they are not added up."""

    def __init__(self, backlog: int | None) -> None:
        self._backlog = backlog

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("fondly_database_up", "Whether it answers.", int(self._backlog is not None))
        if self._backlog is not None:
            meaning = "Conversations that are due to be read for facts, or summarised again."
            yield GaugeMetricFamily("fondly_background_backlog", meaning, self._backlog)
