"""Every model call is billed, whether or not to a key, so that is where tokens are counted for the metrics."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fondly.identity.access import Access
from fondly.identity.credit import Bill, Credit
from fondly.metrics import Metrics
from fondly.resources import Resources


class CountedCredit(Credit):
    def __init__(self, resources: Resources, metrics: Metrics) -> None:
        super().__init__(resources)
        self._metrics = metrics

    @asynccontextmanager
    async def metered(self, access: Access, most_tokens: int) -> AsyncIterator[Bill]:
        async with super().metered(access, most_tokens) as bill:
            try:
                yield bill
            finally:
                self._metrics.count_tokens(bill.usage.input_tokens, bill.usage.output_tokens)
