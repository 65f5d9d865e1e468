"""The folder that holds one run."""

import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json, to_jsonable_python

from dualjudge.errors import InputError
from dualjudge.files import replace_file
from dualjudge.llm import Meter, Usage
from dualjudge.masking import masked_bytes
from dualjudge.runs.records import Line, RecordLog
from dualjudge.text import digest

FORMAT = 1

RECORDS = "records.jsonl"
EARLIER_RECORDS = ".earlier_records.jsonl"
"""The records as they were before the systems were asked again."""
RESULTS = "results.json"
HISTORY = "history.jsonl"
CONFIG = "config.yaml"
PAGE = "report.html"
COMMAND = ".command.json"
CODE = ".code.json"
"""The hash of the user's own task and options that made the records."""
REPORTED_IDS = "reported_ids.json"
"""The items that `results.json` covers. The records may also hold an earlier, larger sample."""

T = TypeVar("T")


def _usage_fields(usage: Usage) -> dict[str, object]:
    """The `usage` of `results.json`. With one model, `by_judge` would only repeat the rest."""
    return dict(
        to_jsonable_python(usage, exclude=None if len(usage.by_judge) > 1 else {"by_judge"})
    )


@dataclass(frozen=True)
class _EarlierResults:
    format: int


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def of(cls, project: Path, name: str, settings: Mapping[str, object]) -> "RunFolder":
        """The folder of the run with this name. The hash of `settings` is its fingerprint."""
        readable = re.sub(r"[^\w.-]+", "-", name).strip("-.").encode()[:160].decode(errors="ignore")
        return cls(project / f"{readable}-{digest(settings)[:10]}")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Create the folder, and keep other processes out of it."""
        lock = FileLock(self.path / ".lock")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another process is already running in {self.path}.") from None
        except OSError as error:
            raise InputError(f"output_dir: can't write to {self.path}: {error.strerror}.") from None
        try:
            self.check_format()
            yield
        finally:
            lock.release()
            if {path.name for path in self.path.glob("[!.]*")} <= {CONFIG}:
                shutil.rmtree(self.path, ignore_errors=True)  # The run never began.

    def records(self, kind: type[Line]) -> RecordLog[Line]:
        return RecordLog(self.path / RECORDS, kind)

    def earlier_records(self, kind: type[Line]) -> RecordLog[Line]:
        return RecordLog(self.path / EARLIER_RECORDS, kind)

    def write(self, name: str, content: str | Iterable[bytes]) -> None:
        """It masks secrets, so `content` must be text or whole lines."""
        lines = [content.encode()] if isinstance(content, str) else content
        replace_file(self.path / name, map(masked_bytes, lines))

    def write_json(self, name: str, value: object) -> None:
        self.write(name, [to_json(value, indent=2), b"\n"])

    def write_reported_ids(self, ids: list[str]) -> None:
        """They are not masked, since they must match those of the records."""
        replace_file(self.path / REPORTED_IDS, [to_json(ids, indent=2), b"\n"])

    def reported_ids(self, log: RecordLog[Line]) -> list[str]:
        """Those of the log's ids that `results.json` covers."""
        reported = self.read_json(REPORTED_IDS, list[str])
        return list(log) if reported is None else [id_ for id_ in reported if id_ in log]

    def read_json(self, name: str, kind: type[T]) -> T | None:
        """One of the run's own files, or None if it has not been written."""
        path = self.path / name
        try:
            return TypeAdapter(kind).validate_json(path.read_bytes()) if path.exists() else None
        except ValidationError:
            raise InputError(f"{path} is damaged. Delete it, and it is made again.") from None

    def write_results(self, figures: Mapping[str, object], meter: Meter) -> None:
        usage = {"usage": _usage_fields(meter.usage), "usage_total": meter.total}
        self.write_json(RESULTS, {"format": FORMAT, **figures, **usage})

    def check_format(self) -> None:
        earlier = self.read_json(RESULTS, _EarlierResults)
        if earlier and earlier.format > FORMAT:
            raise InputError(f"{self.path} was written by a newer DualJudge. Upgrade to resume it.")
