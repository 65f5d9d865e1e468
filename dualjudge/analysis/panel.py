"""A panel: a logistic regression from several judges' margins to the chance that A is better.

Each pair gets its probability from a fit that saw no label of its question.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat
from scipy.special import expit

from dualjudge.analysis.audit import RecordSummary, has_identical_responses, longer_side, winners_of
from dualjudge.analysis.intervals import Floats
from dualjudge.analysis.review import CorrectedWinRate, corrected_win_rate
from dualjudge.data import ANY_CATEGORY, Pair, Winner, shuffled
from dualjudge.errors import InputError
from dualjudge.judging import Order, Record, Side, Verdict
from dualjudge.judging.records import SIDES, TIE_WIDTH, Reference
from dualjudge.settings import MIN_LABELS, Orders
from dualjudge.text import counted

# The variance of the normal prior on each weight. Before any label is seen, a judge's typical
# margin is expected to move the log-odds by about 0.5.
_PRIOR_VARIANCE = 0.3

PANEL = "panel"
_FOLDS = 10
_ALL_FAILED = "every judge failed it"


@dataclass(frozen=True)
class Opinion:
    """One judge's margins on one pair, in the judge's own units. Positive means A is better."""

    margin: float | None
    """None where the judge failed the pair."""
    by_order: Mapping[Side, float] = field(default_factory=dict)
    """By the side shown first. Empty unless the pair got both orders regardless of the first."""
    category: str = ANY_CATEGORY
    text_hash: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    reference: Reference | None = None
    """With `columns`, what the judge was shown besides the texts, as its record has them."""

    @property
    def margin_or_zero(self) -> float:
        """The panel's input. A judge that failed the pair adds nothing to the panel's sum."""
        return self.margin or 0.0


@dataclass(frozen=True)
class Panelist:
    """One judge of a panel: an arm of a run, or a file of verdicts."""

    name: str
    opinions: Mapping[str, Opinion]
    """By the pair's id."""
    orders: Orders = "both"
    key: Mapping[str, str] = field(default_factory=dict)
    """Identifies the judge when a saved panel is applied to other data. Defaults to the name."""
    taught: frozenset[str] = frozenset()
    """The hashes of the questions that taught its rubric."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.key or {"name": self.name})


def with_inputs(record: Record, judges: Sequence[Panelist]) -> Record:
    """The panel's record, with the columns and the reference that any of its judges was shown."""
    opinions = [judge.opinions[record.id] for judge in judges]
    columns = {name: hash_ for each in opinions for name, hash_ in each.columns.items()}
    given = (each.reference for each in opinions if each.reference and not each.reference.solved)
    return replace(record, columns=columns, reference=next(given, None))


def pairs_seen(
    judges: Sequence[Panelist], data: Sequence[Pair], *, shared_only: bool = False
) -> list[Pair]:
    """The pairs that all the judges saw. A pair that `data` lacks has no text and no label."""
    known = {pair.id: pair for pair in data}
    for judge in judges:
        _check_same_texts(judge, known)
    first = judges[0]
    shared = {id_ for id_ in first.opinions if all(id_ in judge.opinions for judge in judges)}
    if not shared or not (shared_only or all(len(j.opinions) == len(shared) for j in judges)):
        raise InputError(_different_pairs_message(judges, len(shared)))
    others = [
        Pair("", "", "", id_, opinion.category, row={"id": id_})
        for id_, opinion in first.opinions.items()
        if id_ in shared and id_ not in known
    ]
    return [pair for pair in data if pair.id in shared] + others


def _check_same_texts(judge: Panelist, known: Mapping[str, Pair]) -> None:
    joined = [(known[id_], opinion) for id_, opinion in judge.opinions.items() if id_ in known]
    if not joined:
        raise InputError(
            f"The data has none of the ids that {judge.name} saw, such as "
            f"{next(iter(judge.opinions))!r}. Set data= to the pairs that it judged."
        )
    changed = [pair.id for pair, seen in joined if seen.text_hash not in (None, pair.text_hash)]
    if changed:
        raise InputError(
            f"{judge.name} saw other text than the data holds for {counted(len(changed), 'pair')}, "
            f"such as {changed[0]!r}. Run it again, or use the data and the seed that it ran with."
        )


