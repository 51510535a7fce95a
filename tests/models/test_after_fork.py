"""Models that were used before a fork."""

import asyncio
import multiprocessing
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from fondly.models import encoder
from fondly.models.chat import ChatMessage, ChatRequest, ask
from fondly.settings import Settings
from tests.models.embedded import TINY, hosts_end
from tests.support.provider import MockProvider

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform != "linux", reason="It forks.")]

CAPITAL = ChatRequest([ChatMessage("user", "What is the capital of France?")], 12, temperature=0)


@contextmanager
def forked(work):
    """Gives what `work` returns in a child, which stays alive meanwhile."""
    ours, theirs = multiprocessing.Pipe()

    def run():
        theirs.send(work())
        threading.Event().wait()

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    theirs.close()
    try:
        assert ours.poll(60), "The child hangs."
        yield ours.recv()
    finally:
        child.kill()
        child.join()


def ask_and_close(model):
    async def run():
        answer = await ask(model, CAPITAL)
        await model.aclose()
        return answer.text

    return asyncio.run(run())


def test_the_encoder_works_in_a_child_forked_while_one_was_loading():
    def encode():
        return encoder.load_encoder(Settings().encoder).encode("I keep bees.").vectors.tolist()

    expected = encode()
    with encoder._loading.get(), forked(encode) as vectors:
        assert vectors == expected
    assert encode() == expected


async def test_a_hosted_model_has_its_own_connection_in_a_child(open_models):
    with MockProvider("One.", "Two.", "Three.") as provider:
        model = open_models(model="openai:mock", model_base_url=provider.url).get()
        assert (await ask(model, CAPITAL)).text == "One."
        with forked(lambda: ask_and_close(model)) as answer:
            assert answer == "Two."
        assert (await ask(model, CAPITAL)).text == "Three."
    first, childs, last = (request.port for request in provider.requests)
    assert childs not in (first, last)


@pytest.mark.slow
async def test_a_child_uses_the_embedded_model_and_does_not_keep_its_parents_hold(open_models):
    models = open_models(model=TINY, model_context_window=512, model_threads=1)
    await models.prepare()
    with forked(lambda: ask_and_close(models.get())) as answer:
        assert "Paris" in answer and "Paris" in (await ask(models.get(), CAPITAL)).text
        await models.aclose()
        await hosts_end(models)


def test_a_child_recognises_speech_and_exits_cleanly():
    program = """
import os, signal, sys
from fondly.models.speech.whisper import DEFAULT_MODEL, Whisper
from fondly.settings import Settings

whisper = Whisper(DEFAULT_MODEL, Settings().cache_dir)
if os.fork() == 0:
    signal.alarm(60)
    whisper.recognize(bytes(3200), "en")
    sys.exit(0)
print(os.wait()[1])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "0"
