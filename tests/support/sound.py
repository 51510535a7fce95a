"""Recordings to speak into a socket, and ways to read what comes back."""

import re
from functools import cache, partialmethod
from unittest.mock import patch

import numpy as np
from scipy.signal import resample_poly

from fondly.models.speech import piper
from fondly.models.speech.types import HEARING_RATE, Audio, from_voice_extra
from fondly.settings import Settings

QUESTION = "What is the weather like in London today?"


def at_hearing_rate(audio):
    samples = resample_poly(np.frombuffer(audio.pcm, "<i2").astype(float), HEARING_RATE, audio.sample_rate)
    return as_pcm(samples)


def as_pcm(samples):
    return samples.clip(-32768, 32767).astype("<i2").tobytes()


def steady_voice():
    """Piper adds random noise to each utterance, so that now and then a word would be misheard."""
    library = from_voice_extra("piper")
    steady = library.SynthesisConfig(noise_scale=0, noise_w_scale=0)
    synthesize = partialmethod(library.PiperVoice.synthesize, syn_config=steady)
    return patch.object(library.PiperVoice, "synthesize", synthesize)


@cache
def _speaker():
    return piper.Piper(piper.DEFAULT_VOICE, Settings().cache_dir)


@cache
def recording(text=QUESTION):
    with steady_voice():
        return at_hearing_rate(_speaker().synthesize(text))


def silence(seconds):
    return bytes(int(seconds * HEARING_RATE) * 2)


def noises():
    """A second each of hiss, rumble, mains hum, a beep and clicks."""
    random, time = np.random.default_rng(0), np.arange(HEARING_RATE) / HEARING_RATE
    hiss = random.normal(0, 4000, HEARING_RATE)
    rumble = np.convolve(hiss, np.ones(60) / 8, "same")
    clicks = hiss * 6 * (time % 0.25 < 0.01)
    hum, beep = (9000 * np.sin(2 * np.pi * pitch * time) for pitch in (50, 1000))
    return as_pcm(np.concatenate([hiss, rumble, hum, beep, clicks]))


def speak_into(stream, pcm, frame_bytes=3201):
    for at in range(0, len(pcm), frame_bytes):
        stream.connection.send(pcm[at : at + frame_bytes])


def push_to_talk(stream, pcm=None):
    speak_into(stream, pcm or recording())
    stream.send("audio.end")


def kinds(events):
    return ["audio" if isinstance(event, bytes) else event["type"] for event in events]


def spoken(events):
    """Each sentence with the audio that directly follows it, or None."""
    found = []
    for at, event in enumerate(events):
        if isinstance(event, dict) and event["type"] == "sentence":
            end = next((i for i in range(at + 1, len(events)) if isinstance(events[i], dict)), len(events))
            pcm = b"".join(events[at + 1 : end])
            assert len(pcm) == 2 * event.get("samples", 0)
            found.append(
                (event["text"], Audio(pcm, event["sample_rate"]) if "sample_rate" in event else None)
            )
    return found


def words(text):
    return re.findall(r"\w+", text.lower())
