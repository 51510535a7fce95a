"""Embedded synthesis, by Piper."""

import json
import logging
import re
import shutil
from pathlib import Path

from fondly.models.onnx import open_session
from fondly.models.speech.files import download, install
from fondly.models.speech.types import Audio, SpeechUnavailable, from_voice_extra

DEFAULT_VOICE = "en_US-ljspeech-medium"

_REPOSITORY = "rhasspy/piper-voices"
_VOICE = re.compile(
    r"(?P<locale>(?P<language>[a-z]{2,3})_[A-Z]{2})-(?P<speaker>\w{1,64})-(?P<quality>x_low|low|medium|high)"
)


def language_of(voice: str) -> str | None:
    parts = _VOICE.fullmatch(voice)
    return parts["language"] if parts else None


def voice_folder(voice: str, cache_dir: Path) -> Path:
    """Customers choose the voice, so it must be a name and can't be a path."""
    if not _VOICE.fullmatch(voice):
        raise SpeechUnavailable(f"The voice must be the name of a Piper voice, such as {DEFAULT_VOICE}.")
    return cache_dir / "voices" / voice


class Piper:
    def __init__(self, voice: str, cache_dir: Path) -> None:
        """Blocks while it loads the voice and, the first time, downloads it."""
        folder = voice_folder(voice, cache_dir)
        piper = from_voice_extra("piper")
        logging.getLogger("piper").setLevel(logging.ERROR)  # Below that, it logs what it says.
        install(folder, lambda partial: _fetch(voice, partial))
        config = piper.PiperConfig.from_dict(json.loads((folder / f"{voice}.onnx.json").read_bytes()))
        self._voice = piper.PiperVoice(
            open_session(str(folder / f"{voice}.onnx")), config, download_dir=folder.parent
        )

    def synthesize(self, text: str) -> Audio:
        pcm = b"".join(chunk.audio_int16_bytes for chunk in self._voice.synthesize(text))
        return Audio(pcm, self._voice.config.sample_rate)


def _fetch(voice: str, folder: Path) -> None:
    place = _VOICE.sub(r"\g<language>/\g<locale>/\g<speaker>/\g<quality>", voice)
    for name in (f"{voice}.onnx.json", f"{voice}.onnx"):
        shutil.copyfile(download(_REPOSITORY, f"{place}/{name}"), folder / name)
