"""A run keeps every label that it was given, so that it can tell when a later command lacks some.

`labels/<hash>/<name>.csv` is a copy of a labels file, and `labels/kept.json` has the latest of each
person's labels. Only the files of `labels=` are counted.
"""

import logging
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, Generic, TypeVar

from dualjudge.analysis.labels import Labels
from dualjudge.analysis.shown import Shown
from dualjudge.data.id_files import LabelRow, LabelsFile, read_labels_files
from dualjudge.errors import InputError
from dualjudge.report import Notice, Report
from dualjudge.report.render.tables import table_csv
from dualjudge.runs.folder import CONFIG, RunFolder
from dualjudge.runs.label_bindings import LabelBindings
from dualjudge.runs.upgrade import earlier_labels_files
from dualjudge.text import counted, digest

_KEPT = "labels/kept.json"
_DOWNLOAD = re.compile(r"labels(-\d+)?\.csv")

T = TypeVar("T")
_Row = LabelRow[Any]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Kept:
    file: str
    row: LabelRow[float | str | None]
    missing: bool = False


@dataclass(frozen=True)
class _Person:
    path: str
    """A file that holds all of `rows`."""
    rows: Sequence[_Row]


@dataclass(frozen=True)
class RunLabels(Generic[T]):
    files: Sequence[LabelsFile[T]]
    """Those of `labels=`, without the labels whose items have changed."""
    people: Sequence[_Person]
    """The same files whole, with the labels that they lack put back."""
    shown: Mapping[str, Shown]
    missing: str = ""
    """A warning, if the run once had labels that it now lacks."""

    def added_to(self, report: Report, labels: Labels[T] | None) -> Report:
        """The report with the warning, and with the labels that its page starts from.

        The page's queue passes over the data's own random labels among `labels`.
        """
        notices = [*([Notice(self.missing)] if self.missing else []), *report.notices]
        if not (listing := report.listing):
            return replace(report, notices=notices)
        if failed := {id_ for file in self.files for id_ in file.random if id_ in listing.failed}:
            text = f"The judge failed on {counted(len(failed), listing.unit)} with a random label."
            notices.append(Notice(f"{text} Such a label counts once its {listing.unit} is scored."))
        everyone = *self.people, _Person("", ())
        people = list(map(self._for_page, everyone, _download_names(everyone)))
        in_data = [id_ for id_ in labels.random if id_ not in labels.from_files] if labels else []
        settings = {**listing.page_settings, "people": people, "labelledInData": in_data}
        return replace(report, notices=notices, listing=replace(listing, page_settings=settings))

    def _for_page(self, person: _Person, download: str) -> dict[str, object]:
        """The download takes the place of this person's file."""
        others = [each.path for each in self.people if each is not person]
        rows = [_cells(row) | {"outdated": not _holds(row, self.shown)} for row in person.rows]
        setting = _setting([*others, download])
        return {"file": person.path, "download": download, "setting": setting, "rows": rows}


@dataclass(frozen=True)
class KeptLabels:
    folder: RunFolder | None
    """With none, nothing is kept."""

    def has_new(self, files: Sequence[LabelsFile[Any]]) -> bool:
        """Whether the files have a label or a note that the run's last command lacked."""
        last = {replace(each.row, text_hash="") for each in self._read() if not each.missing}
        return any(replace(row, text_hash="") not in last for f in files for row in f.all_rows)

    def inherit(
        self,
        files: Sequence[LabelsFile[T]],
        read_label: Callable[[object], T | None],
        related: Iterable[RunFolder] = (),
    ) -> list[LabelsFile[T]]:
        """Give a run that keeps no labels those of the `related` runs that it continues.

        An earlier version of DualJudge kept only the files' names. Those that `files` lack are
        read, kept and returned.
        """
        if not self.folder or (self.folder.path / _KEPT).exists():
            return []
        given, earlier = {Path(file.name).resolve() for file in files}, list[LabelsFile[T]]()
        for path in earlier_labels_files(self.folder.path / CONFIG):
            try:
                if path.resolve() not in given:
                    earlier += read_labels_files([path], read_label)
            except InputError as error:
                _log.warning(f"This run once counted {path}, and has no copy of it. {error}")
        kept = [_Kept(file.name, row) for file in earlier for row in file.all_rows]
        self._write(kept or next(filter(None, (KeptLabels(f)._read() for f in related)), []))
        return earlier

    def take(
        self,
        files: Sequence[LabelsFile[T]],
        shown_of: Callable[[Collection[str]], Mapping[str, Shown]],
    ) -> RunLabels[T]:
        """Keep the files. `shown_of` says what the judge was shown of the items with some ids."""
        earlier, bindings = self._read(), LabelBindings(self.folder)
        shown = shown_of({*(id_ for f in files for id_ in f.ids), *(k.row.id for k in earlier)})
        current, bound = bindings.current(files, shown), bindings.with_hashes()
        given = {file.name: list(map(bound, file.all_rows)) for file in files}
        for name, rows in given.items():
            self._copy(name, rows)
        now = [_Kept(name, row) for name, rows in given.items() for row in rows]
        gone = [_Kept(k.file, bound(k.row), missing=True) for k in _not_replaced(earlier, now)]
        self._write([*now, *gone])

        missing = [k for k in gone if k.row.value is not None and _holds(k.row, shown)]
        people = [
            _Person(name if rows == given.get(name) else self._copy(name, rows), rows)
            for name, rows in _put_back(missing, given).items()
        ]
        return RunLabels(current, people, shown, _warning(missing, people))

    def _copy(self, name: str, rows: Sequence[_Row]) -> str:
        """Write the rows as a labels file, and return its path."""
        if not self.folder:
            return name
        cells = list(map(_cells, rows))
        path = self.folder.path / "labels" / digest(cells)[:8] / f"{Path(name).stem}.csv"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            RunFolder(path.parent).write(path.name, table_csv(cells))
        return str(path)

    def _read(self) -> list[_Kept]:
        return (self.folder and self.folder.read_json(_KEPT, list[_Kept])) or []

    def _write(self, kept: Sequence[_Kept]) -> None:
        if self.folder and kept:
            (self.folder.path / _KEPT).parent.mkdir(exist_ok=True)
            self.folder.write_json(_KEPT, kept)


