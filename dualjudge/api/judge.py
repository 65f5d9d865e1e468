"""DualJudge from Python: the command line's objects, with no Hydra, MLflow or run folder."""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from dualjudge import background
from dualjudge.data import ANY_CATEGORY, Pair
from dualjudge.errors import InputError
from dualjudge.judging import (
    Aggregator,
    Batch,
    Dual,
    Evaluator,
    Method,
    Mode,
    Orders,
    PerSample,
    Prompts,
    Record,
    Scales,
    Steps,
)
from dualjudge.llm import Equipped, Provider, Usage, provider_named
from dualjudge.runs import judge_pairs


class Judge:
    """Judges pairs with `provider`: a Provider, or a name such as "openai:gpt-6.1-terra".

    The other arguments are the command line's groups and keys, with the same defaults, except that
    replies are cached only where `cache` names a file. Every method works in a notebook.
    """

    def __init__(
        self,
        provider: Provider | str = "local",
        *,
        scale: Scales | None = None,
        mode: Mode | None = None,
        method: Method | None = None,
        aggregator: Aggregator | None = None,
        orders: Orders = "both",
        prompts: Path | str | None = None,
        cache: Path | str | None = None,
        seed: int = 0,
        max_cost: float | None = None,
    ) -> None:
        bare = provider_named(provider) if isinstance(provider, str) else provider
        for name, given, kind in (
            ("provider", bare, Provider),
            ("scale", scale, Scales),
            ("mode", mode, Mode),
            ("method", method, Method),
            ("aggregator", aggregator, Aggregator),
        ):
            if given is not None and (isinstance(given, type) or not isinstance(given, kind)):
                raise InputError(f"{name} must be a {kind.__name__} object, not {given!r}.")
        if orders not in get_args(Orders):
            raise InputError(f"orders must be one of {get_args(Orders)}, not {orders!r}.")
        if max_cost is not None and not (isinstance(max_cost, int | float) and max_cost >= 0):
            raise InputError(f"max_cost must be a number of dollars, not {max_cost!r}.")
        bare.check()
        self._provider = Equipped(bare, Path(cache).expanduser() if cache else None, max_cost)
        self._evaluator = Evaluator(
            Steps(self._provider, scale or Scales(), Prompts(prompts)),
            mode or PerSample(),
            method or Batch(),
            aggregator or Dual(),
            orders,
            seed,
        )

    @property
    def usage(self) -> Usage:
        """This judge's calls, tokens and cost so far."""
        return self._provider.meter.usage

    def compare(
        self, question: str, response_a: str, response_b: str, *, category: str = ANY_CATEGORY
    ) -> Record:
        """Judge one pair. If that fails, the record says why, and its `verdict` raises."""
        return self.compare_all([Pair(question, response_a, response_b, category=category)])[0]

    def compare_all(self, pairs: Iterable[Pair]) -> list[Record]:
        """Judge pairs concurrently. The records come back in the pairs' order."""
        return background.wait_for(self._compare_all(list(pairs)))

    async def acompare_all(self, pairs: Iterable[Pair]) -> list[Record]:
        """`compare_all`, without blocking the caller's event loop."""
        return await asyncio.wrap_future(background.submit(self._compare_all(list(pairs))))

    async def _compare_all(self, pairs: list[Pair]) -> list[Record]:
        records: dict[int, Record] = {}
        judge, evaluator = self._provider, self._evaluator
        judge.halt.clear()  # Whatever stopped an earlier batch may have been mended.
        await judge_pairs(
            pairs, evaluator, judge, lambda: evaluator.prepare(pairs), records.__setitem__
        )
        return [records[index] for index in range(len(pairs))]
