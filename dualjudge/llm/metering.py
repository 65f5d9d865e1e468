"""Counting calls, tokens and money."""

from dataclasses import dataclass

from dualjudge.llm.provider import Provider, Reply, Request, Wrapper


@dataclass(frozen=True)
class Usage:
    """Tokens and cost are those of the `calls` that the judge answered. `cached` ones are free."""

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """In US dollars. None if any call's price is unknown."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.cached + other.cached,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


class Metered(Wrapper):
    """Keeps the running total in `usage`."""

    def __init__(self, inner: Provider) -> None:
        super().__init__(inner)
        self.usage = Usage()

    async def complete(self, request: Request) -> Reply:
        reply = await self.inner.complete(request)
        if reply.cached:
            self.usage += Usage(cached=1)
        else:
            self.usage += Usage(1, 0, reply.input_tokens, reply.output_tokens, reply.cost)
        return reply
