"""The requests that wait to be sent, and the choice of those that a budget covers."""

import math
import os
import tempfile
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from dualjudge.llm.batch.store import decode_request, encode_request
from dualjudge.llm.middleware.budget import (
    Budget,
    Reservation,
    highest_price,
    likely_input_tokens,
    usual_output_tokens,
    worst_case,
)
from dualjudge.llm.provider import Provider, Request

# Guesses, until the run's own replies and items show better.
_OUTPUT_TOKENS = 500
_CALLS_FOR_AN_ITEM = 10

SAFETY_FACTOR = 4
"""With no output limit, replies this many times the usual length are covered."""


@dataclass
class Attempt:
    """One run of an item's work."""

    unanswered: dict[str, tuple[Provider, Request]] = field(default_factory=dict)
    """The requests that have no reply yet, by key."""
    spent: float = 0.0
    """The cost of the replies that it did get."""
    put_off: bool = False


@dataclass(frozen=True, slots=True)
class Queued:
    key: str
    provider: Provider
    position: int
    likely_cost: float
    reservation: Reservation


@dataclass(frozen=True, slots=True)
class _Item:
    """An item's requests. The dollars are running totals, for it and the items before it."""

    requests: list[Queued]
    reserved: float
    to_finish: float


class Queue:
    """The requests wait in a temporary file, so that a large run needs little memory."""

    def __init__(self, folder: Path, budget: Budget | None) -> None:
        self._budget = budget
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._finished_items, self._their_cost = 0, 0.0
        self.clear()

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def clear(self) -> None:
        self._keys = set[str]()
        self._items: list[_Item] = []
        self._file.truncate(0)

    def add(self, attempt: Attempt) -> None:
        if attempt.spent and not attempt.put_off:
            self._finished_items += 1
            self._their_cost += attempt.spent
        new = []
        for key, (provider, request) in attempt.unanswered.items():
            if key not in self._keys:
                self._keys.add(key)
                position = self._file.seek(0, os.SEEK_END)
                new.append(Queued(key, provider, position, *self._cost(provider, request)))
                self._file.write(encode_request(request))
        if new:
            before = self._items[-1] if self._items else _Item([], 0, 0)
            reserved = sum(request.reservation.cost for request in new)
            to_finish = self._cost_to_finish(new, attempt.spent)
            self._items.append(_Item(new, before.reserved + reserved, before.to_finish + to_finish))

    def request_of(self, queued: Queued) -> Request:
        self._file.seek(queued.position)
        return decode_request(self._file.readline())

    @property
    def is_full(self) -> bool:
        """Whether the budget covers some of the items and not all, so that more need not be run."""
        return bool(self._items) and self._covers(0) and not self._covers(len(self._items) - 1)

    def affordable(self) -> list[Queued]:
        """The requests of as many items as the budget is likely to finish, in the items' order.

        Raises OverBudget if no request is covered.
        """
        covered = takewhile(self._covers, range(len(self._items)))
        chosen = [request for index in covered for request in self._items[index].requests]
        if self._budget and not chosen:
            return [self._first_if_covered(self._budget)]
        return chosen

    def close(self) -> None:
        self._file.close()

    def _covers(self, index: int) -> bool:
        item, left = self._items[index], self._budget.left if self._budget else math.inf
        return item.reserved <= left and (index == 0 or item.to_finish <= left)

    def _cost_to_finish(self, requests: list[Queued], spent: float) -> float:
        costs = [request.likely_cost for request in requests]
        whole_item = _CALLS_FOR_AN_ITEM * max(costs)
        if self._finished_items:
            whole_item = self._their_cost / self._finished_items
        return max(sum(costs), whole_item - spent)

    def _first_if_covered(self, budget: Budget) -> Queued:
        """One request is sent wherever the budget would allow an ordinary call."""
        first = self._items[0].requests[0]
        if first.reservation.is_worst_case:
            needed = first.reservation.cost
        else:
            output = usual_output_tokens(budget.meter, first.provider.model) or 1
            tokens_in = likely_input_tokens(self.request_of(first))
            needed = highest_price([first.provider]).of(tokens_in, output)
        if needed > budget.left:
            raise budget.exhausted(first.reservation)
        return first

    def _cost(self, provider: Provider, request: Request) -> tuple[float, Reservation]:
        """The request's likely cost, and what it holds of the budget until it is collected."""
        if not self._budget:
            return 0, Reservation(0, 0)
        price, tokens_in = highest_price([provider]), likely_input_tokens(request)
        usual = usual_output_tokens(self._budget.meter, provider.model)
        tokens_out = usual or _OUTPUT_TOKENS
        likely, worst = price.of(tokens_in, tokens_out), worst_case(provider, request)
        if worst and usual and usual > worst.output_tokens:  # The server ignores the limit.
            worst = None
        most = (worst and worst.cost) or price.of(tokens_in, SAFETY_FACTOR * tokens_out)
        return min(likely, most), Reservation(most, most, is_worst_case=bool(worst))
