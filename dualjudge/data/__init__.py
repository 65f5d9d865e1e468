"""Pairs and single responses, and where they come from."""

from dualjudge.data.items import Item
from dualjudge.data.pairs import ANY_CATEGORY, Pair, Winner
from dualjudge.data.responses import Badness, Response, split_pairs
from dualjudge.data.rows import Row
from dualjudge.data.sampling import Shard, shuffled, spread_sample
from dualjudge.data.shelf import Lazy, picked, shelved, those
from dualjudge.data.sources import File, Hub, JudgeBench, Sample, Source

__all__ = [
    "ANY_CATEGORY",
    "Badness",
    "File",
    "Hub",
    "Item",
    "JudgeBench",
    "Lazy",
    "Pair",
    "Response",
    "Row",
    "Sample",
    "Shard",
    "Source",
    "Winner",
    "picked",
    "shelved",
    "shuffled",
    "split_pairs",
    "spread_sample",
    "those",
]
