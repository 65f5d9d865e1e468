"""Showing a run to a person."""

from dualjudge.report.progress import progress_bar
from dualjudge.report.spreadsheet import verdicts_csv
from dualjudge.report.tables import records_table, tracked_metrics
from dualjudge.report.terminal import Terminal

__all__ = ["Terminal", "progress_bar", "records_table", "tracked_metrics", "verdicts_csv"]
