"""A run's records and figures, flat enough to compare with other runs'."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from dualjudge.analysis import Summary
from dualjudge.judging import Record

# Past this many, columns for each category would bury the others. results.json has them all.
MAX_TRACKED_CATEGORIES = 50


def records_table(records: Sequence[Record], arms: Sequence[str]) -> list[dict[str, object]]:
    """A row for each record, all with the same columns."""
    rows = []
    for record in records:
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
            "category_accuracy": (
                {category: figures.accuracy for category, figures in arm.categories.items()}
                if len(arm.categories) <= MAX_TRACKED_CATEGORIES
                else {}
            ),
        }
        for name, arm in summary.arms.items()
    }
    return {
        "accuracy": list(summary.arms.values())[-1].accuracy,
        **arms,
        "counts": asdict(summary.counts),
        "cr": summary.cr and asdict(summary.cr),
        "fuzzy_vs_crisp": summary.fuzzy_vs_crisp and asdict(summary.fuzzy_vs_crisp),
    }
