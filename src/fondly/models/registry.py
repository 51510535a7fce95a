"""Turns a model's name into the model, once."""

from fondly.errors import ModelNotConfigured
from fondly.models.chat import ChatModel
from fondly.models.reasoning import without_reasoning
from fondly.models.specs import check_spec, names_local_weights
from fondly.models.status import ModelStatus
from fondly.settings import Settings

__all__ = ["ChatModels", "ModelStatus", "check_spec", "names_local_weights"]


class ChatModels:
    def __init__(self, settings: Settings, default: ChatModel | None = None) -> None:
        self._settings = settings
        self._given = without_reasoning(default) if default else None

    def get(self, spec: str | None = None) -> ChatModel:
        if spec is None and self._given:
            return self._given
        raise ModelNotConfigured("No chat model is set: set FONDLY_MODEL, for example to local.")

    async def prepare(self) -> None:
        pass

    def status(self) -> ModelStatus:
        if self._given:
            return ModelStatus(name=self._given.name, state="ready")
        return ModelStatus(name=self._settings.model, state="none")

    async def aclose(self) -> None:
        pass
