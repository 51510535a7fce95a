"""From sending a message on a quiet server to the model having the request, against encoding that message."""

import asyncio
import time
from itertools import islice
from statistics import median

from benchmarks.load.rig import DATABASES, milliseconds, rig
from benchmarks.load.talk import lines
from fondly.models.encoder import load_encoder
from fondly.settings import Settings

_REMEMBERED = 500
_TURNS = 100
_STRETCHES = {"1 to 20": slice(0, 20), "21 to 80": slice(20, 80), "81 to 100": slice(80, 100)}

HEADINGS = ["database", "turns of a conversation", "overhead, ms", "encoding, ms", "ratio"]


async def measure(database, options):
    encoder, said = load_encoder(Settings().encoder), lines(0)
    async with rig(database) as running:
        past = running.customer.expect(201, "POST", "/v1/conversations", {"user_id": "sam"})["id"]
        running.customer.add_messages(past, *islice(said, _REMEMBERED))
        await (await running.talker("sam")).turn("Hello.")
        conversations = []
        for _ in range(options.conversations):
            talker, pairs = await running.talker("sam"), []
            for text in islice(said, _TURNS):
                await asyncio.sleep(0.005)
                start = time.perf_counter()
                encoder.encode(text)
                encoding = time.perf_counter() - start
                await talker.turn(text)
                pairs.append((running.model.asked_at - talker.sent_at, encoding))
            conversations.append(pairs)
    rows = []
    for name, stretch in _STRETCHES.items():
        ours, base = zip(*(pair for pairs in conversations for pair in pairs[stretch]), strict=True)
        ratio = f"{median(ours) / median(base):.1f}×"
        rows.append([DATABASES[database], name, milliseconds(ours), milliseconds(base), ratio])
    return rows
