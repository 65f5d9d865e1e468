"""Showing a run to a person."""

from dualjudge.report.progress import Progress
from dualjudge.report.spreadsheet import verdicts_csv
from dualjudge.report.tables import records_table, tracked_metrics
from dualjudge.report.terminal import Terminal

__all__ = ["Progress", "Terminal", "records_table", "tracked_metrics", "verdicts_csv"]