def _different_pairs_message(judges: Sequence[Panelist], shared: int) -> str:
    most = max(judges, key=lambda judge: len(judge.opinions))
    other = next(judge for judge in judges if most.opinions.keys() - judge.opinions.keys())
    missed = next(id_ for id_ in most.opinions if id_ not in other.opinions)
    advice = "Run them on the same data"
    if shared:
        advice += f", or set calibrate.shared_only=true to use the {shared:,} that all saw"
    return (
        f"The judges saw different pairs: {most.name} saw {len(most.opinions):,}, and {other.name} "
        f"saw {len(other.opinions):,}, without {missed!r}. {advice}."
    )


@dataclass(frozen=True)
class Member:
    """One judge's term in the regression."""

    name: str
    key: Mapping[str, str]
    weight: FiniteFloat
    """The log-odds that a margin of one `spread` adds."""
    spread: Annotated[FiniteFloat, Field(gt=0)]


@dataclass(frozen=True, kw_only=True)
class Panel:
    """A fitted regression. It has no intercept, so swapping A and B gives the opposite verdict."""

    format: Literal[1] = 1
    judges: tuple[Member, ...]
    fitted_on: tuple[str, ...]
    """The text hashes of the pairs whose labels were used to fit the panel."""

    def probabilities(self, margins: Floats) -> Floats:
        """`margins` has a row for each pair, and a column for each of `judges`."""
        return _probability_of(margins @ [judge.weight / judge.spread for judge in self.judges])

    def matched_to(self, judges: Sequence[Panelist]) -> "Panel":
        """The same panel with its members in the order of `judges`, and under their names."""
        unmatched, matched = list(self.judges), []
        for judge in judges:
            member = next((member for member in unmatched if member.key == judge.key), None)
            if member is None:
                raise InputError(_unknown_judge_message(judge, self.judges))
            unmatched.remove(member)
            matched.append(Member(judge.name, member.key, member.weight, member.spread))
        if unmatched:
            raise InputError(
                f"calibrate.panel also needs the judge that was {unmatched[0].name} when the "
                "panel was fitted. Add it to calibrate.judges."
            )
        return Panel(judges=tuple(matched), fitted_on=self.fitted_on)


def _unknown_judge_message(judge: Panelist, members: Sequence[Member]) -> str:
    def differing(member: Member) -> list[str]:
        return [k for k in {**member.key, **judge.key} if member.key.get(k) != judge.key.get(k)]

    nearest = min(members, key=lambda member: len(differing(member)))
    how = f"in {', '.join(differing(nearest))}" if differing(nearest) else "only in data or seed"
    return (
        f"calibrate.panel: {judge.name} is not one of the saved panel's judges. The nearest is "
        f"{nearest.name}, which differs {how}. Give the same judges, or fit a new panel."
    )


def spreads(margins: Floats) -> Floats:
    """Each judge's root mean square margin. Dividing by it puts all judges on one scale."""
    spread = np.sqrt(np.mean(margins**2, axis=0))
    return np.where(spread > 0, spread, 1.0)


def signs(margins: Floats) -> Floats:
    """Each margin as a vote: 1 for A, -1 for B and 0 for a tie."""
    return np.where(abs(margins) <= TIE_WIDTH, 0.0, np.sign(margins))


def _vote_margins(margins: Floats) -> Floats:
    """For each pair, the judges' majority as a margin. Their scaled margins only break a tie."""
    tie_break = np.tanh(np.mean(margins / spreads(margins), axis=1)) / 2  # Under one vote.
    return np.asarray((signs(margins).sum(axis=1) + tie_break) / (margins.shape[1] + 0.5))


def _fit_weights(toward_label: Floats) -> Floats:
    """Logistic regression on scaled margins that are positive where the judge was right."""
    from sklearn.linear_model import LogisticRegression  # Its import takes a second.

    # Each pair is given twice, once with A and B swapped, so the prior's variance is halved.
    model = LogisticRegression(C=_PRIOR_VARIANCE / 2, fit_intercept=False, solver="newton-cholesky")
    model.fit(np.vstack([toward_label, -toward_label]), np.repeat([1, 0], len(toward_label)))
    return np.asarray(model.coef_[0], dtype=np.float64)


def _probability_of(log_odds: Floats) -> Floats:
    return np.asarray(expit(log_odds), dtype=np.float64)


