"""The cards that any kind of run has."""

from collections.abc import Mapping
from itertools import islice

from dualjudge.llm import Meter, Usage
from dualjudge.report.html.blocks import Card, Mark, Plot, Table
from dualjudge.report.wording import dollars
from dualjudge.text import clipped, flattened

MAX_ROWS = 20
_LONGEST_CAUSE = 240


def cost_card(meter: Meter) -> Card:
    def cells(usage: Usage) -> list[str]:
        counts = (usage.calls, usage.input_tokens, usage.output_tokens)
        cost = "unknown" if usage.cost is None else dollars(usage.cost)
        return [*(f"{count:,}" for count in counts), cost]

    names = ("calls", "tokens in", "tokens out", "cost")
    rows = list(zip(names, cells(meter.total), cells(meter.usage), strict=True))
    return Card(
        "Cost",
        "What the judge answered. Replies from the cache are free.",
        Table(["", "whole run", "last invocation"], rows),
        [f"The cache answered {meter.usage.cached:,} more."] * bool(meter.usage.cached),
    )


def failures_card(failures: Mapping[str, int], about: str) -> Card | None:
    if not failures:
        return None
    most = max(failures.values())
    marks = [
        Mark(clipped(cause, _LONGEST_CAUSE), count / most, None, f"{count:,}", "")
        for cause, count in islice(failures.items(), MAX_ROWS // 2)
    ]
    more = left_out(len(failures) - len(marks))
    return Card("Failures by cause", about, Plot(marks, ticks=()), more)


def settings_card(settings: Mapping[str, object]) -> Card:
    rows = [(key, clipped(str(value), 500)) for key, value in flattened(settings)]
    about = "All that can change this run's results."
    return Card("Settings", about, Table([], rows, (0, 1)), wide=True, folded=True)


def left_out(count: int, file: str = "results.json") -> list[str]:
    return [f"{count:,} more are in {file}."] if count > 0 else []
