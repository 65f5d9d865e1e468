"""Working through many items, a few at a time."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from dualjudge.background import together

T = TypeVar("T")


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[None]], at_once: int) -> None:
    """After an error no new item starts. Those under way finish, and then it is raised."""
    queue = iter(items)
    failed = False

    async def worker() -> None:
        nonlocal failed
        try:
            for item in queue:
                if failed:
                    return
                await work(item)
        except Exception:
            failed = True
            raise

    await together(*(worker() for _ in range(at_once)))
