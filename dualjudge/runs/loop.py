"""Working through many items, a few at a time."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from dualjudge.background import together
from dualjudge.llm import Equipped
from dualjudge.llm.gate import Gate

T = TypeVar("T")

_EXTRA_ROUNDS = 2
_CALLS_TO_FINISH_AN_ITEM = 10


async def for_each(
    items: Iterable[T], work: Callable[[T], Awaitable[None]], judge: Equipped
) -> None:
    """Keep `judge` busy. After an error no new item starts, and it is raised once the others end.

    As a budget runs out, fewer items are begun, so that its last dollars finish some of them.
    """
    queue, budget = iter(items), judge.budget
    gate = Gate(
        lambda: budget.calls_left / _CALLS_TO_FINISH_AN_ITEM if budget else judge.concurrency
    )
    failed = False

    async def worker() -> None:
        nonlocal failed
        for item in queue:
            await gate.enter()
            try:
                if failed:
                    return
                await work(item)
            except Exception:
                failed = True
                raise
            finally:
                gate.leave()

    await together(*(worker() for _ in range(judge.concurrency)))


async def in_rounds(
    items: Sequence[T],
    attempt: Callable[[Sequence[T]], Awaitable[Sequence[T]]],
    hopeful: Callable[[], bool],
) -> None:
    """`attempt` returns the items that failed. Where `hopeful`, they get another round or two."""
    failed = await attempt(items)
    for _ in range(_EXTRA_ROUNDS):
        if not failed or not hopeful():
            return
        before, failed = len(failed), await attempt(failed)
        if len(failed) == before:
            return
