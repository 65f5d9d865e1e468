"""Pairs of responses, and where they come from."""

from dualjudge.data.pairs import ANY_CATEGORY, Pair, Winner
from dualjudge.data.rows import Row
from dualjudge.data.sampling import shuffled, spread_sample
from dualjudge.data.sources import File, Hub, JudgeBench, Sample, Source

__all__ = [
    "ANY_CATEGORY",
    "File",
    "Hub",
    "JudgeBench",
    "Pair",
    "Row",
    "Sample",
    "Source",
    "Winner",
    "shuffled",
    "spread_sample",
]
