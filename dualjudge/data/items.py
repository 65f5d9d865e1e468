"""What pairs and single responses have in common: an id, a category and a hash of their text."""

from collections import Counter
from dataclasses import replace
from typing import TypeVar

from dualjudge.data.pairs import Pair
from dualjudge.data.responses import Response
from dualjudge.errors import InputError

Item = TypeVar("Item", Pair, Response)


class UniqueIds:
    """An id that the user gave twice is a mistake. Rows with no id may repeat, and each counts."""

    def __init__(self) -> None:
        self._places: dict[str, str] = {}
        self._copies = Counter[str]()

    def claim(self, item: Item, place: str) -> Item:
        if item.id in self._places:
            if item.id != item.text_hash:
                raise InputError(
                    f"the id {item.id!r} is already that of {self._places[item.id]}. "
                    "Make the ids unique, or set data.columns.id to another column or to none."
                )
            self._copies[item.id] += 1
            return self.claim(replace(item, id=f"{item.id}-{self._copies[item.id] + 1}"), place)
        self._places[item.id] = place
        return item
