"""A run's records and figures, flat enough to compare with other runs'."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from dualjudge.analysis import Bias, DetectorFigures, FlagSummary, Summary
from dualjudge.analysis.calibration import Calibration, WinRate
from dualjudge.detectors import Check
from dualjudge.judging import Record

# Past this many, columns for each category would bury the others. results.json has them all.
MAX_TRACKED_CATEGORIES = 50
# The UI loads a table whole. records.jsonl, which is logged beside it, has every row.
MAX_TRACKED_ROWS = 5000


def records_table(records: Sequence[Record], arms: Sequence[str]) -> list[dict[str, object]]:
    """A row for each record, all with the same columns."""
    rows = []
    for record in records[:MAX_TRACKED_ROWS]:
        row: dict[str, object] = {
            "id": record.id,
            "category": record.category,
            "label": record.label,
        }
        for arm in reversed(arms):
            verdict = record.verdicts.get(arm)
            row[arm] = verdict and verdict.winner
            row[f"{arm}_margin"] = verdict and round(verdict.margin, 4)
        row["cr"] = record.rubric and round(record.rubric.cr, 4)
        row["criteria"] = record.rubric and ", ".join(c.name for c in record.rubric.criteria)
        rows.append({**row, "status": record.status, "error": record.error})
    return rows


def tracked_metrics(summary: Summary) -> Mapping[str, object]:
    """The main arm's accuracy has a name of its own, so that any two runs share a column."""
    arms = {
        name: {
            "accuracy": arm.accuracy,
            "accuracy_low": arm.interval and arm.interval[0],
            "accuracy_high": arm.interval and arm.interval[1],
            "vote_accuracy": arm.vote_accuracy,
            "win_rate": arm.win_rates,
            "bias": _bias_metrics(arm.bias),
            "category_accuracy": (
                {category: figures.accuracy for category, figures in arm.categories.items()}
                if len(arm.categories) <= MAX_TRACKED_CATEGORIES
                else {}
            ),
        }
        for name, arm in summary.arms.items()
    }
    main = list(arms.values())[-1]
    return {
        **{name: main[name] for name in ("accuracy", "accuracy_low", "accuracy_high")},
        **arms,
        "counts": asdict(summary.counts),
        "cr": summary.cr and asdict(summary.cr),
        "fuzzy_vs_crisp": summary.fuzzy_vs_crisp and asdict(summary.fuzzy_vs_crisp),
        "differences": {name: asdict(found) for name, found in summary.differences.items()},
    }


def _bias_metrics(bias: Bias) -> dict[str, object]:
    return {
        "flips": bias.flips and bias.flips.rate,
        "first_wins": bias.first_wins and bias.first_wins.rate,
        "longer_wins": bias.longer_wins and bias.longer_wins.rate,
        "high_cr_auc": bias.high_cr and bias.high_cr.auc,
        "low_confidence_auc": bias.low_confidence and bias.low_confidence.auc,
    }


def calibration_metrics(
    summary: Summary, calibration: Calibration, win_rate: WinRate | None
) -> Mapping[str, object]:
    low, high = win_rate.interval if win_rate else (None, None)
    return {
        **tracked_metrics(summary),
        "brier": calibration.brier,
        "labels": asdict(calibration.labels),
        "corrected_win_rate": win_rate and win_rate.estimate,
        "corrected_win_rate_low": low,
        "corrected_win_rate_high": high,
    }


def checks_table(checks: Sequence[Check]) -> list[dict[str, object]]:
    """A row for each response, with each detector's score unless it failed or was skipped."""
    return [
        {
            "id": check.id,
            "category": check.category,
            "label": check.label,
            "flagged": check.flagged,
            **{f"score_{d.name}": d.score if d.status == "ok" else None for d in check.detections},
            "status": check.status,
            "error": "; ".join(f"{d.name}: {d.error}" for d in check.errors) or None,
        }
        for check in checks[:MAX_TRACKED_ROWS]
    ]


def flag_metrics(summary: FlagSummary) -> Mapping[str, object]:
    """The whole pack's figures are at the top, so that any two runs share those columns."""

    def figures(of: FlagSummary | DetectorFigures) -> dict[str, object]:
        names = ("precision", "recall", "f1", "best_threshold")
        return {
            "flag_rate": of.flag_rate,
            "flag_rate_low": of.interval and of.interval[0],
            "flag_rate_high": of.interval and of.interval[1],
            **{name: getattr(of.agreement, name, None) for name in names},
        }

    detectors = {
        name: {**figures(d), "errors": d.errors, "steadiness": d.steadiness and d.steadiness.rate}
        for name, d in summary.detectors.items()
    }
    decided = {name: getattr(summary, name) for name in ("flagged", "passed", "undecided")}
    return {
        **figures(summary),
        "detector": detectors,
        "counts": {**asdict(summary.counts), **decided},
        "saved": asdict(summary.saved),
    }
