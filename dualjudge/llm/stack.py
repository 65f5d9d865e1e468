"""Putting a provider together."""

from pathlib import Path

from dualjudge.llm.cache import Cached
from dualjudge.llm.metering import Metered
from dualjudge.llm.pacing import Limited, Retrying
from dualjudge.llm.provider import Provider


def equip(provider: Provider, cache: Path | None) -> Metered:
    """Give a bare provider its concurrency limit, retries, a cache if wanted, and a meter."""
    paced = Retrying(Limited(provider))
    return Metered(Cached(paced, cache) if cache else paced)
