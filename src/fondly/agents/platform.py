"""What all agents share: the limits and the chat models."""

from fondly._base.access import DEFAULT_ORGANIZATION, Access
from fondly._base.limits import Limits
from fondly.agents.types import ModelChoice
from fondly.errors import InvalidInput
from fondly.models.registry import ChatModels, ModelStatus, names_local_weights
from fondly.resources import Resources, Service


def check_model(access: Access, model: str | None) -> None:
    if model and names_local_weights(model) and access.organization_id != DEFAULT_ORGANIZATION:
        raise InvalidInput.about("model", "only the default organisation may name weights to load")


class Platform(Service):
    def __init__(self, resources: Resources, models: ChatModels) -> None:
        super().__init__(resources)
        self._models = models

    def get_limits(self, access: Access) -> Limits:
        return self.limits

    async def model_status(self, access: Access) -> ModelStatus:
        return self._models.status()

    async def prepare_model(self, access: Access, choice: ModelChoice | None = None) -> None:
        model = choice.model if choice else None
        check_model(access, model)
        await self._models.prepare(model)
