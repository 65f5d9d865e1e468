"""Accuracy and win rates, for a whole run and for each category."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar, get_args

from dualjudge.analysis.bias import Bias, bias_of
from dualjudge.analysis.consistency import Consistency, consistency_of
from dualjudge.analysis.intervals import Interval, Standing, interval, share, standing
from dualjudge.analysis.paired import Difference, accuracy_difference
from dualjudge.data import Pair, Winner
from dualjudge.judging import Orders, Record

T = TypeVar("T", Pair, Record)

_CONTESTS = [("fuzzy", "crisp"), ("dual", "direct")]


@dataclass(frozen=True)
class Counts:
    total: int
    scored: int
    failed: int
    left: int
    """Not reached before the run was stopped."""


@dataclass(frozen=True)
class Figures:
    """One arm on some pairs. Rates are from 0 to 1, and None where there is nothing to count."""

    total: int
    scored: int
    labelled: int
    """Scored and labelled: the pairs that `accuracy` is over."""
    correct: int
    accuracy: float | None
    interval: Interval | None
    chance: float | None
    """The accuracy of tossing a coin between A and B."""
    against_chance: Standing | None
    vote_accuracy: float | None
    vote_interval: Interval | None
    wins: Mapping[Winner, int]
    win_rates: Mapping[Winner, float | None]
    win_intervals: Mapping[Winner, Interval | None]
    a_against_b: Standing | None
    """Whether A wins more or less often than B, ties aside."""


@dataclass(frozen=True)
class Arm(Figures):
    bias: Bias
    categories: Mapping[str, Figures]


@dataclass(frozen=True)
class FuzzyAgainstCrisp:
    improvement: float | None
    """Fuzzy's accuracy less crisp's."""
    agreement: float | None
    """The share of scored pairs to which both give the same winner."""
    agreement_interval: Interval | None


@dataclass(frozen=True)
class Summary:
    counts: Counts
    arms: Mapping[str, Arm]
    differences: Mapping[str, Difference]
    """In accuracy, under names such as `dual_vs_direct`."""
    fuzzy_vs_crisp: FuzzyAgainstCrisp | None
    cr: Consistency | None
    failures: Mapping[str, int]
    """How many pairs failed for each cause, the commonest first."""


def summarise(
    pairs: Sequence[Pair],
    records: Sequence[Record],
    arms: Sequence[str],
    orders: Orders | Mapping[str, Orders] = "both",
) -> Summary:
    """The figures of `pairs`, given one record for each of them that was judged.

    Where the arms come from different runs, `orders` has an entry for each.
    """
    scored = [record for record in records if record.status == "ok"]
    pairs_in, records_in = _by_category(pairs), _by_category(records)

    def arm_figures(arm: str) -> Arm:
        votes = (orders if isinstance(orders, str) else orders[arm]) == "both"
        return Arm(
            **vars(_figures(arm, pairs, records, votes)),
            bias=bias_of(arm, scored),
            categories={
                c: _figures(arm, pairs_in[c], records_in[c], votes) for c in sorted(pairs_in)
            },
        )

    figures = {arm: arm_figures(arm) for arm in arms}
    differences = {
        f"{one}_vs_{other}": accuracy_difference(scored, one, other)
        for one, other in _CONTESTS
        if one in arms and other in arms
    }
    return Summary(
        Counts(len(pairs), len(scored), len(records) - len(scored), len(pairs) - len(records)),
        figures,
        {name: difference for name, difference in differences.items() if difference},
        _fuzzy_against_crisp(figures, scored),
        consistency_of(record.rubric for record in scored if record.rubric),
        dict(Counter(record.error for record in records if record.error).most_common()),
    )


def _figures(arm: str, pairs: Sequence[Pair], records: Sequence[Record], votes: bool) -> Figures:
    scored = [record for record in records if arm in record.verdicts]
    labelled = [record for record in scored if record.label]
    correct = sum(record.verdicts[arm].winner == record.label for record in labelled)
    chance = share(sum(record.label != "tie" for record in labelled), 2 * len(labelled))
    won = Counter(record.verdicts[arm].winner for record in scored)
    wins = {winner: won[winner] for winner in get_args(Winner)}
    votes_won = sum(_wins_vote(arm, record) for record in records if record.label)
    voted_on = sum(pair.label is not None for pair in pairs) if votes else 0
    return Figures(
        total=len(pairs),
        scored=len(scored),
        labelled=len(labelled),
        correct=correct,
        accuracy=share(correct, len(labelled)),
        interval=interval(correct, len(labelled)),
        chance=chance,
        against_chance=standing(interval(correct, len(labelled)), chance),
        vote_accuracy=share(votes_won, voted_on),
        vote_interval=interval(votes_won, voted_on),
        wins=wins,
        win_rates={winner: share(count, len(scored)) for winner, count in wins.items()},
        win_intervals={winner: interval(count, len(scored)) for winner, count in wins.items()},
        a_against_b=standing(interval(won["A"], won["A"] + won["B"]), 0.5),
    )


def _wins_vote(arm: str, record: Record) -> bool:
    """JudgeBench's rule: an order votes +1 if right, −1 if wrong, and 0 if tied or unreadable.

    An arm that sees no order, such as a reward model, votes with its verdict.
    """
    winners = list(record.winners_by_order(arm).values())
    if not winners and arm in record.verdicts:
        winners = [record.verdicts[arm].winner]
    return sum(1 if w == record.label else 0 if w == "tie" else -1 for w in winners) > 0


def _fuzzy_against_crisp(
    arms: Mapping[str, Arm], scored: Sequence[Record]
) -> FuzzyAgainstCrisp | None:
    if "fuzzy" not in arms or "crisp" not in arms:
        return None
    agreed = sum(r.verdicts["fuzzy"].winner == r.verdicts["crisp"].winner for r in scored)
    return FuzzyAgainstCrisp(
        improvement=share(arms["fuzzy"].correct - arms["crisp"].correct, arms["crisp"].labelled),
        agreement=share(agreed, len(scored)),
        agreement_interval=interval(agreed, len(scored)),
    )


def _by_category(items: Sequence[T]) -> defaultdict[str, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[item.category].append(item)
    return groups
