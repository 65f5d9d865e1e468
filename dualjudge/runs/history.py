"""A run's finished results. Each has a line in `history.jsonl`, and a copy of the run's files.

A command reads those lines, and the files of few earlier results: the last one, the baseline of a
gate, and each system's median one.
"""

import glob
import json
import math
import shutil
import subprocess
from collections import ChainMap, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from statistics import fmean
from typing import Any

from pydantic_core import to_json

from dualjudge.analysis import Counts
from dualjudge.analysis.changes import ItemOutcome, changes, matched
from dualjudge.analysis.gate import can_decide
from dualjudge.errors import InputError
from dualjudge.files import replace_file
from dualjudge.grading import Graded
from dualjudge.report.blocks import Report
from dualjudge.report.history import PastResult, SinceLast
from dualjudge.report.listing import Listing
from dualjudge.report.outcomes import outcome_of, outcomes_of
from dualjudge.runs.answering import FOLDER as ANSWERS
from dualjudge.runs.folder import HISTORY, RECORDS, RESULTS, RunFolder
from dualjudge.runs.plan import RunPlan
from dualjudge.runs.records import RecordLog
from dualjudge.runs.stored import StoredRun
from dualjudge.text import digest

FOLDER = "history"
_CORRECTED = "corrected.jsonl"
_OUTCOMES = "outcomes.json"


