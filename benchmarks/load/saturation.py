"""Turns a second, when everyone sends their next message as soon as they have a reply."""

import asyncio
import time

from benchmarks.load.rig import DATABASES, milliseconds, rig
from benchmarks.load.talk import lines

HEADINGS = ["database", "workers", "people", "turns a second", "median turn, ms", "server CPU a turn, ms"]


async def measure(database, options):
    arguments = ["--workers", str(options.workers)] if options.workers > 1 else []
    async with rig(database, *arguments) as running:
        talkers = [await running.talker(f"person-{number}") for number in range(options.people)]
        await asyncio.gather(*(talker.turn("Hello.") for talker in talkers))
        times, start, cpu = [], time.monotonic(), running.cpu_seconds()

        async def talk(number):
            said = lines(number)
            while time.monotonic() < start + options.seconds:
                times.append(await talkers[number].turn(next(said)))

        await asyncio.gather(*map(talk, range(options.people)))
        rate, cost = len(times) / (time.monotonic() - start), (running.cpu_seconds() - cpu) / len(times)
    row = [options.workers, options.people, f"{rate:.0f}", milliseconds(times), f"{1000 * cost:.1f}"]
    return [[DATABASES[database], *row]]
