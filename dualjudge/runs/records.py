"""`records.jsonl`, which gets a line as soon as an item is done, and matching it with the data."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import Field, dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from dualjudge.analysis import Counts
from dualjudge.data import ItemT, select
from dualjudge.errors import InputError
from dualjudge.files import replace_file
from dualjudge.masking import masked_bytes, masked_values
from dualjudge.runs.upgrade import fields_from_item, upgraded_record
from dualjudge.scores import R


class _HasId(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def id(self) -> str: ...


Line = TypeVar("Line", bound=_HasId)


@dataclass(frozen=True)
class _Head:
    id: str
    status: str = "ok"


_HEAD = TypeAdapter(_Head)
_adapter_of: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)  # Building one is slow.

_MATCHED_WITH_DATA = ("id", "category", "system", "system_a", "system_b")


def _line(kind: type[Line], record: Line) -> bytes:
    """The record with its secrets masked, but not in the names by which a resumed run finds it."""
    line = _adapter_of(kind).dump_json(record)
    if masked_bytes(line) == line:
        return line
    fields = json.loads(line)
    return to_json(
        {k: v if k in _MATCHED_WITH_DATA else masked_values(v) for k, v in fields.items()}
    )


class RecordLog(Mapping[str, Line]):
    """The last line written for each id. Memory holds only where each line starts.

    If anything else changes the file, as an editor does, those positions are found again.
    """

    def __init__(self, path: Path, kind: type[Line]) -> None:
        self.path, self.kind = path, kind
        self.failed = set[str]()
        """The ids whose status is not `ok`."""
        self._adapter: TypeAdapter[Line] = _adapter_of(kind)
        self._starts: dict[str, int] = {}
        self._amendments: dict[str, Mapping[str, object]] = {}
        self._lines = 0
        self._unfinished_line = False
        self._forgotten = set[str]()
        self._version: tuple[int, ...] | None = None
        self.follow_edits()

    @classmethod
    def anew(cls, path: Path, kind: type[Line], records: Iterable[Line]) -> "RecordLog[Line]":
        """A log of just these records, in place of any that was there."""
        replace_file(path, (_line(kind, record) + b"\n" for record in records))
        return cls(path, kind)

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[str]:
        return iter(self._starts)

    def __contains__(self, id_: object) -> bool:
        return id_ in self._starts

    def __getitem__(self, id_: str) -> Line:
        try:
            record = self._adapter.validate_json(upgraded_record(self._stored(id_)))
        except ValidationError:
            raise self._damaged(f"the line of {id_!r}") from None
        return replace(record, **self._amendments[id_]) if id_ in self._amendments else record

    def append(self, record: Line) -> None:
        self.follow_edits()
        if self._unfinished_line:
            self.compact()
        self._unfinished_line = True  # The disk may fill before the line is whole.
        with self.path.open("ab") as file:
            start = file.tell()
            file.write(_line(self.kind, record) + b"\n")
        self._unfinished_line, self._version = False, self._version_on_disk()
        self._forgotten.discard(record.id)
        self._amendments.pop(record.id, None)
        self._note(record.id, getattr(record, "status", "ok"), start)

    def amend(self, id_: str, **fields: object) -> None:
        """Change a record's fields. Like `forget`, it reaches the file at the next `compact`."""
        self._amendments[id_] = fields

    def forget(self, id_: str) -> None:
        del self._starts[id_]
        self._forgotten.add(id_)
        self._amendments.pop(id_, None)
        self.failed.discard(id_)

    def compact(self, first: Sequence[str] = ()) -> None:
        """Leave one line for each id, with those of `first` before the others."""
        self.follow_edits()
        starts = dict.fromkeys(chain(filter(self.__contains__, first), self._starts), 0)
        clean = self._lines == len(self) and not (self._amendments or self._unfinished_line)
        if clean and self.path.exists() and list(starts) == list(self._starts):
            return

        def lines() -> Iterator[bytes]:
            start = 0
            for id_ in starts:
                amended = id_ in self._amendments
                line = _line(self.kind, self[id_]) if amended else self._stored(id_).rstrip()
                starts[id_], start = start, start + len(line) + 1
                yield line + b"\n"

        replace_file(self.path, lines())
        self._starts, self._amendments = starts, {}
        self._lines, self._unfinished_line = len(starts), False
        self._forgotten, self._version = set(), self._version_on_disk()

    def follow_edits(self) -> None:
        """Index the file again if something else has changed it."""
        if (version := self._version_on_disk()) == self._version:
            return
        self._starts, self._lines, self._unfinished_line = {}, 0, False
        self.failed.clear()
        if version:
            self._index()
        self._version = version
        for id_ in self._forgotten & self._starts.keys():
            self.forget(id_)
        self._amendments = {k: v for k, v in self._amendments.items() if k in self._starts}

    def _stored(self, id_: str) -> bytes:
        self.follow_edits()
        start = self._starts[id_]
        with self.path.open("rb") as file:
            file.seek(start)
            return file.readline()

    def _note(self, id_: str, status: str, start: int) -> None:
        self._starts[id_] = start
        (self.failed.discard if status == "ok" else self.failed.add)(id_)
        self._lines += 1

    def _version_on_disk(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _index(self) -> None:
        start = 0
        with self.path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                self._unfinished_line = not line.endswith(b"\n")
                try:
                    head = _HEAD.validate_json(line)
                    self._note(head.id, head.status, start)
                except ValidationError:
                    if b"\r" in line.strip():
                        raise InputError(
                            f"{self.path} has CR line ends. Save it with LF."
                        ) from None
                    # A kill can cut the last line short. Any other bad line was edited by hand.
                    if line.strip() and not self._unfinished_line:
                        raise self._damaged(f"line {number}") from None
                start += len(line)

    def _damaged(self, place: str) -> InputError:
        return InputError(
            f"{self.path}, {place}: this is not a record. "
            "Fix the line, or delete it to have it made again."
        )


class Records(Mapping[str, R]):
    """Some items' records, by id and in the items' order. Each is read from disk when used."""

    def __init__(self, items: Sequence[ItemT], log: RecordLog[R]) -> None:
        log.follow_edits()
        self._log = log
        self._ids = dict.fromkeys(item.id for item in items if item.id in log)
        self.failed = log.failed & self._ids.keys()
        """The ids whose status is not `ok`."""
        scored, left = len(self) - len(self.failed), len(items) - len(self)
        self.counts = Counts(len(items), scored, len(self.failed), left)

    @property
    def ids(self) -> list[str]:
        return list(self._ids)

    def scored(self) -> Iterator[R]:
        """Those that did not fail."""
        return (self[id_] for id_ in self if id_ not in self.failed)

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __contains__(self, id_: object) -> bool:
        return id_ in self._ids

    def __getitem__(self, id_: str) -> R:
        if id_ not in self._ids:
            raise KeyError(id_)
        return self._log[id_]


def sync_with_data(
    log: RecordLog[R], items: Iterable[ItemT], is_outdated: Callable[[R, ItemT], bool]
) -> None:
    """Forget the records of items that changed, and take labels from the data as it is now."""
    for item in items if log else ():
        if not (record := log.get(item.id)):
            continue
        if is_outdated(record, item):
            log.forget(item.id)
            continue
        now = record.about(item) | fields_from_item(record, item)
        if any(getattr(record, name) != value for name, value in now.items()):
            log.amend(item.id, **now)


def unscored(items: Sequence[ItemT], log: RecordLog[R]) -> Sequence[ItemT]:
    """Items that failed come last, so that they can't hold up those that were never tried."""
    untried, failed = list[int](), list[int]()
    for index, item in enumerate(items):
        if item.id not in log or item.id in log.failed:
            (failed if item.id in log else untried).append(index)
    return select(items, untried + failed)
