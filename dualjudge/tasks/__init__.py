"""The things that the command line does. Only this package wires the others together."""

from dualjudge.tasks.calibrate import CalibrateTask
from dualjudge.tasks.collect import CollectTask
from dualjudge.tasks.criteria import CriteriaTask
from dualjudge.tasks.detect import DetectTask
from dualjudge.tasks.estimate import EstimateTask
from dualjudge.tasks.judge import JudgeTask
from dualjudge.tasks.settings import build
from dualjudge.tasks.task import Outcome, Task
from dualjudge.tasks.ui import UiTask

__all__ = [
    "CalibrateTask",
    "CollectTask",
    "CriteriaTask",
    "DetectTask",
    "EstimateTask",
    "JudgeTask",
    "Outcome",
    "Task",
    "UiTask",
    "build",
]
