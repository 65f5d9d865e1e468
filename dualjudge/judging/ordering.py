"""Which orders a pair is shown in."""

from dataclasses import dataclass

from dualjudge.choices import Orders
from dualjudge.data import Pair
from dualjudge.judging.records import Side
from dualjudge.text import digest

_AUDIT_ONE_IN = 10


@dataclass(frozen=True)
class Ordering:
    """The response that is shown first, in each order."""

    always: tuple[Side, ...]
    if_close: Side | None = None
    """Asked only where the first order's margin is near zero."""

    @classmethod
    def of(cls, pair: Pair, orders: Orders, seed: int) -> "Ordering":
        """The draw hangs on the two texts and not on which is A, so a swap negates the margins."""
        if orders == "one":
            return cls(("A",))
        if orders == "both":
            return cls(("A", "B"))
        texts = sorted((pair.response_a, pair.response_b))
        lot, heads = divmod(int(digest("orders", seed, pair.question, *texts), 16), 2)
        if lot % _AUDIT_ONE_IN == 0:
            return cls(("A", "B"))
        return cls(("A",), "B") if texts[heads] == pair.response_a else cls(("B",), "A")
