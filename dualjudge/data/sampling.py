"""Seeded draws that don't depend on the order of the rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from dualjudge.data.pairs import Pair
from dualjudge.text import digest


def shuffled(texts: Iterable[str], seed: int) -> list[str]:
    """The distinct texts in a random order. Adding one leaves the others' order as it was."""
    return sorted(set(texts), key=lambda text: digest(seed, text))


def spread_sample(pairs: Sequence[Pair], size: int | None, seed: int) -> list[Pair]:
    """One pair from each category, then more in proportion to the categories' sizes.

    A larger sample contains every smaller one. The pairs keep their order.
    """
    if size is None:
        return list(pairs)
    ids = defaultdict(list)
    for pair in pairs:
        ids[pair.category].append(pair.id)
    queue = sorted(
        (place / len(members), digest(seed, category), id_)
        for category, members in ids.items()
        for place, id_ in enumerate(shuffled(members, seed))
    )
    chosen = {id_ for *_, id_ in queue[:size]}
    return [pair for pair in pairs if pair.id in chosen]
