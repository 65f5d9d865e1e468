"""DualJudge from Python: the command line's objects, with no Hydra, MLflow or run folder."""

from dualjudge.api.checker import Checker
from dualjudge.api.judge import Judge

__all__ = ["Checker", "Judge"]
