import asyncio

import pytest

from fondly.models.local.lanes import Lanes

pytestmark = pytest.mark.anyio


class Job:
    def __init__(self):
        self.starts, self.running, self.finish = 0, False, asyncio.Event()

    async def __call__(self):
        self.starts, self.running = self.starts + 1, True
        try:
            await self.finish.wait()
        finally:
            self.running = False


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


async def start(lane):
    job = Job()
    job.task = asyncio.create_task(lane(job))
    await settle()
    return job


async def finish(job):
    job.finish.set()
    result = await job.task
    await settle()
    return result


async def test_background_work_stops_for_turns_and_begins_again():
    lanes = Lanes()
    reading, first, second = await start(lanes.background), await start(lanes.live), await start(lanes.live)
    assert [reading.running, first.running, second.running] == [False, True, False]
    await finish(first)
    assert [reading.running, second.running] == [False, True]
    await finish(second)
    assert reading.running and reading.starts == 2
    await finish(reading)


async def test_warming_outranks_background_work_and_is_abandoned_for_a_turn():
    lanes = Lanes()
    reading, warming = await start(lanes.background), await start(lanes.warm)
    assert [reading.running, warming.running] == [False, True]
    turn = await start(lanes.live)
    assert turn.running and await warming.task is False
    await finish(turn)
    await finish(reading)


async def test_background_work_is_not_starved():
    lanes = Lanes(patience_seconds=0.01)
    turn, reading = await start(lanes.live), await start(lanes.background)
    await finish(reading)
    assert turn.running and reading.starts == 1
    await finish(turn)
