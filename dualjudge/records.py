"""What the records of every task have in common."""

from dataclasses import Field, dataclass
from typing import Any, ClassVar, Literal, Protocol, TypeVar

from dualjudge.data import AnyItem


class AnyRecord(Protocol):
    """A dataclass with the fields that the runner needs to resume a run."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def id(self) -> str: ...

    @property
    def label(self) -> object: ...

    @property
    def category(self) -> str: ...

    @property
    def status(self) -> str: ...

    @property
    def text_hash(self) -> str: ...

    @property
    def question_hash(self) -> str | None: ...


R = TypeVar("R", bound=AnyRecord)
Subclass = TypeVar("Subclass", bound="ItemRecord")


@dataclass(frozen=True)
class ItemRecord:
    """The base of a new task's record. Give each field that you add a default."""

    id: str
    category: str
    label: str | int | None
    text_hash: str
    question_hash: str | None
    status: Literal["ok", "failed"] = "ok"
    error: str | None = None

    @classmethod
    def of(cls: type[Subclass], item: AnyItem, **fields: Any) -> Subclass:
        return cls(item.id, item.category, item.label, item.text_hash, item.question_hash, **fields)
