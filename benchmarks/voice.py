"""What the socket adds to bare synthesis and recognition. Run `python benchmarks/voice.py [ROUNDS]`."""

import json
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import httpx2
import numpy as np
import uvicorn
from scipy.signal import resample_poly
from websockets.sync.client import ClientConnection, connect

from fondly.core import Core
from fondly.models.speech import piper, whisper
from fondly.models.speech.types import HEARING_RATE
from fondly.server.app import create_app
from fondly.settings import Settings
from fondly.testing import ScriptedModel

API_KEY = "a-key-for-this-benchmark-alone"
QUESTION = "What will the weather be like in London tomorrow morning?"
SENTENCE = "It will be cold and wet for most of the morning."
FRAME_SECONDS = 0.02
now = time.perf_counter


@contextmanager
def open_call(settings: Settings, model: ScriptedModel) -> Iterator[ClientConnection]:
    core = Core(settings, model=model)
    config = uvicorn.Config(create_app(core, background=False), log_config=None, ws_per_message_deflate=False)
    server, listener = uvicorn.Server(config), socket.create_server(("127.0.0.1", 0))
    address = f"127.0.0.1:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()

    def post(path: str, key: str, **body: str) -> dict[str, str]:
        headers = {"Authorization": f"Bearer {key}"}
        response = httpx2.post(f"http://{address}/v1/{path}", headers=headers, json=body, timeout=60)
        return dict(response.raise_for_status().json())

    try:
        token = post("ephemeral-keys", API_KEY, end_user_id="sam")["token"]
        session = post("agent/sessions", token, agent_id=post("agents", API_KEY, name="Ada")["id"])
        with connect(f"ws://{address}/v1/agent/stream?session_id={session['id']}", max_queue=None) as call:
            send(call, "auth", token=token)
            send(call, "audio.config", speak=True, listen="push_to_talk")
            yield call
    finally:
        server.should_exit = True
        thread.join()
        core.close()


def send(call: ClientConnection, type: str, **fields: object) -> None:
    call.send(json.dumps({"type": type} | fields))


def receive(call: ClientConnection, timeout: float = 120) -> str:
    frame = call.recv(timeout)
    kind = "audio" if isinstance(frame, bytes) else str(json.loads(frame)["type"])
    if kind == "error":
        raise RuntimeError(frame)
    return kind


def wait_for(call: ClientConnection, kind: str) -> float:
    while receive(call) != kind:
        pass
    return now()


def timed(work: Callable[[], object]) -> float:
    start = now()
    work()
    return now() - start


def first_audio(call: ClientConnection, model: ScriptedModel) -> float:
    """Counted from the call to the model, which has written its first sentence at once."""
    asked = []
    model.add(lambda _: asked.append(now()) or [f"{SENTENCE} Take a coat."])
    send(call, "message", text=QUESTION)
    arrived = wait_for(call, "audio")
    wait_for(call, "turn.end")
    return arrived - asked[0]


def turn_start(call: ClientConnection, pcm: bytes, pause: float) -> float:
    size = int(FRAME_SECONDS * HEARING_RATE) * 2
    for at in range(0, len(pcm), size):
        call.send(pcm[at : at + size])
        time.sleep(pause)
    ended = now()
    send(call, "audio.end")
    started = wait_for(call, "turn.start")
    wait_for(call, "turn.end")
    return started - ended


def last_audio(call: ClientConnection, model: ScriptedModel, delay: float) -> float:
    """How long after an interrupt the last audio arrived, with a second's watch for stragglers."""
    model.add([" ".join([SENTENCE] * 30)])
    send(call, "message", text=QUESTION)
    deadline = wait_for(call, "sentence") + delay
    with suppress(TimeoutError):
        while now() < deadline:
            receive(call, deadline - now())
    last = interrupted = now()
    send(call, "interrupt")
    while (kind := receive(call)) != "turn.end":
        last = now() if kind == "audio" else last
    with suppress(TimeoutError):
        while True:
            last = now() if receive(call, 1) == "audio" else last
    return last - interrupted


def main(rounds: int = 11) -> None:
    model = ScriptedModel(default="I see.")
    with tempfile.TemporaryDirectory() as folder:
        database = str(Path(folder) / "fondly.db")
        settings = Settings(database_url=database, api_key=API_KEY, synthesizer="local", recognizer="local")
        speaker = piper.Piper(piper.DEFAULT_VOICE, settings.cache_dir)
        listener = whisper.Whisper(whisper.DEFAULT_MODEL, settings.cache_dir)
        question = speaker.synthesize(QUESTION)
        samples = resample_poly(np.frombuffer(question.pcm, "<i2") * 0.9, HEARING_RATE, question.sample_rate)
        pcm = samples.astype("<i2").tobytes()
        with open_call(settings, model) as call:
            # Bare and served runs alternate, so that they meet the same load. The first round warms up.
            runs = [
                (
                    timed(lambda: speaker.synthesize(SENTENCE)),
                    first_audio(call, model),
                    timed(lambda: listener.recognize(pcm, "en")),
                    turn_start(call, pcm, FRAME_SECONDS),
                    turn_start(call, pcm, 0),
                )
                for _ in range(rounds + 1)
            ][1:]
            latest = max(last_audio(call, model, step * 0.05) for step in range(rounds))
    synthesis, spoken, recognition, live, at_once = (median(each) for each in zip(*runs, strict=True))
    print(f"| median of {rounds} | bare | through the socket | ratio |\n|---|---|---|---|")
    for label, bare, served in (
        ("First sentence to its first audio", synthesis, spoken),
        (f"`audio.end` to `turn.start`, {question.seconds:.1f} s of live speech", recognition, live),
        ("The same, with the recording sent all at once", recognition, at_once),
    ):
        print(f"| {label} | {bare * 1000:.0f} ms | {served * 1000:.0f} ms | {served / bare:.2f}× |")
    print(f"\n| worst of {rounds} | measured |\n|---|---|")
    print(f"| Last audio received after `interrupt` | {latest * 1000:.0f} ms |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
