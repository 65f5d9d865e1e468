"""One id for each row."""

from collections import Counter
from dataclasses import replace

from dualjudge.data.pairs import Pair
from dualjudge.errors import InputError


class UniqueIds:
    """An id that the user gave twice is a mistake. Rows with no id may repeat, and each counts."""

    def __init__(self) -> None:
        self._places: dict[str, str] = {}
        self._copies = Counter[str]()

    def claim(self, pair: Pair, place: str) -> Pair:
        if pair.id in self._places:
            if pair.id != pair.text_hash:
                raise InputError(
                    f"the id {pair.id!r} is already that of {self._places[pair.id]}. "
                    "Make the ids unique, or set data.columns.id to another column or to none."
                )
            self._copies[pair.id] += 1
            return self.claim(replace(pair, id=f"{pair.id}-{self._copies[pair.id] + 1}"), place)
        self._places[pair.id] = place
        return pair