@dataclass(frozen=True)
class PanelFit:
    """A panel applied to some pairs."""

    pairs: Sequence[Pair]
    judges: Sequence[Panelist]
    panel: Panel
    margins: Floats
    """A row for each pair, and a column for each judge."""
    probabilities: Floats
    """For each pair, the probability that A is better."""
    labels: Mapping[str, Winner]
    """The data's labels that were used, by id. They are assumed to be a random sample."""
    picked: Mapping[str, Winner]
    """Labels on pairs that the panel was unsure of. Not being random, they only serve the fit."""
    set_aside: int = 0
    """How many labels were dropped because a saved panel had been fitted on them."""
    by_vote: bool = False
    """True where the labels were too few for a fit. `probabilities` then only rank the pairs."""

    def win_rate(self) -> CorrectedWinRate | None:
        if len(self.labels) < MIN_LABELS:
            return None
        a_wins = {
            place: self.labels[pair.id] == "A"
            for place, pair in enumerate(self.pairs)
            if pair.id in self.labels
        }
        return corrected_win_rate(self.probabilities, a_wins, [p.question_hash for p in self.pairs])

    def most_doubtful(self, count: int) -> list[Pair]:
        """The unlabelled pairs whose probability is nearest a half."""
        known = {*self.picked, *(pair.id for pair in self.pairs if pair.label or pair.correction)}
        fitted_on = set(self.panel.fitted_on)
        ranked = (self.pairs[i] for i in np.argsort(abs(self.probabilities - 0.5), kind="stable"))
        known |= {pair.id for pair, margins, _ in self._arm_margins() if not margins}
        known |= {p.id for p in self.pairs for j in self.judges if p.question_hash in j.taught}
        return [p for p in ranked if p.id not in known and p.text_hash not in fitted_on][:count]

    def records(self) -> list[Record]:
        """The records to store. Each judge is an arm, and the panel is the last arm."""
        records = []
        for (pair, margins, by_order), probability in zip(
            self._arm_margins(), self.probabilities, strict=True
        ):
            verdicts = {arm: Verdict.of(margin) for arm, margin in margins.items()}
            if verdicts and not self.by_vote:
                verdicts[PANEL] = replace(verdicts[PANEL], probability=float(probability))
            record = Record(
                id=pair.id,
                category=pair.category,
                label=pair.label,
                status="ok" if verdicts else "failed",
                error=None if verdicts else _ALL_FAILED,
                verdicts=verdicts,
                rubric=None,
                orders=tuple(Order(side, margins=m) for side, m in by_order.items() if m),
                text_hash=pair.text_hash,
                lengths=pair.lengths if pair.question else None,
                question_hash=pair.question_hash,
                identical=has_identical_responses(pair),
            )
            records.append(with_inputs(record, self.judges))
        return records

    def summaries(self) -> list[RecordSummary]:
        """What the figures are computed from, in the order of `pairs`."""
        return [
            RecordSummary(
                category=pair.category,
                label=pair.label,
                error=None if margins else _ALL_FAILED,
                winners=winners_of(margins),
                a_first=winners_of(by_order["A"]),
                b_first=winners_of(by_order["B"]),
                audited=True,
                longer=longer_side(pair.lengths if pair.question else None),
                weighing=None,
                doubt=None,
                question=pair.question_hash,
                identical=has_identical_responses(pair),
                correction=pair.correction,
            )
            for pair, margins, by_order in self._arm_margins()
        ]

    def _arm_margins(self) -> Iterator[tuple[Pair, dict[str, float], dict[Side, dict[str, float]]]]:
        """Each pair, with each arm's margin from -1 to 1: overall, and by the side shown first."""
        scales = [_largest_margin(judge) for judge in self.judges]
        for pair, probability in zip(self.pairs, self.probabilities, strict=True):
            margins: dict[str, float] = {}
            by_order: dict[Side, dict[str, float]] = {side: {} for side in SIDES}
            for judge, scale in zip(self.judges, scales, strict=True):
                opinion = judge.opinions[pair.id]
                if opinion.margin is not None:
                    margins[judge.name] = opinion.margin / scale
                for side, margin in opinion.by_order.items():
                    by_order[side][judge.name] = margin / scale
            if margins:
                margins[PANEL] = 2 * float(probability) - 1
            yield pair, margins, by_order


