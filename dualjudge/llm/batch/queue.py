"""The requests that wait to be sent, and the choice of those that a budget covers."""

import tempfile
from dataclasses import dataclass, field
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
_SAFETY_FACTOR = 4  # With no output limit, replies this many times the usual length are covered.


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


class Queue:
    """The requests wait in a temporary file, so that a large run needs little memory."""

    def __init__(self, folder: Path, budget: Budget | None) -> None:
        self._budget = budget
        self._keys = set[str]()
        self._items: list[tuple[float, list[Queued]]] = []  # What each has spent, and asks for.
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, attempt: Attempt) -> None:
        new = []
        for key, (provider, request) in attempt.unanswered.items():
            if key not in self._keys:
                self._keys.add(key)
                new.append(
                    Queued(key, provider, self._file.seek(0, 2), *self._cost(provider, request))
                )
                self._file.write(encode_request(request))
        if new:
            self._items.append((attempt.spent, new))

    def request_of(self, queued: Queued) -> Request:
        self._file.seek(queued.position)
        return decode_request(self._file.readline())

    def affordable(self, item_cost: float | None) -> list[Queued]:
        """The requests of as many items as the budget is likely to finish, in the items' order.

        `item_cost` is the mean cost of a finished item. Raises OverBudget if none is covered.
        """
        if not self._budget:
            return [request for _, requests in self._items for request in requests]
        left, chosen = self._budget.left, list[Queued]()
        reserved = to_finish = 0.0
        for spent, requests in self._items:
            costs = [request.likely_cost for request in requests]
            to_finish += max(sum(costs), (item_cost or _CALLS_FOR_AN_ITEM * max(costs)) - spent)
            reserved += sum(request.reservation.cost for request in requests)
            if reserved > left or (chosen and to_finish > left):
                break
            chosen += requests
        return chosen or [self._first_if_covered(self._budget)]

    def clear(self) -> None:
        self._keys, self._items = set(), []
        self._file.truncate(0)

    def close(self) -> None:
        self._file.close()

    def _first_if_covered(self, budget: Budget) -> Queued:
        """One request is sent wherever the budget would allow an ordinary call."""
        first = self._items[0][1][0]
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
        tokens_out = usual_output_tokens(self._budget.meter, provider.model) or _OUTPUT_TOKENS
        likely, worst = price.of(tokens_in, tokens_out), worst_case(provider, request)
        most = (worst and worst.cost) or price.of(tokens_in, _SAFETY_FACTOR * tokens_out)
        return min(likely, most), Reservation(most, most, is_worst_case=bool(worst))
