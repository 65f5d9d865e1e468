"""The report on named systems, which `task=compare`, `task=judge` and `task=rank` share."""

from dualjudge.report.systems.report import ranking_report, systems_report

__all__ = ["ranking_report", "systems_report"]
