"""A Chat Completions server on loopback that answers at once, a word a chunk, and costs next to nothing."""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager, suppress

from benchmarks.load.talk import REPLY
from tests.support.provider import minimal_instance


def _response(text):
    chunks = [{"choices": [{"delta": {"content": word}}]} for word in re.findall(r"\s*\S+", text)]
    usage = {"prompt_tokens": 500, "completion_tokens": len(chunks)}
    chunks.append({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage})
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    head = f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


class InstantModel:
    def __init__(self):
        self.environment = {}
        self.asked_at = 0.0
        """When the last request for a reply had arrived whole, by `time.perf_counter`."""
        self._reply = _response(REPLY)

    @asynccontextmanager
    async def listening(self):
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024)
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        self.environment = {"FONDLY_MODEL": "openai:instant", "FONDLY_MODEL_BASE_URL": url}
        try:
            yield self
        finally:
            server.close()

    async def _serve(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(re.search(rb"(?i)content-length: *(\d+)", head)[1]))
                if b'"response_format"' in body:
                    schema = json.loads(body)["response_format"]["json_schema"]["schema"]
                    writer.write(_response(json.dumps(minimal_instance(schema))))
                else:
                    self.asked_at = time.perf_counter()
                    writer.write(self._reply)
        writer.close()
