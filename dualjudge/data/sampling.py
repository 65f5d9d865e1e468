"""Seeded draws that don't depend on the order of the rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from dualjudge.data.items import Item
from dualjudge.text import digest


def shuffled(texts: Iterable[str], seed: int) -> list[str]:
    """The distinct texts in a random order. Adding one leaves the others' order as it was."""
    return sorted(set(texts), key=lambda text: digest(seed, text))


def spread_sample(items: Sequence[Item], size: int | None, seed: int) -> list[Item]:
    """One item from each category, then more in proportion to the categories' sizes.

    A larger sample contains every smaller one. The items keep their order.
    """
    if size is None:
        return list(items)
    ids = defaultdict(list)
    for item in items:
        ids[item.category].append(item.id)
    queue = sorted(
        (place / len(members), digest(seed, category), id_)
        for category, members in ids.items()
        for place, id_ in enumerate(shuffled(members, seed))
    )
    chosen = {id_ for *_, id_ in queue[:size]}
    return [item for item in items if item.id in chosen]
