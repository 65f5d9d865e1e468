"""Showing a run to a person."""

from dualjudge.report.estimate_summary import show_estimate
from dualjudge.report.flag_summary import gate, show_flags
from dualjudge.report.league import League
from dualjudge.report.league_formats import league_csv, league_markdown, show_league
from dualjudge.report.outcomes import flags_csv, labels_csv, verdicts_csv
from dualjudge.report.pair_summary import show_rubrics, show_verdicts
from dualjudge.report.panel_summary import show_calibration
from dualjudge.report.progress import Progress
from dualjudge.report.tables import (
    calibration_metrics,
    checks_table,
    flag_metrics,
    records_table,
    tracked_metrics,
)
from dualjudge.report.terminal import Terminal

__all__ = [
    "League",
    "Progress",
    "Terminal",
    "calibration_metrics",
    "checks_table",
    "flag_metrics",
    "flags_csv",
    "gate",
    "labels_csv",
    "league_csv",
    "league_markdown",
    "records_table",
    "show_calibration",
    "show_estimate",
    "show_flags",
    "show_league",
    "show_rubrics",
    "show_verdicts",
    "tracked_metrics",
    "verdicts_csv",
]
