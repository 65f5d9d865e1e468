"""`task=calibrate`: combine judges that saw the same pairs, and correct their win rate."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from omegaconf import DictConfig

from dualjudge.analysis.calibration import calibration_of
from dualjudge.analysis.labels import Labels, labelled_pairs, measuring, winner_labels
from dualjudge.analysis.panel import (
    PANEL,
    Panel,
    PanelFit,
    Panelist,
    fit_panel,
    pairs_seen,
    with_inputs,
)
from dualjudge.analysis.review import review_of, without_corrections
from dualjudge.analysis.shown import Shown
from dualjudge.data import Pair, Winner, read_labels, spread_sample
from dualjudge.data.id_files import (
    read_labels_files,
    refuse_unrelated,
    winner_label,
)
from dualjudge.errors import InputError
from dualjudge.judging import Record
from dualjudge.outcome import Outcome
from dualjudge.report import Report
from dualjudge.report.calibrate import calibrate_report, with_what_to_label
from dualjudge.report.labels import Reviewed
from dualjudge.report.pair_listing import pair_listing
from dualjudge.rubrics import Rubric
from dualjudge.runs import RecordLog, RunFolder
from dualjudge.runs.calibration import (
    LABEL_NEXT,
    PANEL_FILE,
    earlier_labels,
    read_judges,
    read_panel,
    suggest,
)
from dualjudge.runs.folder import RECORDS
from dualjudge.runs.kept_labels import KeptLabels, RunLabels
from dualjudge.runs.plan import RunPlan
from dualjudge.runs.run import open_run
from dualjudge.tasks.base import Task
from dualjudge.tasks.setup import Setup
from dualjudge.text import counted, digest


class CalibrateTask(Task):
    """It makes no call, so each command works everything out from the start."""

    def run(self, cfg: DictConfig) -> Outcome:
        setup = Setup(cfg, "calibrate", reads=["calibrate", "labels"])
        setup.refuse_shards()
        plan, fit, given, labels = _fit(setup)
        summary, calibration, win_rate = calibration_of(fit)
        with open_run(plan) as run:
            folder = run.folder
            log = RecordLog.anew(folder.path / RECORDS, Record, fit.records())
            if fit.by_vote:
                (folder.path / PANEL_FILE).unlink(missing_ok=True)
            else:
                folder.write_json(PANEL_FILE, fit.panel)
            listing = pair_listing(
                fit.pairs, log, log.failed, arms=list(summary.arms), notes=labels.notes
            )
            report = calibrate_report(fit, summary, calibration, win_rate, listing)
            reviewed = Reviewed(summary, labels, review_of(log, labels))
            report = given.added_to(_with_review(report, reviewed), labels)
            doubtful = fit.most_doubtful(setup.settings.calibrate.label_next)
            written = suggest(folder, doubtful, digest(setup.source.identity()), fit.picked)
            report = with_what_to_label(report, fit, doubtful, folder.path / LABEL_NEXT, written)
            if_failed = "Run the judges again on the pairs that they all failed."
            return run.publish(report, not summary.counts.failed, if_failed)


def _with_review(report: Report, reviewed: Reviewed) -> Report:
    """Adds how far several people agree, and the warnings about their labels."""
    summary = [*report.summary, *reviewed.agreement_sentence()]
    return replace(report, summary=summary, notices=[*report.notices, *reviewed.notices()])


def _fit(setup: Setup) -> tuple[RunPlan, PanelFit, RunLabels[Winner], Labels[Winner]]:
    settings, seed = setup.settings.calibrate, setup.settings.seed
    if not settings.judges:
        raise InputError(
            "task=calibrate needs calibrate.judges=[PATH,...]: run folders, or files of verdicts."
        )
    if settings.panel and settings.picked:
        raise InputError("calibrate.picked is for fitting a new panel. Leave out calibrate.panel.")
    judges = read_judges(settings.judges)
    data = list(setup.pairs.all)
    pairs = pairs_seen(judges, data, shared_only=settings.shared_only)
    files = read_labels_files(setup.settings.labels or (), winner_label)
    refuse_unrelated(files, pairs)
    panel = read_panel(settings.panel) if settings.panel else None
    plan = _plan(setup, len(judges), panel, settings.picked or ())
    # Each round of `calibrate.picked` is a run of its own, which continues an earlier one.
    rounds = [RunFolder(path.parent) for path in settings.picked or ()]
    rounds.append(_plan(setup, len(judges), panel, ()).folder)
    with plan.folder.held():
        kept = KeptLabels(plan.folder)
        kept.inherit(files, winner_label, rounds)
        given = kept.take(files, partial(_shown, pairs, judges))
    taught = frozenset(question for judge in judges for question in judge.taught)
    every = winner_labels(pairs, given.files, seed)
    labels = measuring(every, Rubric((), learnt_from=taught), pairs)
    picked = _all_picked(setup, {pair.id for pair in pairs})

    def fitted(labels: Labels[Winner]) -> PanelFit:
        return fit_panel(
            spread_sample(list(labelled_pairs(pairs, labels)), setup.source.max_samples, seed),
            judges,
            seed=seed,
            max_labels=settings.max_labels,
            picked=None if panel else {**picked, **labels.picked},
            panel=panel,
        )

    fit = fitted(labels)
    labels = without_corrections(labels, fit.pairs, {r.id: r for r in fit.records()}, PANEL)
    return plan, fitted(labels) if labels.looks_picked else fit, given, labels


def _shown(
    pairs: Sequence[Pair], judges: Sequence[Panelist], ids: Collection[str]
) -> dict[str, Shown]:
    labelled = (pair for pair in pairs if pair.id in ids)
    return {pair.id: Shown.of(with_inputs(Record.of(pair), judges), pair) for pair in labelled}


def _all_picked(setup: Setup, ids: set[str]) -> dict[str, Winner]:
    """The labels in `calibrate.picked`, over those of the rounds that led to them."""
    settings, data = setup.settings, digest(setup.source.identity())
    paths = settings.calibrate.picked or ()
    runs = [*(settings.output_dir / settings.project).glob("*"), *(path.parent for path in paths)]
    given = [_picked(path, ids) for path in paths]
    earlier = [earlier_labels(labels, data, runs) for labels in given]
    return {id_: label for labels in (*earlier, *given) for id_, label in labels.items()}


def _picked(path: Path, ids: set[str]) -> dict[str, Winner]:
    labels = read_labels(path)
    if not labels:
        raise InputError(f"calibrate.picked: no row of {path} has a label.")
    if unknown := sorted(labels.keys() - ids):
        raise InputError(f"calibrate.picked: the judges saw no pair {unknown[0]!r} of {path}.")
    return labels


def _plan(setup: Setup, judges: int, panel: Panel | None, picked: Sequence[Path]) -> RunPlan:
    settings = setup.settings.calibrate
    identity = {
        "data": setup.source.identity(),
        "calibrate": {
            "judges": [str(path.resolve()) for path in settings.judges or ()],
            "picked": [str(path.resolve()) for path in picked],
            "panel": panel and digest(asdict(panel))[:16],
            "max_labels": settings.max_labels,
            "shared_only": settings.shared_only,
        },
        "seed": setup.settings.seed,
    }
    name = (setup.source.name, "calibrate", counted(judges, "judge"))
    return replace(setup.plan(name, name, identity), cache=None, max_cost=None)
