"""The plain script to beat, with OpenAI's SDK: `python baseline.py URL PROMPTS CONCURRENCY`."""

import asyncio
import json
import sys
from pathlib import Path

from openai import AsyncOpenAI


async def send(url: str, prompts: list[str], concurrency: int) -> None:
    chat, queue = AsyncOpenAI(base_url=url, api_key="none").chat, iter(prompts)

    async def worker() -> None:
        for text in queue:
            await chat.completions.create(
                model="fake", messages=[{"role": "user", "content": text}]
            )

    await asyncio.gather(*(worker() for _ in range(concurrency)))


if __name__ == "__main__":
    url, prompts, concurrency = sys.argv[1:]
    asyncio.run(send(url, json.loads(Path(prompts).read_bytes()), int(concurrency)))
