"""Ties each label to what the judge was shown when the run first met that label.

An id outlives its texts, as when a system gives a new answer to the same question. A label that
followed its id would then speak for an answer that nobody saw.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from dualjudge.analysis.shown import Shown
from dualjudge.data import Item
from dualjudge.data.id_files import LabelRow, LabelsFile
from dualjudge.runs.folder import CONFIG, RunFolder
from dualjudge.runs.upgrade import earlier_labels_files
from dualjudge.scores import ItemRecord
from dualjudge.text import digest

BINDINGS = "label_bindings.json"

T = TypeVar("T")


def shown_of(
    items: Iterable[Item], records: Mapping[str, ItemRecord], ids: Collection[str]
) -> dict[str, Shown]:
    """By id, for those of the `ids` that have a record."""
    labelled = (item for item in items if item.id in ids and item.id in records) if ids else ()
    return {item.id: Shown.of(records[item.id], item) for item in labelled}


@dataclass(frozen=True)
class LabelBindings:
    folder: RunFolder | None
    """With none, nothing is remembered, and only a label's own `text_hash` is checked."""

    def current(
        self, files: Sequence[LabelsFile[T]], shown: Mapping[str, Shown]
    ) -> list[LabelsFile[T]]:
        """The files without the labels whose items have changed. It binds those that are new."""
        if not files:
            return []
        stored = self._read()
        bound = dict(stored)

        def holds(row: LabelRow[T]) -> bool:
            if not (now := shown.get(row.id)):
                return True
            seen = Shown.parse(bound.get(_key(row)) or row.text_hash or str(now))
            if not seen.agrees_with(now):
                return False
            if (whole := str(Shown(now.texts, {**seen.inputs, **now.inputs}))) != row.text_hash:
                bound[_key(row)] = whole
            return True

        current = [file.keeping(holds) for file in files]
        if self.folder and bound != stored:
            self.folder.write_json(BINDINGS, bound)
        return current

    def with_hashes(self) -> Callable[[LabelRow[T]], LabelRow[T]]:
        """A function that writes a label's binding into its `text_hash`, for use in any run."""
        bound = self._read()
        return lambda row: replace(row, text_hash=bound.get(_key(row), row.text_hash))

    def restore(
        self,
        files: Sequence[LabelsFile[Any]],
        record_type: type[ItemRecord],
        related: Sequence[RunFolder],
    ) -> None:
        """Call it before the run drops its outdated records. `related` include its shards.

        It binds the labels that were made on those records: the ones with their `text_hash`, and
        all that an earlier version of DualJudge counted, which kept no bindings.
        """
        if not (files and self.folder):
            return
        path = self.folder.path
        is_older = not (path / BINDINGS).exists() and earlier_labels_files(path / CONFIG)
        shared = {k: v for folder in related for k, v in LabelBindings(folder)._read().items()}
        self.folder.write_json(BINDINGS, shared | self._read())
        log = self.folder.records(record_type)
        made_on_log = [
            replace(file, rows=[row for row in file.rows if is_older or row.text_hash])
            for file in files
        ]
        shown = {id_: Shown.of(log[id_]) for f in made_on_log for id_ in f.ids if id_ in log}
        self.current(made_on_log, {id_: each for id_, each in shown.items() if each.texts})

    def _read(self) -> dict[str, str]:
        return (self.folder and self.folder.read_json(BINDINGS, dict[str, str])) or {}


def _key(row: LabelRow[Any]) -> str:
    """It leaves out the file's name and the note, so that changing those revives no label."""
    return digest(row.id, row.how, row.criterion, row.value, row.text_hash)[:16]
