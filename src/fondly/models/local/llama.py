"""llama.cpp's server, run inside the model's process and spoken to over loopback."""

import asyncio
import json
import os
import re
import secrets
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx2

from fondly.errors import ModelFailed, ModelNotConfigured, PromptTooLong
from fondly.models.local.choice import HEADER_BYTES, architecture_of
from fondly.models.local.wire import LOOPBACK, HostOptions

LIVE_SLOT, BACKGROUND_SLOT = 0, 1

_BATCH_TOKENS = 32  # A request can be stopped only between batches.
_GPU_BATCH_TOKENS = 512
_PARKED_PROMPTS_MIB = 1536  # Prompts that leave a slot wait here, and return without being read again.
_MOST_THREADS = 8  # Beyond this, memory bandwidth is the limit.
_ZERO_WIDTH_SPACE = "\u200b"
# llama.cpp reads these as the model's own markers even in plain text.
_MARKER = re.compile(r"<(?=/?(?:think|tool_call|tool_response)>)")
# SmolLM3's own template obeys /think and /system_override in the system text, where remembered words go too.
_SMOLLM3_TEMPLATE = (
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\\n' }}"
    "{% if message.role == 'assistant' %}{{ '<think>\\n\\n</think>\\n' }}{% endif %}"
    "{{ message.content + '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n<think>\\n\\n</think>\\n' }}{% endif %}"
)


def import_library() -> Any:
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Spinning threads collapse on a busy processor.
    try:
        import xllamacpp
    except ImportError as error:
        if "libgomp" in str(error):
            raise ModelNotConfigured(
                "The embedded model needs the system library libgomp: "
                "run `apt-get install libgomp1` or `dnf install libgomp`."
            ) from error
        raise ModelNotConfigured(
            f"The embedded model can't run here ({error}): reinstall xllamacpp, "
            "or set FONDLY_MODEL to a hosted model."
        ) from error
    return xllamacpp


class Llama:
    def __init__(self, weights: Path, options: HostOptions) -> None:
        """Blocks until the model is loaded."""
        library, key = import_library(), secrets.token_urlsafe()
        try:
            self._server = _start(library, weights, options, key)
        except RuntimeError as error:
            remedy = "check that it is a whole GGUF chat model" if options.spec.is_file else "delete it"
            raise ModelNotConfigured(
                f"{weights} can't be loaded: {remedy} and try again (details are in {options.files.log})."
            ) from error
        self._stall_seconds = options.stall_seconds
        self._http = httpx2.AsyncClient(
            base_url=self._server.listening_address,
            headers={"Authorization": f"Bearer {key}"},
            timeout=options.stall_seconds,
            limits=httpx2.Limits(max_keepalive_connections=0),
            trust_env=False,
        )

    async def context_window(self) -> int:
        """llama.cpp gives less than was asked for when the model was trained on less."""
        properties = (await self._http.get("/props")).json()
        return int(properties["default_generation_settings"]["n_ctx"])

    async def as_plain_text(self, text: str) -> str:
        """Breaks up whatever llama.cpp would read as a control token, such as a typed `<|im_end|>`."""
        parsed, plain = await self._tokens(text, special=True), await self._tokens(text, special=False)
        for number, piece in parsed.items():
            if number in plain or not isinstance(piece, str) or len(piece) < 2:
                continue
            if number not in await self._tokens(piece, special=False):
                text = text.replace(piece, piece[0] + _ZERO_WIDTH_SPACE + piece[1:])
        return _MARKER.sub("<" + _ZERO_WIDTH_SPACE, text)

    async def generate(self, body: dict[str, Any], slot: int) -> AsyncGenerator[dict[str, Any]]:
        """Yields `{text}` pieces and then `{done}`. A body has `messages`, or a `prompt` to continue."""
        path = "/v1/chat/completions" if "messages" in body else "/v1/completions"
        # Progress reports show that a long prompt is no stall, and let the server notice a hang-up.
        body = body | {"id_slot": slot, "stream": True, "return_progress": True}
        body["stream_options"] = {"include_usage": True}
        finish = None
        usage: dict[str, Any] = {}
        async with self._http.stream("POST", path, json=body) as response:
            if response.is_error:
                raise _refusal(json.loads(await response.aread())["error"])
            lines = (line[6:] async for line in response.aiter_lines() if line.startswith("data: {"))
            while line := await asyncio.wait_for(anext(lines, None), self._stall_seconds):
                chunk = json.loads(line)
                if "error" in chunk:
                    raise _refusal(chunk["error"])
                usage = chunk.get("usage") or usage
                for choice in chunk.get("choices", []):
                    finish = choice.get("finish_reason") or finish
                    if text := choice.get("text") or choice.get("delta", {}).get("content"):
                        yield {"text": text}
        if not finish:
            raise ModelFailed("The embedded model stopped before it had finished.")
        yield {"done": {"truncated": finish == "length", "usage": usage}}

    async def _tokens(self, text: str, *, special: bool) -> dict[int, object]:
        body = {"content": text, "parse_special": special, "with_pieces": True}
        tokens = (await self._http.post("/tokenize", json=body)).raise_for_status().json()["tokens"]
        return {token["id"]: token["piece"] for token in tokens}


def _start(library: Any, weights: Path, options: HostOptions, key: str) -> Any:
    """On a GPU if this build of the library finds one and the model loads there, and otherwise on the processor."""
    kinds = library.ggml_backend_dev_type
    gpus = (kinds.GGML_BACKEND_DEVICE_TYPE_GPU, kinds.GGML_BACKEND_DEVICE_TYPE_IGPU)
    if any(device["type"] in gpus for device in library.get_device_info()):
        with suppress(RuntimeError):
            return library.Server(_parameters(library, weights, options, key, on_gpu=True))
    return library.Server(_parameters(library, weights, options, key, on_gpu=False))


def _parameters(library: Any, weights: Path, options: HostOptions, key: str, *, on_gpu: bool) -> Any:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = options.threads or min(usable, _MOST_THREADS)
    parameters = library.CommonParams()
    parameters.model.path = str(weights)
    parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = threads
    parameters.n_parallel = 2
    parameters.n_ctx = 2 * options.context_window
    parameters.n_batch = parameters.n_ubatch = _GPU_BATCH_TOKENS if on_gpu else _BATCH_TOKENS
    parameters.cache_ram_mib = _PARKED_PROMPTS_MIB
    parameters.cache_idle_slots = False
    # Left at -1 and fitted, as many layers go to the GPU as it has room for.
    parameters.n_gpu_layers, parameters.fit_params = (-1, True) if on_gpu else (0, False)
    parameters.no_op_offload = not on_gpu
    parameters.enable_reasoning = 0
    with weights.open("rb") as file:
        if architecture_of(file.read(HEADER_BYTES)) == "smollm3":
            parameters.chat_template = _SMOLLM3_TEMPLATE
    parameters.hostnames = [LOOPBACK]
    parameters.api_keys = [key]
    parameters.ui = parameters.endpoint_slots = False
    parameters.verbosity = 1
    return parameters


def _refusal(error: dict[str, Any]) -> ModelFailed:
    """llama.cpp's own message may quote the prompt, so only its kind is passed on."""
    if error.get("type") == "exceed_context_size_error":
        return PromptTooLong("The prompt is longer than the embedded model's window.")
    return ModelFailed(
        f"The embedded model refused the request ({error.get('type')}).", retryable=error.get("code") != 400
    )
