"""What a run leaves and how it resumes: its folder, its records, the loop, and MLflow."""

from dualjudge.runs.folder import RunFolder
from dualjudge.runs.ledger import Ledger
from dualjudge.runs.loop import for_each
from dualjudge.runs.pairs import follow_data, judge_pairs, unscored
from dualjudge.runs.record_log import RecordLog
from dualjudge.runs.tracking import MLflow, NoTracking, TrackedRun, Tracker

__all__ = [
    "Ledger",
    "MLflow",
    "NoTracking",
    "RecordLog",
    "RunFolder",
    "TrackedRun",
    "Tracker",
    "follow_data",
    "for_each",
    "judge_pairs",
    "unscored",
]
