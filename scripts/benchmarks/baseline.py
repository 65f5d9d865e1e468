"""The plain script to beat: `python baseline.py openai|litellm URL PAIRS CALLS CONCURRENCY`."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path


def client(library: str, url: str) -> Callable[..., Awaitable[object]]:
    if library == "openai":
        from openai import AsyncOpenAI

        return partial(
            AsyncOpenAI(base_url=url, api_key="none").chat.completions.create, model="fake"
        )
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="True")
    os.environ.update(LITELLM_MODE="PRODUCTION")
    from litellm import acompletion

    return partial(acompletion, model="openai/fake", api_base=url, api_key="none")


async def send(ask: Callable[..., Awaitable[object]], prompts: list[str], concurrency: int) -> None:
    queue = iter(prompts)

    async def worker() -> None:
        for prompt in queue:
            await ask(messages=[{"role": "user", "content": prompt}])

    await asyncio.gather(*(worker() for _ in range(concurrency)))


if __name__ == "__main__":
    library, url, pairs, calls, concurrency = sys.argv[1:]
    lines = Path(pairs).read_text("utf-8").strip().split("\n")
    asyncio.run(
        send(client(library, url), list(islice(cycle(lines), int(calls))), int(concurrency))
    )
