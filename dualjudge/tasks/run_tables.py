"""Reads finished runs, with their labels, into the tables of `task=collect` and of a sweep."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, islice, product
from pathlib import Path

from dualjudge.analysis.labels import winner_labels
from dualjudge.analysis.run_comparison import RunResult, fused_again, ranked, run_result_of
from dualjudge.analysis.shown import Shown
from dualjudge.data import LazyList, Winner
from dualjudge.data.id_files import LabelsFile, label_warnings, read_labels_files, winner_label
from dualjudge.errors import InputError
from dualjudge.judging import Dual, Record, main_arm
from dualjudge.report import KeyFigure
from dualjudge.report.collect import RunComparison, RunFigures, TaskRuns
from dualjudge.report.sections import MAX_ROWS
from dualjudge.report.wording import MISSING
from dualjudge.runs import RunFolder
from dualjudge.runs.folder import PAGE
from dualjudge.runs.label_bindings import LabelBindings
from dualjudge.runs.stored import StoredRun
from dualjudge.tasks.settings import CollectSettings
from dualjudge.text import counted, flattened

Tables = Sequence[RunComparison | TaskRuns]

_SHOWN_BY_SYSTEM = ("compare.systems", "compare.baseline", "baseline")


@dataclass(frozen=True)
class ProjectLabels:
    """The files of `labels=`, which count in every run that has their pairs."""

    files: Sequence[LabelsFile[Winner]] = ()
    seed: int = 0
    warnings: Sequence[str] = ()
    by_run: Mapping[Path, Sequence[LabelsFile[Winner]]] = field(default_factory=dict)
    """The labels that hold for each run's texts."""

    @classmethod
    def read(cls, paths: Sequence[Path], runs: Sequence[Path], seed: int) -> "ProjectLabels":
        if not (files := read_labels_files(paths, winner_label)):
            return cls()
        shown = dict(_shown_in(runs, {id_ for file in files for id_ in file.ids}))
        versions = defaultdict[str, list[Shown]](list)
        for id_, each in (found for in_run in shown.values() for found in in_run.items()):
            versions[id_].append(each)
        # Runs on different data may use the same ids, so an id alone must mean one pair.
        unclear = {
            id_
            for id_, found in versions.items()
            if not all(one.agrees_with(other) for one, other in combinations(found, 2))
        }
        clear = [f.keeping(lambda row: bool(row.text_hash) or row.id not in unclear) for f in files]
        by_run = {run: LabelBindings(RunFolder(run)).current(clear, shown[run]) for run in shown}
        warnings = list(label_warnings(files, versions))
        for index, file in enumerate(files):
            if not any(id_ in versions for id_ in file.ids):
                raise InputError(
                    f"labels: no run of task=judge in this project has an id of {file.name}, such "
                    f"as {file.ids[0]!r:.80}. Give the file to the command that made its run."
                )
            used = {id_ for run in shown for id_ in by_run[run][index].ids if id_ in shown[run]}
            if unused := [id_ for id_ in file.ids if id_ in versions and id_ not in used]:
                warnings.append(
                    f"{file.name} has {counted(len(unused), 'label')} on texts that have changed "
                    f"or differ between runs, such as {unused[0]!r:.80}. Those are not used."
                )
        return cls(files, seed, warnings, by_run)

    def of(self, run: StoredRun) -> tuple[Sequence[Record], Mapping[str, Winner]]:
        """The run's records with their random labels, and its picked labels by id."""
        review = run.review
        random = dict(review.labels.random)
        picked = dict(review.labels.picked)
        if files := self.by_run.get(run.path):
            given = winner_labels(run.records, files, self.seed)
            random |= given.random
            picked |= given.picked

        def labelled(record: Record) -> Record:
            label = random.get(record.id, None if review.looks_picked else record.label)
            if record.question_hash in review.labels.taught:
                label = None
            return record if label == record.label else replace(record, label=label)

        return LazyList(run.records, labelled), picked


def _shown_in(runs: Sequence[Path], ids: set[str]) -> Iterator[tuple[Path, dict[str, Shown]]]:
    """For each run of `task=judge`, what it showed of the pairs with these ids."""
    for path in runs:
        with suppress(InputError):  # `tables_of` reports it.
            if (run := StoredRun.at(path)).task == "judge":
                yield path, {r.id: Shown.of(r) for r in run.records if r.id in ids}


