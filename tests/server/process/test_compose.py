"""compose.yaml and the image, read rather than run."""

from pathlib import Path

import yaml

ROOT = Path(__file__).parents[3]
SERVICE = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["fondly"]


def test_no_setting_in_the_env_file_is_overridden():
    assert "FONDLY_DATABASE_URL" in SERVICE["environment"]
    for name, value in SERVICE["environment"].items():
        assert value.startswith(f"${{{name}:-")


def test_ollama_is_looked_for_on_the_host():
    assert "OLLAMA_HOST=http://host.docker.internal:11434" in (ROOT / "Dockerfile").read_text()
    assert "host.docker.internal:host-gateway" in SERVICE["extra_hosts"]
    # Compose would take it from the shell, where it is often the address that Ollama listens on.
    assert "OLLAMA_HOST" not in SERVICE["environment"]
