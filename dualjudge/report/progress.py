"""The progress bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from dualjudge.llm import Meter
from dualjudge.report.wording import dollars
from dualjudge.text import counted

_brief = ContextVar("brief", default=False)


@contextmanager
def brief_bars() -> Iterator[None]:
    """For a job of a sweep: a bar shows only if the work is slow, and is cleared when it ends."""
    token = _brief.set(True)
    try:
        yield
    finally:
        _brief.reset(token)


class Progress:
    """A bar on standard error. In a log file, it draws every ten seconds at most."""

    def __init__(
        self, title: str, total: int, done: int, unit: str, transient: bool = False
    ) -> None:
        transient = transient or _brief.get()
        self._bar = tqdm(
            total=total,
            initial=done,
            desc=title,
            unit=unit,
            dynamic_ncols=True,
            miniters=0,
            mininterval=0.1 if sys.stderr.isatty() else 10,
            maxinterval=30,
            disable=done == total,
            leave=not transient,
            delay=2 if transient else 0,
        )
        self._failed = set[str]()
        self._spend = ""

    def __enter__(self) -> "Progress":
        self._logging = logging_redirect_tqdm()  # A warning goes above the bar, not through it.
        self._logging.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.close()
        self._logging.__exit__(None, None, None)

    def show_spend(self, meter: Meter, max_cost: float | None) -> None:
        """Show the whole run's spend after each call, or for a free judge the number of calls."""

        def follow() -> None:
            cost = meter.total.cost
            if cost == 0:
                self._spend = counted(meter.usage.calls, "call")
            else:
                limit = "" if max_cost is None else f" of {dollars(max_cost)}"
                self._spend = "cost unknown" if cost is None else dollars(cost) + limit
            self.advance(0)

        meter.listeners.append(follow)

    def ended(self, item: str, failed: bool) -> None:
        """Count an item as done. One that failed and was tried again counts once."""
        again = item in self._failed
        (self._failed.add if failed else self._failed.discard)(item)
        self.advance(0 if again else 1)

    def advance(self, items: int = 1) -> None:
        notes = [self._spend, f"{len(self._failed):,} failed" if self._failed else ""]
        self._bar.set_postfix_str(", ".join(filter(None, notes)), refresh=False)
        self._bar.update(items)
