"""Ways to watch the embedded model's process."""

import asyncio

TINY = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def link_of(models):
    models.get()
    [embedded] = models._embedded.values()
    return embedded._link


def host_of(models):
    return link_of(models)._options.files.find()


async def until(condition):
    for _ in range(6000):
        if condition():
            return
        await asyncio.sleep(0.02)
    raise AssertionError("It never happened.")


async def hosts_end(models):
    await until(lambda: not link_of(models)._options.files.is_hosted())
