"""What a run leaves and how it resumes: its folder, its records, the loop, and MLflow."""

from dualjudge.runs.folder import RunFolder
from dualjudge.runs.loop import for_each
from dualjudge.runs.record_log import RecordLog
from dualjudge.runs.tracking import MLflow, NoTracking, TrackedRun, Tracker

__all__ = ["MLflow", "NoTracking", "RecordLog", "RunFolder", "TrackedRun", "Tracker", "for_each"]
