"""`usage.jsonl`: the calls, tokens and cost of each command of a run, updated after every call."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path

from dualjudge.llm import Meter, Price, Usage
from dualjudge.runs.record_log import RecordLog
from dualjudge.runs.repricing import Repricing, differs

_FILE = "usage.jsonl"


@dataclass(frozen=True)
class _Invocation:
    id: str
    """When the command began."""
    usage: Usage
    dearest_call: float
    unanswered: Usage = field(default_factory=Usage)
    batches: tuple[str, ...] = ()
    """The names of the batches that the run had collected."""


class UsageLog:
    """Gives a meter the usage of the run's earlier commands, and logs this one's as it goes.

    With a `price`, calls whose own price is still unknown are counted at that one.
    """

    def __init__(
        self, folder: Path, meter: Meter, price: Callable[[], Price] | None = None
    ) -> None:
        self._log = RecordLog(folder / _FILE, _Invocation)
        self._meter, self._price = meter, price
        self._id = datetime.now(timezone.utc).isoformat()
        self._read_earlier()
        meter.listeners.append(self._append)

    def reprice(self, repricing: Repricing, write: bool = True) -> None:
        """Count the earlier commands at today's prices. Call it before any call."""
        changed = False
        for id_, old in self._log.items():
            usage, unanswered = repricing.of(old.usage), repricing.of(old.unanswered)
            changed = changed or differs(usage, old.usage) or differs(unanswered, old.unanswered)
            cost = usage.cost or 0
            dearest = cost / max(usage.calls, 1)
            if old.usage.cost:
                dearest = old.dearest_call * cost / old.usage.cost
            self._log.amend(id_, usage=usage, unanswered=unanswered, dearest_call=dearest)
        self._read_earlier()
        if changed and write:
            self._log.compact()

    def close(self) -> None:
        """Leave one line for each command that asked for a reply."""
        if self._meter.usage != Usage() or self._id in self._log:
            self._append()
            self._log.compact()

    def _read_earlier(self) -> None:
        meter = self._meter
        meter.earlier, meter.earlier_unanswered, meter.dearest_call = Usage(), Usage(), 0.0
        for earlier in self._log.values():
            usage = earlier.usage
            if usage.cost is None and self._price:
                cost = self._price().of(usage.input_tokens, usage.output_tokens)
                usage = replace(usage, cost=cost)
            meter.earlier += usage
            meter.earlier_unanswered += earlier.unanswered
            meter.dearest_call = max(meter.dearest_call, earlier.dearest_call)
            meter.charged_batches.update(earlier.batches)

    def _append(self) -> None:
        meter, batches = self._meter, tuple(sorted(self._meter.charged_batches))
        # A full disk must not lose the reply that was just paid for. Each line holds the totals.
        with suppress(OSError):
            self._log.append(
                _Invocation(self._id, meter.usage, meter.dearest_call, meter.unanswered, batches)
            )


def merge_usage(folder: Path, shard: Path) -> None:
    """Add a shard's usage to that of the whole run. Doing so twice counts it once."""
    log = RecordLog(folder / _FILE, _Invocation)
    for invocation in RecordLog(shard / _FILE, _Invocation).values():
        log.append(replace(invocation, id=f"{invocation.id} {shard.name.rpartition('-')[2]}"))
    log.compact()
