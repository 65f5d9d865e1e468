"""`usage.jsonl`: what each invocation of a run has used, kept up to date call by call."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

from dualjudge.llm import Meter, Price, Usage
from dualjudge.runs.record_log import RecordLog

_FILE = "usage.jsonl"


@dataclass(frozen=True)
class _Invocation:
    id: str
    """When it began."""
    usage: Usage
    dearest_call: float


class Ledger:
    """Carries a meter over from one invocation to the next, even past a kill.

    With a `price`, calls that were made while the price was unknown are counted at that one.
    """

    def __init__(
        self, folder: Path, meter: Meter, price: Callable[[], Price] | None = None
    ) -> None:
        self._log = RecordLog(folder / _FILE, _Invocation)
        self._meter = meter
        self._id = datetime.now(timezone.utc).isoformat()
        for earlier in self._log.values():
            usage = earlier.usage
            if usage.cost is None and price:
                usage = replace(usage, cost=price().of(usage.input_tokens, usage.output_tokens))
            meter.earlier += usage
            meter.dearest_call = max(meter.dearest_call, earlier.dearest_call)
        meter.listeners.append(self._note)

    def close(self) -> None:
        """Leave one line for each invocation that asked anything."""
        if self._meter.usage != Usage():
            self._note()
            self._log.compact()

    def _note(self) -> None:
        # A full disk must not cost the reply that was just paid for. The next line makes up for it.
        with suppress(OSError):
            self._log.append(_Invocation(self._id, self._meter.usage, self._meter.dearest_call))


def take_over_usage(folder: Path, shard: Path) -> None:
    """Count a shard's invocations among those of the whole run, each once."""
    log = RecordLog(folder / _FILE, _Invocation)
    for invocation in RecordLog(shard / _FILE, _Invocation).values():
        log.append(replace(invocation, id=f"{invocation.id} {shard.name.rpartition('-')[2]}"))
    log.compact()
