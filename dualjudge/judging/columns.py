"""Which of a pair's columns a rubric file may show the judge."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from dualjudge.data import Pair
from dualjudge.llm.quoting import QuotedColumns, check_columns
from dualjudge.text import name_key

# These would tell the judge which response is which, whatever the order, or which is better.
_HIDDEN = (
    *("chosen", "rejected", "side_a"),
    *(
        f"{word}{gap}{side}"
        for word in ("response", "output", "answer", "completion", "model", "system")
        for gap in ("_", "")
        for side in "ab12"
    ),
)


def columns_to_show(names: Iterable[str], with_reference: bool) -> list[str]:
    """Leaves out those whose text every prompt has already."""
    shown = ("question", "response", *(["reference"] if with_reference else []))
    return [name for name in names if name_key(name) not in shown]


def check_pair_columns(
    names: Sequence[str], pairs: Iterable[Pair], where: str, hidden: Collection[str] = ()
) -> list[str]:
    return check_columns(names, pairs, where, [*_HIDDEN, *hidden])


def have_changed(hashes: Mapping[str, str], pair: Pair) -> bool:
    """Whether the pair's cells differ from those that a record has the `hashes` of."""
    return QuotedColumns.of(hashes, pair.row).hashes != hashes
