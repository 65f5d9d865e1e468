"""Systems whose answers exist already."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dualjudge.data import Row


@dataclass(frozen=True)
class RecordedFile:
    """A file with one answer in each row."""

    path: Path
    column: str | None = None
    """The column of the answers, if its name isn't a usual one."""

    def identity(self) -> Mapping[str, object]:
        """As with `data.path`, the rows are left out, so that an edited file resumes its run."""
        return {"file": str(self.path.resolve()), "column": self.column}


@dataclass(frozen=True)
class RecordedRows:
    """The rows that such a file would have, passed from Python."""

    rows: Sequence[Row]

    def identity(self) -> Mapping[str, object]:
        return {}


@dataclass(frozen=True)
class Column:
    """A column of the file that holds the questions."""

    name: str

    def identity(self) -> Mapping[str, object]:
        return {"column": self.name}
