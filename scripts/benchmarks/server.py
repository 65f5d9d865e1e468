"""OpenAI's chat API on loopback: `python -m scripts.benchmarks.server LATENCY SPREAD RATE`.

Latencies are log-normal about a mean of LATENCY seconds, with sigma SPREAD. Past RATE calls in a
second it answers 429, with no Retry-After. It prints its address.
"""

import asyncio
import random
import socket
import sys
import time
from collections import deque

from aiohttp import web

from scripts.benchmarks.answers import answer, step_of


def application(latency: float, spread: float, rate: float) -> web.Application:
    calls: list[tuple[float, float, str]] = []
    admitted, rng = deque[float](), random.Random(0)

    async def complete(request: web.Request) -> web.Response:
        body, began = await request.json(), time.monotonic()
        while admitted and admitted[0] <= began - 1:
            admitted.popleft()
        if rate and len(admitted) >= rate:
            error = {"message": "Rate limit reached", "code": "rate_limit_exceeded"}
            return web.json_response({"error": error}, status=429)
        admitted.append(began)
        await asyncio.sleep(latency * rng.lognormvariate(-(spread**2) / 2, spread))
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        message = {"role": "assistant", "content": answer(body["messages"][0]["content"], schema)}
        calls.append((began, time.monotonic(), step_of(schema)))
        return web.json_response(
            {
                **{"id": "1", "object": "chat.completion", "created": 0, "model": body["model"]},
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100},
            }
        )

    async def listed(request: web.Request) -> web.Response:
        return web.json_response(calls)

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/v1/calls", listed)])
    return app


if __name__ == "__main__":
    listening = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(f"http://127.0.0.1:{listening.getsockname()[1]}/v1", flush=True)
    web.run_app(application(*map(float, sys.argv[1:])), sock=listening, backlog=1024, print=None)