def _download_names(people: Sequence[_Person]) -> Iterator[str]:
    """A name for each person's download that is neither another's file nor another's download."""
    paths = [Path(person.path).resolve() for person in people]
    names = ("labels.csv" if n == 1 else f"labels-{n}.csv" for n in count(1))
    free = (name for name in names if Path(name).resolve() not in paths)
    for path in paths:
        is_download = _DOWNLOAD.fullmatch(path.name) and Path(path.name).resolve() == path
        yield path.name if is_download else next(free)


def _not_replaced(earlier: Iterable[_Kept], now: Iterable[_Kept]) -> list[_Kept]:
    """Each label of `now` replaces one earlier label of its item, since files may be renamed.

    That is the one from a file of the same name, or else one with the same value, or else any.
    """
    left = defaultdict[object, list[_Kept]](list)
    for old in {(each.file, each.row.key): each for each in earlier}.values():
        left[old.row.key].append(old)
    tests: tuple[Callable[[_Kept, _Kept], bool], ...] = (
        lambda old, new: old.file == new.file,
        lambda old, new: old.row.value == new.row.value,
        lambda old, new: True,
    )
    for matches in tests:
        unmatched = []
        for new in now:
            if found := next((old for old in left[new.row.key] if matches(old, new)), None):
                left[new.row.key].remove(found)
            else:
                unmatched.append(new)
        now = unmatched
    return [old for same_item in left.values() for old in same_item]


def _put_back(missing: Iterable[_Kept], given: Mapping[str, list[_Row]]) -> dict[str, list[_Row]]:
    """Each person's rows. Those of a file that is not given join the only one that is, if they fit.

    Labels on the same items are another person's, and stay a file of their own.
    """
    people, lacking = dict(given), defaultdict[str, list[_Row]](list)
    for each in missing:
        lacking[each.file].append(each.row)
    for name, rows in lacking.items():
        only = next(iter(given)) if len(given) == 1 and name not in given else name
        fits = {row.key for row in people.get(only, ())}.isdisjoint(row.key for row in rows)
        owner = only if fits else name
        people[owner] = [*people.get(owner, ()), *rows]
    return people


def _warning(missing: Sequence[_Kept], people: Sequence[_Person]) -> str:
    if not missing:
        return ""
    labels = counted(len({(k.file, k.row.id, k.row.how) for k in missing}), "label")
    names = ", ".join(dict.fromkeys(each.file for each in missing))
    return (
        f"Missing, and not counted: {labels} that this run had from {names}. The run has a copy. "
        f"To count every label again, use\n{_setting([person.path for person in people])}"
    )


def _holds(row: _Row, shown: Mapping[str, Shown]) -> bool:
    now = shown.get(row.id)
    return not (now and row.text_hash) or Shown.parse(row.text_hash).agrees_with(now)


def _cells(row: _Row) -> dict[str, object]:
    label = "" if row.value is None else str(row.value).removesuffix(".0")
    cells = {"id": row.id, "label": label, "how": row.how, "note": row.note}
    return {**cells, "text_hash": row.text_hash, "criterion": row.criterion}


def _setting(paths: Sequence[str]) -> str:
    """`labels=` for these files, quoted for Hydra and for a shell."""
    quoted = [p if shlex.quote(p) == p and not {*p} & {*",="} else _in_quotes(p) for p in paths]
    return shlex.quote(f"labels={quoted[0]}" if len(paths) == 1 else f"labels=[{','.join(quoted)}]")


def _in_quotes(path: str) -> str:
    return '"' + path.replace('"', '\\"') + '"'
