"""How FONDLY_MODEL and an agent's `model` name a chat model."""

import re
from pathlib import Path
from typing import NamedTuple

DEFAULT_LOCAL_REPOSITORY = "HuggingFaceTB/SmolLM3-3B"

_HUB_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_SPELLINGS = "local, local:HUB_REPO, local:FILE.gguf, openai:NAME, anthropic:NAME, ollama:NAME or none"


class ModelSpec(NamedTuple):
    provider: str
    model: str

    @property
    def is_file(self) -> bool:
        return self.provider == "local" and self.model.lower().endswith(".gguf")

    def weights_path(self, cache_dir: Path) -> Path:
        """Where an embedded model's GGUF file is, or will be once it is fetched."""
        if self.is_file:
            return Path(self.model)
        return cache_dir / "models" / f"{self.model.replace('/', '--')}.gguf"


def parse_spec(spec: str) -> ModelSpec:
    if spec == "none":
        return ModelSpec("none", "")
    if spec == "local":
        return ModelSpec("local", DEFAULT_LOCAL_REPOSITORY)
    provider, _, model = spec.partition(":")
    parsed = ModelSpec(provider, model)
    if provider == "local":
        well_formed = parsed.is_file or bool(_HUB_REPOSITORY.fullmatch(model))
    else:
        well_formed = provider in ("openai", "anthropic", "ollama") and bool(model) and model == model.strip()
    if not well_formed or not model.isprintable():
        raise ValueError(f"must be {_SPELLINGS}")
    return parsed


def check_spec(spec: str) -> str:
    """Raises ValueError for a bad spelling."""
    parse_spec(spec)
    return spec


def names_local_weights(spec: str) -> bool:
    """Whether it makes this machine fetch or open weights of the caller's choosing."""
    return spec.startswith("local:")