def tables_of(
    runs: Sequence[Path], settings: CollectSettings, folder: RunFolder, labels: ProjectLabels
) -> tuple[Tables, list[str]]:
    """A table for each task, and a sentence on the runs left out. Reads one run at a time."""
    judged, others = list[RunResult](), defaultdict[str, list[RunFigures]](list)
    left_out, skipped = list(labels.warnings), Counter[str]()
    for path in runs:
        try:
            run = StoredRun.at(path)
            if "shard" in run.settings:
                continue
            has_win_rates = bool(run.systems) and run.task != "grade"
            if has_win_rates:
                others[run.task] += _rows_by_system(run)
            if run.task == "judge" and settings.arm in (None, *run.arms):
                # Where systems change sides from pair to pair, how often A wins says nothing.
                results = _results_of(run, settings, labels)
                judged += (result for result in results if result.accuracy or not run.systems)
                if run.review.labels.taught:
                    left_out.append(
                        f"Left out of {run.name}: any random label on the questions that taught "
                        "its rubric."
                    )
            elif run.task == "judge":
                skipped[f"with no {settings.arm} arm"] += 1
            elif run.key_figures and not has_win_rates:
                others[run.task].append(_row(run, run.key_figures))
            elif not has_win_rates:
                skipped[f"of task={run.task}"] += 1
        except InputError as error:
            left_out.append(f"Left out: {error}")
    left_out += [f"Left out: {counted(count, 'run')} {kind}." for kind, count in skipped.items()]
    if labels.files and others:
        left_out.append(
            "labels= counts only in the judges' accuracy and in how often A wins. For the other "
            "figures, give it to each run's own command."
        )
    if (settings.max_weight or settings.half_life) and not any(r.recomputed for r in judged):
        left_out.append(
            "No run was recomputed. That takes a dual run, and values other than its own."
        )
    pages = {
        run.resolve().name: Path(os.path.relpath(run / PAGE, folder.path)).as_posix()
        for run in runs
        if (run / PAGE).exists()
    }
    tables: list[RunComparison | TaskRuns] = []
    if judged:
        tables.append(RunComparison(ranked(judged), pages))
    for task, rows in sorted(others.items()):
        tables.append(TaskRuns(task, sorted(rows, key=lambda row: row.time), pages))
    return tables, left_out


def _results_of(
    run: StoredRun, settings: CollectSettings, labels: ProjectLabels
) -> Iterator[RunResult]:
    """The run as it was judged, and then with each other `max_weight` and `half_life`."""
    own, arm = _dotted(run), settings.arm or main_arm(run.arms)
    records, picked = labels.of(run)
    yield run_result_of(run.name, own, records, run.total, arm, picked)
    fusion = run.settings["aggregator"]
    if arm != "dual" or fusion["name"] != "dual":
        return
    was = (fusion["max_weight"], fusion["half_life"])
    for now in dict.fromkeys(
        product(settings.max_weight or was[:1], settings.half_life or was[1:])
    ):
        if now != was:
            tried = {"aggregator.max_weight": f"{now[0]:g}", "aggregator.half_life": f"{now[1]:g}"}
            fused = fused_again(records, Dual(*now))
            result = run_result_of(run.name, own | tried, fused, run.total, arm, picked)
            yield replace(result, recomputed=True)


def _row(run: StoredRun, figures: Sequence[KeyFigure]) -> RunFigures:
    if run.cost_of_1000:
        figures = [*figures, KeyFigure("Dollars for 1,000", run.cost_of_1000, number_format=",.2f")]
    gate = {"gate": run.gate.outcome} if run.gate else {}
    by_label = {figure.label: figure for figure in figures}
    return RunFigures(run.name, run.time, _dotted(run), run.scored, run.total, by_label, {}, gate)


def _rows_by_system(run: StoredRun) -> Iterator[RunFigures]:
    """Each system against the baseline. A large leaderboard gives only its first few."""
    others = ((name, system) for name, system in run.systems.items() if name != run.baseline)
    for name, system in islice(others, MAX_ROWS):
        figures = [KeyFigure("Win rate", system.win_rate, system.interval)]
        if corrected := system.corrected_win_rate:
            label = "Corrected by labels"
            figures.insert(0, KeyFigure(label, corrected.estimate, corrected.interval))
        standing = (corrected or system).standing
        row = _row(run, figures)
        yield replace(
            row,
            settings={k: v for k, v in row.settings.items() if k not in _SHOWN_BY_SYSTEM},
            subject={"system": name, "against": run.baseline or ""},
            outcome={"standing": standing or MISSING, **row.outcome},
        )


def _dotted(run: StoredRun) -> dict[str, str]:
    return {key: str(value) for key, value in flattened(run.settings) if value is not None}
