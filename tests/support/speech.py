"""A speech endpoint on loopback, with OpenAI's two audio routes."""

import io
import json
import threading
import wave
from collections import deque
from contextlib import suppress
from email import message_from_bytes, policy

from tests.support.loopback import Loopback, QuietHandler

# At this rate a sentence plays for minutes, so that no test depends on how fast it runs.
SAMPLE_RATE = 100
SAMPLES = 30_000


def wav(samples=SAMPLES, rate=SAMPLE_RATE, channels=1):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((channels, 2, rate, 0, "NONE", ""))
        sound.writeframes(b"\1\0" * samples * channels)
    return file.getvalue()


class MockSpeech:
    """`speech` and `transcriptions` hold the next answers: a body, a status, or an event to wait for first."""

    def __init__(self):
        self.speech, self.transcriptions = deque(), deque()
        self.said, self.heard, self.keys = [], [], []
        self._holds = []
        self._server = Loopback(_Handler, self)
        self.settings = {
            "synthesizer": "openai:mouth",
            "recognizer": "openai:ear",
            "speech_base_url": f"http://127.0.0.1:{self._server.server_port}/v1",
        }
        self._server.start()

    def hold(self):
        self._holds.append(threading.Event())
        return self._holds[-1]

    def close(self):
        for hold in self._holds:
            hold.set()
        self._server.stop()


class _Handler(QuietHandler):
    def do_POST(self):
        mock, body = self.server.mock, self.rfile.read(int(self.headers["Content-Length"]))
        mock.keys.append(self.headers["Authorization"])
        if self.path == "/v1/audio/speech":
            requests, request, answers, usual = mock.said, json.loads(body), mock.speech, wav()
        else:
            assert self.path == "/v1/audio/transcriptions"
            head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
            request = {
                part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
                for part in message_from_bytes(head + body, policy=policy.HTTP).iter_parts()
            }
            requests, answers, usual = mock.heard, mock.transcriptions, b'{"text": " Wait a moment. "}'
        answer = answers.popleft() if answers else usual
        requests.append(request)
        if isinstance(answer, threading.Event):
            answer.wait()
            answer = usual
        status, answer = (answer, b"It quotes " + body[:99]) if isinstance(answer, int) else (200, answer)
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(answer)
