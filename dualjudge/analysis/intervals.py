"""How far a rate could be from the truth."""

from scipy.special import betaincinv

Interval = tuple[float, float]

_TAIL = 0.025


def interval(count: int, total: int) -> Interval | None:
    """The exact (Clopper-Pearson) 95% interval of `count` in `total`, or None if there are none.

    Narrower approximations would call 7 right in 8 better than chance. The exact test does not.
    """
    if total == 0:
        return None
    low = betaincinv(count, total - count + 1, _TAIL) if count else 0.0
    high = betaincinv(count + 1, total - count, 1 - _TAIL) if count < total else 1.0
    return float(low), float(high)
