"""How fast the embedded chat model is. Run `python benchmarks/chat_model.py [local:...]`."""

import asyncio
import sys
import tempfile
import time
from contextlib import aclosing
from pathlib import Path

from fondly.models.chat import ChatMessage, ChatModel, ChatRequest, EmbeddedModel, Finished, Usage
from fondly.models.registry import ChatModels
from fondly.settings import Settings

GUIDE = ChatMessage("system", "You are a patient guide to the birds of the coast, and you love detail. " * 16)


async def timed_turn(model: ChatModel, question: str, max_tokens: int) -> tuple[float, float, Usage]:
    """Seconds to the first token, seconds from there to the last, and the tokens."""
    request = ChatRequest([GUIDE, ChatMessage("user", question)], max_tokens, temperature=0)
    start, first, usage = time.perf_counter(), 0.0, Usage()
    async with aclosing(model.stream(request)) as events:
        async for event in events:
            first = first or time.perf_counter()
            if isinstance(event, Finished) and event.usage:
                usage = event.usage
    return first - start, time.perf_counter() - first, usage


async def measure(models: ChatModels) -> dict[str, str]:
    start = time.perf_counter()
    await models.prepare()
    loading = time.perf_counter() - start
    model = models.get()
    assert isinstance(model, EmbeddedModel)
    cold, writing, usage = await timed_turn(model, "Describe the puffin at length.", 48)
    cached, _, _ = await timed_turn(model, "Where does a tern nest?", 1)
    reading = asyncio.create_task(model.continue_text("Long notes. " * 300, grammar=None, max_tokens=1))
    await asyncio.sleep(2)
    crowded, _, _ = await timed_turn(model, "What does a gull eat?", 1)
    reading.cancel()
    return {
        "start and load": f"{loading:.1f} s",
        "reading a prompt": f"{usage.input_tokens / cold:.0f} tokens/s",
        "writing": f"{(usage.output_tokens - 1) / writing:.1f} tokens/s",
        f"first token, new prompt of {usage.input_tokens} tokens": f"{cold:.1f} s",
        "first token, its prefix cached": f"{cached:.1f} s",
        "the same, during background work": f"{crowded:.1f} s",
    }


async def main(name: str = "local") -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        async with aclosing(ChatModels(Settings(model=name, data_dir=Path(folder)))) as models:
            figures = await measure(models)
    print(f"| `{name}` | |\n|---|---|")
    for label, figure in figures.items():
        print(f"| {label} | {figure} |")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
