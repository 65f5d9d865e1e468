"""A provider for work that makes no call."""

from dualjudge.llm.provider import Provider, Reply, Request


class NoProvider(Provider):
    """Takes a model's place while shards are merged, which needs no key and no address."""

    def __init__(self, model: str = "none") -> None:
        self.model = model

    async def complete(self, request: Request) -> Reply:
        raise RuntimeError("Merging shards makes no call.")
