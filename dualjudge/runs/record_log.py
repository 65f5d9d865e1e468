"""`records.jsonl`: a line for each item, written as soon as the item is done."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from pydantic import TypeAdapter, ValidationError

from dualjudge.errors import InputError
from dualjudge.runs.files import replace_file


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


R = TypeVar("R", bound=_HasId)


class RecordLog(Generic[R]):
    """`records` holds the last line written for each id."""

    def __init__(self, path: Path, kind: type[R]) -> None:
        self.path = path
        self._adapter = TypeAdapter(kind)
        self._unfinished_line = False
        self.records = {record.id: record for record in self._read()} if path.exists() else {}

    @classmethod
    def anew(cls, path: Path, kind: type[R], records: Iterable[R]) -> "RecordLog[R]":
        """A log of just these records, in place of any that was there."""
        path.unlink(missing_ok=True)
        log = cls(path, kind)
        log.records = {record.id: record for record in records}
        log.compact()
        return log

    def append(self, record: R) -> None:
        if self._unfinished_line:
            self.compact()
        self._unfinished_line = True  # Until it is whole: the disk may fill halfway through.
        with self.path.open("ab") as file:
            file.write(self._line(record))
        self._unfinished_line = False
        self.records[record.id] = record

    def compact(self) -> None:
        """Leave one line for each id."""
        replace_file(self.path, map(self._line, self.records.values()))
        self._unfinished_line = False

    def _line(self, record: R) -> bytes:
        return self._adapter.dump_json(record) + b"\n"

    def _read(self) -> Iterator[R]:
        with self.path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                self._unfinished_line = not line.endswith(b"\n")
                try:
                    yield self._adapter.validate_json(line)
                except ValidationError:
                    # A kill can cut the last line short. Anything else is somebody's edit.
                    if line.strip() and not self._unfinished_line:
                        raise InputError(
                            f"{self.path}, line {number}: this is not a record. "
                            "Mend the line, or delete it to have it made again."
                        ) from None
