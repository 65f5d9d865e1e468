"""Which of several named systems is better. Start reading at `ranking.py`."""

from dualjudge.analysis.systems.gate import GateResult, check_gate, gate_can_decide
from dualjudge.analysis.systems.judged import JudgedPairs, Unanswered, judged_pairs
from dualjudge.analysis.systems.ranking import baseline_among, rank_systems
from dualjudge.analysis.systems.results import Ranking, SystemResult
from dualjudge.analysis.systems.stopping import ConfidenceSequence, Stopping
from dualjudge.analysis.systems.win_rates import HeadToHead

__all__ = [
    "ConfidenceSequence",
    "GateResult",
    "HeadToHead",
    "JudgedPairs",
    "Ranking",
    "Stopping",
    "SystemResult",
    "Unanswered",
    "baseline_among",
    "check_gate",
    "gate_can_decide",
    "judged_pairs",
    "rank_systems",
]
