"""Accuracy and win rates, for a whole run and for each category."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar, get_args

from dualjudge.analysis.consistency import Consistency, consistency_of
from dualjudge.analysis.intervals import Interval, interval
from dualjudge.data import Pair, Winner
from dualjudge.judging import Orders, Record, Verdict

T = TypeVar("T", Pair, Record)

Standing = Literal["better", "worse", "can't tell"]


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
    wins: Mapping[Winner, int]
    win_rates: Mapping[Winner, float | None]
    win_intervals: Mapping[Winner, Interval | None]
    a_against_b: Standing | None
    """Whether A wins more or less often than B, ties aside."""


@dataclass(frozen=True)
class Arm(Figures):
    categories: Mapping[str, Figures]


@dataclass(frozen=True)
class FuzzyAgainstCrisp:
    improvement: float | None
    """Fuzzy's accuracy less crisp's."""
    agreement: float | None
    """The share of scored pairs to which both give the same winner."""


@dataclass(frozen=True)
class Summary:
    counts: Counts
    arms: Mapping[str, Arm]
    fuzzy_vs_crisp: FuzzyAgainstCrisp | None
    cr: Consistency | None
    failures: Mapping[str, int]
    """How many pairs failed for each cause, the commonest first."""


def summarise(
    pairs: Sequence[Pair], records: Sequence[Record], arms: Sequence[str], orders: Orders = "both"
) -> Summary:
    """The figures of `pairs`, given one record for each of them that was judged."""
    scored = _scored(records)
    pairs_in, records_in = _by_category(pairs), _by_category(records)

    def arm_figures(arm: str) -> Arm:
        categories = {
            c: _figures(arm, pairs_in[c], records_in[c], orders) for c in sorted(pairs_in)
        }
        return Arm(**vars(_figures(arm, pairs, records, orders)), categories=categories)

    figures = {arm: arm_figures(arm) for arm in arms}
    return Summary(
        Counts(len(pairs), len(scored), len(records) - len(scored), len(pairs) - len(records)),
        figures,
        _fuzzy_against_crisp(figures, scored),
        consistency_of(record.rubric for record in scored if record.rubric),
        dict(Counter(record.error for record in records if record.error).most_common()),
    )


def _figures(arm: str, pairs: Sequence[Pair], records: Sequence[Record], orders: Orders) -> Figures:
    scored = _scored(records)
    labelled = [record for record in scored if record.label]
    correct = sum(record.verdicts[arm].winner == record.label for record in labelled)
    chance = _share(sum(record.label != "tie" for record in labelled), 2 * len(labelled))
    won = Counter(record.verdicts[arm].winner for record in scored)
    wins = {winner: won[winner] for winner in get_args(Winner)}
    votes_won = sum(_wins_vote(arm, record) for record in records if record.label)
    vote_accuracy = _share(votes_won, sum(pair.label is not None for pair in pairs))
    return Figures(
        total=len(pairs),
        scored=len(scored),
        labelled=len(labelled),
        correct=correct,
        accuracy=_share(correct, len(labelled)),
        interval=interval(correct, len(labelled)),
        chance=chance,
        against_chance=_standing(interval(correct, len(labelled)), chance),
        vote_accuracy=vote_accuracy if orders == "both" else None,
        wins=wins,
        win_rates={winner: _share(count, len(scored)) for winner, count in wins.items()},
        win_intervals={winner: interval(count, len(scored)) for winner, count in wins.items()},
        a_against_b=_standing(interval(won["A"], won["A"] + won["B"]), 0.5),
    )


def _wins_vote(arm: str, record: Record) -> bool:
    """JudgeBench's rule: an order votes +1 if right, −1 if wrong, and 0 if tied or unreadable."""
    winners = [
        Verdict.of(order.margins[arm]).winner for order in record.orders if arm in order.margins
    ]
    return sum(1 if w == record.label else 0 if w == "tie" else -1 for w in winners) > 0


def _fuzzy_against_crisp(
    arms: Mapping[str, Arm], scored: Sequence[Record]
) -> FuzzyAgainstCrisp | None:
    if "fuzzy" not in arms or "crisp" not in arms:
        return None
    agreed = sum(r.verdicts["fuzzy"].winner == r.verdicts["crisp"].winner for r in scored)
    return FuzzyAgainstCrisp(
        improvement=_share(arms["fuzzy"].correct - arms["crisp"].correct, arms["crisp"].labelled),
        agreement=_share(agreed, len(scored)),
    )


def _standing(bounds: Interval | None, baseline: float | None) -> Standing | None:
    if bounds is None or baseline is None:
        return None
    return "better" if bounds[0] > baseline else "worse" if bounds[1] < baseline else "can't tell"


def _by_category(items: Sequence[T]) -> defaultdict[str, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[item.category].append(item)
    return groups


def _scored(records: Sequence[Record]) -> list[Record]:
    return [record for record in records if record.status == "ok"]


def _share(count: int, total: int) -> float | None:
    return count / total if total else None
