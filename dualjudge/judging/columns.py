"""Which of a pair's columns a rubric file may show the judge."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from dualjudge.data import Pair
from dualjudge.data.shapes.columns import PAIR_COLUMNS
from dualjudge.llm.quoting import QuotedColumns, check_columns, column_tag
from dualjudge.text import name_key

# These would tell the judge which response is which, whatever the order, or which is better.
_HIDDEN = (
    *("side_a", "response_a", "response_b"),
    *(
        name
        for role in ("response_a", "response_b", "chosen", "rejected", "system_a", "system_b")
        for group in PAIR_COLUMNS[role]
        for name in group
    ),
)
_HIDDEN_WORDS = {"chosen", "rejected", "winner"}  # As in score_chosen and winner_model_a.


def columns_to_show(names: Iterable[str], with_reference: bool) -> list[str]:
    """Leaves out those whose text every prompt has already."""
    shown = ("question", "prompt", "response", *(["reference"] if with_reference else []))
    return [name for name in names if name_key(name) not in shown]


def check_pair_columns(
    names: Sequence[str], pairs: Iterable[Pair], where: str, hidden: Collection[str] = ()
) -> list[str]:
    telling = [name for name in names if _HIDDEN_WORDS & set(column_tag(name).split("_"))]
    return check_columns(names, pairs, where, [*_HIDDEN, *telling, *hidden])


def have_changed(hashes: Mapping[str, str], pair: Pair) -> bool:
    """Whether the pair's cells differ from those that a record has the `hashes` of."""
    return QuotedColumns.of(hashes, pair.row).hashes != hashes