def fit_panel(
    pairs: Sequence[Pair],
    judges: Sequence[Panelist],
    *,
    seed: int = 0,
    max_labels: int | None = None,
    picked: Mapping[str, Winner] | None = None,
    panel: Panel | None = None,
) -> PanelFit:
    """Fit a panel to `max_labels` of the labels and those `picked`, or apply a saved `panel`.

    With too few labels for a fit, the judges vote.
    """
    margins = np.array(
        [[judge.opinions[pair.id].margin_or_zero for judge in judges] for pair in pairs]
    )
    fitted_on = set(panel.fitted_on if panel else ())
    set_aside = sum(bool(pair.label) and pair.text_hash in fitted_on for pair in pairs)
    pairs = [replace(p, label=None) if fitted_on and p.text_hash in fitted_on else p for p in pairs]
    given = {pair.id: pair.label for pair in pairs if pair.label}
    labels = {id_: given[id_] for id_ in shuffled(given, seed)[:max_labels]}
    ids = {pair.id for pair in pairs}
    picked = {id_: w for id_, w in (picked or {}).items() if id_ in ids and id_ not in given}
    to_fit = {**picked, **labels}
    by_vote = not panel and sum(label != "tie" for label in to_fit.values()) < MIN_LABELS
    if panel:
        panel = panel.matched_to(judges)
        probabilities = panel.probabilities(margins)
    elif by_vote:
        equal = tuple(Member(judge.name, judge.key, 1.0, 1.0) for judge in judges)
        panel, probabilities = Panel(judges=equal, fitted_on=()), (1 + _vote_margins(margins)) / 2
    else:
        panel, probabilities = _cross_fit(pairs, judges, margins, to_fit, seed)
    return PanelFit(
        pairs, judges, panel, margins, probabilities, labels, picked, set_aside, by_vote
    )


def _cross_fit(
    pairs: Sequence[Pair],
    judges: Sequence[Panelist],
    margins: Floats,
    labels: Mapping[str, Winner],
    seed: int,
) -> tuple[Panel, Floats]:
    """The panel fitted on all the labels, and an out-of-sample probability for each pair.

    A pair whose question has a label gets its probability from a fit to the other folds.
    """
    decided = shuffled((id_ for id_, label in labels.items() if label != "tie"), seed)
    place = {pair.id: index for index, pair in enumerate(pairs)}
    rows = np.array([place[id_] for id_ in decided])
    spread = spreads(margins)
    scaled = margins / spread
    toward_label = scaled[rows] * [[1 if labels[id_] == "A" else -1] for id_ in decided]
    weights = _fit_weights(toward_label)
    log_odds = scaled @ weights
    folds = _folds(pairs, rows.tolist())
    for fold in np.unique(folds[rows]):
        held_out = folds == fold
        log_odds[held_out] = scaled[held_out] @ _fit_weights(toward_label[~held_out[rows]])
    members = tuple(
        Member(judge.name, judge.key, float(weights[i]), float(spread[i]))
        for i, judge in enumerate(judges)
    )
    # Tie labels are listed too. Otherwise a saved panel would be tested on the ties alone.
    fitted_on = tuple(sorted({p.text_hash for p in pairs if p.id in labels and p.question}))
    return Panel(judges=members, fitted_on=fitted_on), _probability_of(log_odds)


def _folds(pairs: Sequence[Pair], labelled: Sequence[int]) -> NDArray[np.int64]:
    """Each pair's fold, or -1 for none. The labelled questions are dealt to the folds in turn."""
    groups: Sequence[object] = [pair.question_hash for pair in pairs]
    if len({groups[row] for row in labelled}) == 1:
        # Holding out the only labelled question would leave nothing to fit, so hold out pairs.
        groups = range(len(pairs))
    in_turn = dict.fromkeys(groups[row] for row in labelled)
    fold_of = {group: number % _FOLDS for number, group in enumerate(in_turn)}
    return np.array([fold_of.get(group, -1) for group in groups])


def _largest_margin(judge: Panelist) -> float:
    """At least 1, so that margins which are already from -1 to 1 are left as they are."""
    margins = (m for o in judge.opinions.values() for m in (o.margin_or_zero, *o.by_order.values()))
    return max(1.0, *map(abs, margins))