class History:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._log = RecordLog(folder.path / HISTORY, PastResult)
        self.results = list(self._log.values())
        """The oldest first."""

    def files_of(self, result: PastResult) -> RunFolder:
        return RunFolder(self._folder.path / FOLDER / result.id)

    def before(self, data_hash: str) -> Sequence[PastResult]:
        """The results from before the data became what it is, so that none meets itself."""
        end = len(self.results)
        while end and self.results[end - 1].data_hash == data_hash:
            end -= 1
        return self.results[:end]

    def baseline(self, data_hash: str, max_samples: int | None) -> PastResult | None:
        """What `compare.baseline=previous` names: the last complete result that didn't fail."""
        return next(iter(self._baselines(data_hash, max_samples)), None)

    def median(
        self, system: str | None, data_hash: str, max_samples: int | None
    ) -> PastResult | None:
        """By the system's mean, the middle one of the baselines.

        If its files are gone, the next best that has them stands in, so that the bar never drops.
        """
        name, baselines = system or "", self._baselines(data_hash, max_samples)
        found = sorted((r for r in baselines if name in r.means), key=lambda r: r.means[name])
        if not found:
            return None
        middle = found[(len(found) - 1) // 2]
        as_good = (r for r in found if r.means[name] >= middle.means[name])
        return next(filter(self.has_files, (middle, *as_good)), middle)

    def _baselines(self, data_hash: str, max_samples: int | None) -> Iterator[PastResult]:
        """The complete results that didn't fail, from the newest back to one that was accepted.

        A failure stands until a gate passes. A run with no gate, on any answers, doesn't undo it.
        """
        failed, is_failing = dict[str, bool](), False
        for result in self.results:
            if result.gate and result.gate.decided:
                is_failing = failed[result.data_hash] = result.gate.failed
            else:
                failed.setdefault(result.data_hash, is_failing)
        earlier = self.before(data_hash)
        accepted = [r for r in self.results[len(earlier) :] if r.is_accepted]
        good = [r for r in [*earlier, *accepted] if r.complete and not failed.get(r.data_hash)]
        for result in (r for r in reversed(good) if r.covers(max_samples)):
            yield result
            if result.is_accepted:
                return

    def has_files(self, result: PastResult) -> bool:
        return (self.files_of(result).path / RECORDS).exists()

    def outcomes(self, result: PastResult, listing: Listing | None) -> list[ItemOutcome]:
        """Those of an earlier result. `listing` is the present one, which can read its records."""
        files = self.files_of(result)
        if not self.has_files(result) and result.scored:
            raise InputError(
                f"{files.path} is gone, and is needed to compare with. Restore it, or delete its "
                f"line in {self._log.path}."
            )
        if (stored := files.read_json(_OUTCOMES, list[ItemOutcome])) is not None:
            return stored
        if not (listing and (example := next(iter(listing.records.values()), None))):
            return []
        log = files.records(type(example))
        found = (outcome_of(listing, None, log[id_]) for id_ in files.reported_ids(log))
        return [_with_start(outcome, None, result.number) for outcome in found]

    def next_id(self, data_hash: str) -> str:
        """An incomplete result gives its place to the next attempt on the same data."""
        if (last := self._last_on(data_hash)) and not last.complete:
            return last.id
        number = 1 + (self.results[-1].number if self.results else 0)
        while (self._folder.path / FOLDER / f"{number:04}").exists():  # Its line was deleted.
            number += 1
        return f"{number:04}"

    def repeated_by(self, result: PastResult) -> PastResult | None:
        """The last result, if this one has nothing to add to it."""
        last = self._last_on(result.data_hash)
        if not last or last.scored != result.scored or (result.complete and not last.complete):
            return None
        if result.gate and result.gate.outcome != (last.gate.outcome if last.gate else "passed"):
            return None
        values = {figure.label: figure.value for figure in last.key_figures}
        same = (_is_close(f.value, values.get(f.label, f.value)) for f in result.key_figures)
        return last if all(same) else None

    def compared(self, result: PastResult, report: Report) -> SinceLast:
        """The report's items beside those of the last result on other data that has its files."""
        listing, before = report.listing, self.before(result.data_hash)
        kept = filter(self.has_files, reversed(before))
        last = next((r for r in kept if r.covers(result.max_samples)), None)
        now = list(outcomes_of(listing)) if listing else []
        earlier = matched(now, self.outcomes(last, listing)) if last else {}
        first, *_ = *self.results[len(before) :], result
        now = [_with_start(outcome, earlier.get(outcome.id), first.number) for outcome in now]
        results = [*(other for other in self.results if other.id != result.id), result]
        return SinceLast(results, last, now, list(changes(now, earlier)))

    def graded(self, result: PastResult) -> Mapping[str, Graded]:
        """An earlier result's records, with the corrections that people had made."""
        files = self.files_of(result)
        logs: Any = RecordLog(files.path / _CORRECTED, Graded), files.records(Graded)
        return ChainMap(*logs)

    def keep(
        self, result: PastResult, outcomes: Sequence[ItemOutcome], corrected: Collection[Graded]
    ) -> None:
        """Copy the run's files as they are now. The line comes last, so it never lacks them."""
        source, kept = self._folder.path, self.files_of(result).path
        kept.mkdir(parents=True, exist_ok=True)
        for path in source.glob("[!.]*"):
            if path.is_file() and path.name not in (HISTORY, "usage.jsonl"):  # Those two grow.
                shutil.copyfile(path, kept / path.name)
            elif path.name == ANSWERS:
                shutil.copytree(path, kept / ANSWERS, dirs_exist_ok=True)
        if outcomes:
            replace_file(kept / _OUTCOMES, [to_json(outcomes)])  # Its ids must stay unmasked.
        (kept / _CORRECTED).unlink(missing_ok=True)
        if corrected:
            RecordLog.anew(kept / _CORRECTED, Graded, corrected)
        self._log.append(replace(result, means=_means(outcomes)))
        self._log.compact()

    def _last_on(self, data_hash: str) -> PastResult | None:
        return next((r for r in self.results[-1:] if r.data_hash == data_hash), None)


def _means(outcomes: Sequence[ItemOutcome]) -> dict[str, float]:
    values = defaultdict[str, list[float]](list)
    for outcome in outcomes:
        if outcome.value is not None:
            for name in {"", outcome.system or ""}:
                values[name].append(outcome.value)
    return {name: fmean(values[name]) for name in sorted(values)}


def _with_start(outcome: ItemOutcome, earlier: ItemOutcome | None, result: int) -> ItemOutcome:
    """A result in which the item has no verdict neither begins nor ends its failing."""
    since = earlier.failing_since if earlier else None
    if outcome.passed is not None:
        since = None if outcome.passed else since or result
    return replace(outcome, failing_since=since)


def open_history(plan: RunPlan) -> History:
    """Call it once the run's folder is held, and before anything is written there."""
    if not (plan.folder.path / HISTORY).exists():
        _take_over(plan)
    if not (plan.folder.path / HISTORY).exists():
        _begin_with_stored_result(plan)
    return History(plan.folder)


def runs_beside(folder: RunFolder) -> list[StoredRun]:
    """The project's other runs that have a history, the newest first."""
    others = (path.parent for path in folder.path.parent.glob(f"*/{HISTORY}"))
    ended = (StoredRun.at(p) for p in others if p != folder.path and (p / RESULTS).exists())
    return sorted(ended, key=lambda run: run.time, reverse=True)


def series_of(plan: RunPlan) -> str:
    return digest({**plan.identity, "systems": sorted(_systems(plan))})[:10]


def _systems(plan: RunPlan) -> Mapping[str, object]:
    systems = plan.identity.get("systems")
    return systems if isinstance(systems, Mapping) else {}


def _take_over(plan: RunPlan) -> None:
    """A system with a new version, prompt or source makes a new run. The history moves to it."""
    own, series, found = plan.folder.path, series_of(plan), []
    name = glob.escape(own.name.removesuffix(own.name.rpartition("-")[2]))
    for path in own.parent.glob(f"{name}*/{HISTORY}") if _systems(plan) else ():
        results = History(RunFolder(path.parent)).results
        found += [(last.time, path.parent) for last in results[-1:] if last.series == series]
    if not found:
        return
    _, other = max(found)
    try:
        with RunFolder(other).held():
            if (other / FOLDER).exists():
                # Results whose lines were deleted may be here. Their numbers may be taken.
                if (own / FOLDER).exists():
                    (own / FOLDER).rename(own / f"{FOLDER}-{datetime.now():%Y%m%d-%H%M%S}")
                (other / FOLDER).rename(own / FOLDER)
            (other / HISTORY).rename(own / HISTORY)
    except (InputError, FileNotFoundError):  # Another job of a parallel sweep has the history.
        if plan.config.get("compare", {}).get("baseline") == "previous":
            raise InputError(f"{other} has the history, and is in use. Try again.") from None


def _begin_with_stored_result(plan: RunPlan) -> None:
    """A finished result from before runs had a history becomes the first of it."""
    folder = plan.folder
    results = folder.read_json(RESULTS, dict[str, Any])
    if results is None or "history" in results:  # That one is unfinished, or was cleared.
        return
    run, max_samples = StoredRun.at(folder.path), None
    if not (run.complete or can_decide(Counts(run.total, run.scored, run.total - run.scored, 0))):
        return
    with suppress(InputError):  # This command writes a damaged config again.
        max_samples = run.config["data"].get("max_samples")
    history = History(folder)
    data_hash = data_hash_of(folder, results)
    history.keep(
        PastResult(
            id=history.next_id(data_hash),
            time=run.time,
            key_figures=run.key_figures,
            gate=run.gate,
            complete=run.complete,
            scored=run.scored if (folder.path / RECORDS).exists() else 0,
            max_samples=max_samples,
            data_hash=data_hash,
            series=series_of(plan),
        ),
        outcomes=(),
        corrected=(),
    )


@dataclass(frozen=True)
class _Judged:
    """The fields of any record that tell what was judged."""

    id: str
    text_hash: str = ""
    answers_hash: str = ""
    checks_hash: str = ""
    row_hash: str = ""
    columns: Any = field(default_factory=dict)


def data_hash_of(folder: RunFolder, results: Mapping[str, object] | None = None) -> str:
    """A hash of the texts and answers that the run reports on, in any order.

    A run that keeps no records, such as a ranking, is known by its `results`.
    """
    if not (folder.path / RECORDS).exists():
        found = {name: (results or {}).get(name) for name in ("counts", "systems")}
        return digest(json.loads(to_json(found)))[:16]
    log = folder.records(_Judged)
    return digest(sorted(digest(vars(log[id_])) for id_ in folder.reported_ids(log)))[:16]


def git_commit() -> str | None:
    """That of the working folder. None outside a repository, or where git is not installed."""
    try:
        found = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return found.stdout.decode().strip()


def _is_close(one: float | None, other: float | None) -> bool:
    return one is other if one is None or other is None else math.isclose(one, other, abs_tol=1e-9)
