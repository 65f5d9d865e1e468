"""How far a rate could be from the truth."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from scipy.special import betaincinv

Interval = tuple[float, float]
Standing = Literal["better", "worse", "can't tell"]

Z = 1.959964
"""A 95% interval reaches this many standard errors either way."""
_TAIL = 0.025


@dataclass(frozen=True)
class Rate:
    count: int
    total: int
    rate: float
    interval: Interval


def rate_of(events: Iterable[bool]) -> Rate | None:
    """The share that are true, or None if there are none."""
    happened = list(events)
    count, total = sum(happened), len(happened)
    bounds = interval(count, total)
    return bounds and Rate(count, total, count / total, bounds)


def share(count: int, total: int) -> float | None:
    return count / total if total else None


def standing(bounds: Interval | None, baseline: float | None) -> Standing | None:
    if bounds is None or baseline is None:
        return None
    return "better" if bounds[0] > baseline else "worse" if bounds[1] < baseline else "can't tell"


def interval(count: float, total: float) -> Interval | None:
    """The exact (Clopper-Pearson) 95% interval of `count` in `total`, or None if there are none.

    Narrower approximations would call 7 right in 8 better than chance. The exact test does not.
    """
    if total == 0:
        return None
    low = betaincinv(count, total - count + 1, _TAIL) if count else 0.0
    high = betaincinv(count + 1, total - count, 1 - _TAIL) if count < total else 1.0
    return float(low), float(high)
