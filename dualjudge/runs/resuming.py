"""Going on from the records that a run has already."""

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import Field, replace
from typing import Any, ClassVar, Protocol, TypeVar

from dualjudge.data import Item


class AnyRecord(Protocol):
    """What any kind of record has. Each also has its item's `label` and `category`."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def id(self) -> str: ...

    @property
    def status(self) -> str: ...

    @property
    def text_hash(self) -> str: ...


R = TypeVar("R", bound=AnyRecord)


def follow_data(
    records: MutableMapping[str, R],
    items: Sequence[Item],
    hangs_on_category: Callable[[R], str | None] = lambda record: None,
) -> None:
    """Forget the records of items that changed, and take labels from the data as it is now.

    `hangs_on_category` gives a record's category, where it would not hold for another.
    """
    for item in items:
        record = records.get(item.id)
        if record is None:
            continue
        moved = hangs_on_category(record) not in (None, item.category)
        if moved or record.text_hash != item.text_hash:
            del records[item.id]
        else:
            records[item.id] = replace(record, label=item.label, category=item.category)


def unscored(items: Sequence[Item], records: Mapping[str, AnyRecord]) -> list[Item]:
    """Those that failed come last, so that they can't hold up those that were never tried."""
    untried = [item for item in items if item.id not in records]
    return untried + [i for i in items if i.id in records and records[i.id].status != "ok"]
