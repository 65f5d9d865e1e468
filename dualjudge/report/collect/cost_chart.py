"""The chart of accuracy against cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dualjudge.analysis import Rate
from dualjudge.analysis.run_comparison import PerPair
from dualjudge.report.blocks import Point, Scatter, Section
from dualjudge.report.wording import dollars, percent

_STEPS = 4  # Between the ticks of each axis.


@dataclass(frozen=True)
class CostPoint:
    label: str
    settings: str
    accuracy: Rate
    per_pair: PerPair
    best: bool


def cost_section(runs: Sequence[CostPoint]) -> Section | None:
    """Runs with no price are left out. With under two prices, or none above 0, it shows tokens."""
    if len(runs) < 2:
        return None
    with_price = [run for run in runs if run.per_pair.cost is not None]
    priced = len(with_price) > 1 and any(run.per_pair.cost for run in with_price)
    unpriced = ", ".join(run.label for run in runs if run.per_pair.cost is None)
    about = "Higher and further left is better."
    if unpriced:
        about += f" {'Left out, with no' if priced else 'No'} known price: run {unpriced}."
        about += " Run its command again with provider.input_price and provider.output_price."
    runs = with_price if priced else runs
    spent = [1000 * (r.per_pair.cost or 0) if priced else r.per_pair.tokens for r in runs]
    step = _round_up(1.05 * max(spent) / _STEPS) if any(spent) else 1
    bottom, top = _axis_range([run.accuracy for run in runs])

    def height(rate: float) -> float:
        return (rate - bottom) / (top - bottom)

    def point(run: CostPoint, amount: float) -> Point:
        description = f"{run.label}: {percent(run.accuracy.rate)} with {run.settings}"
        low, high = map(height, run.accuracy.interval)
        x, y = amount / (step * _STEPS), height(run.accuracy.rate)
        return Point(run.label, description, x, y, (low, high), run.best)

    scatter = Scatter(
        list(map(point, runs, spent)),
        "Cost of 1,000 pairs" if priced else "Tokens for a pair",
        [dollars(step * i) if priced else f"{step * i:,.0f}" for i in range(_STEPS + 1)],
        [f"{100 * (bottom + (top - bottom) * i / _STEPS):.3g}%" for i in range(_STEPS + 1)],
        detail=True,
    )
    return Section(f"Accuracy against {'cost' if priced else 'tokens'}", [scatter], about)


def _axis_range(rates: list[Rate]) -> tuple[float, float]:
    """Round ends that hold every interval, with round steps between them."""
    low = min(rate.interval[0] for rate in rates)
    high = max(rate.interval[1] for rate in rates)
    for step in (1, 2, 5, 10, 15, 20):
        bottom = min(math.floor(100 * low / min(step, 5)) * min(step, 5), 100 - step * _STEPS)
        if bottom + step * _STEPS >= 100 * high:
            return bottom / 100, (bottom + step * _STEPS) / 100
    return 0, 1


def _round_up(amount: float) -> float:
    unit = 10.0 ** math.floor(math.log10(amount))
    sizes = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
    return next(unit * size for size in sizes if unit * size >= amount)
