"""What random labels say: how far people agree with the judge, and its figures as corrected."""

import math
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from dualjudge.analysis.agreement import Agreement, ItemVerdict, agreement_among, pair_verdict
from dualjudge.analysis.intervals import (
    TAIL,
    Clusters,
    Finding,
    Floats,
    Interval,
    Mean,
    Question,
    Rate,
    Tally,
    Z,
    clipped_to_unit,
    interval,
    mean_of,
    rate_by_question,
)
from dualjudge.analysis.labels import LabelledRecords, Labels, labelled_pairs
from dualjudge.analysis.pairs import summarise
from dualjudge.analysis.standing import mean_difference
from dualjudge.data import Pair, Winner
from dualjudge.grading import Graded
from dualjudge.judging import Record
from dualjudge.settings import MIN_LABELS

# A few labels can show no error where some exist, so each variance assumes some that were not seen.
_UNSEEN_WRONG_WINNERS = 2
_UNSEEN_SCORE_ERROR = 0.5

# A sparse label column with at least this many labels, nearly all against the judge, is suspect.
_FEWEST_SUSPECT = 3
_SUSPECT = 0.2  # The judge's accuracy on them.

MIN_TO_CORRECT = 10
"""With fewer human scores, the mean is not corrected."""


@dataclass(frozen=True)
class _Correction:
    """People's mean over all the items, by prediction-powered inference.

    The labels' own mean is shifted by the gap between the mean prediction on all items and on the
    labelled ones, times a weight that says how well the predictions follow the labels. Useless
    predictions get no weight, and so do no harm. See Angelopoulos et al., arXiv 2301.09633, with
    the tuning of 2311.01453 (PPI++).
    """

    estimate: float
    errors: Floats
    """For each labelled item, what the weighted prediction leaves unexplained."""
    influence: Floats
    """For each item, its term in the estimate's error."""

    @classmethod
    def of(cls, predictions: Floats, rows: list[int], labels: Floats) -> "_Correction":
        """`labels` are people's values for a random few `rows` of `predictions`."""
        predicted = predictions[rows]
        spread = float(np.var(predicted, ddof=1))
        slope = float(np.cov(labels, predicted)[0, 1]) / spread if spread > 1e-12 else 0.0
        # With a weight above 1, a few extreme predictions would swing the estimate.
        weight = clipped_to_unit(slope)
        errors = labels - weight * predicted
        influence = weight * (predictions - predictions.mean()) / len(predictions)
        influence[rows] += (errors - errors.mean()) / len(rows)
        estimate = labels.mean() + weight * (predictions.mean() - predicted.mean())
        return cls(float(estimate), errors, influence)


@dataclass(frozen=True)
class CorrectedWinRate:
    """A's corrected win rate. It is valid only if the labelled pairs were chosen at random."""

    estimate: float
    interval: Interval
    labels_alone: Rate
    worth_labels: float
    """How many labels it would take to get as narrow an interval with no judge."""
    questions: int = 0
    """How many different questions the pairs have, labelled or not."""


def corrected_win_rate(
    probabilities: Floats, a_wins: Mapping[int, bool], questions: Sequence[str] | None = None
) -> CorrectedWinRate:
    """From a prediction for every pair, and the true outcome at the indices of a random few.

    With no `questions`, the pairs are independent.
    """
    alone = rate_by_question(
        (questions[i] if questions else None, won) for i, won in a_wins.items()
    )
    if alone and alone.total == len(probabilities):
        return CorrectedWinRate(alone.rate, alone.interval, alone, alone.total, alone.questions)
    if alone is None or alone.total < 3:
        raise ValueError("A corrected win rate needs at least three labels.")
    labels, pairs, rows = alone.total, len(probabilities), list(a_wins)
    truth = np.array([*a_wins.values()], float)
    fit = _Correction.of(probabilities, rows, truth)
    estimate = clipped_to_unit(fit.estimate)

    label_variance = float(np.var(truth, ddof=1))
    error_variance = (labels * float(np.var(fit.errors)) + _UNSEEN_WRONG_WINNERS) / (labels - 2)
    unexplained = min(error_variance, label_variance)
    variance = label_variance / pairs + (1 / labels - 1 / pairs) * unexplained
    worth = label_variance / variance if label_variance else labels
    if not questions or len(set(questions)) == pairs:
        # The exact interval for that many labels stays within 0 and 1, unlike a normal one.
        bounds = interval(estimate * worth, worth) or alone.interval
        return CorrectedWinRate(estimate, bounds, alone, worth, pairs)

    # The same interval over questions.
    _, cluster = np.unique(questions, return_inverse=True)
    sizes = np.bincount(cluster[rows], minlength=cluster.max() + 1) * worth / labels
    sums = estimate * sizes + worth * np.bincount(cluster, fit.influence)
    bounds = Clusters(sizes, sums).interval() or alone.interval
    worth = labels * (_width(alone.interval) / _width(bounds)) ** 2
    return CorrectedWinRate(estimate, bounds, alone, worth, len(sizes))


def _width(bounds: Interval) -> float:
    return bounds[1] - bounds[0]


def corrected_mean(
    scores: Floats, questions: NDArray[np.int64], rows: list[int], human: Floats
) -> Mean | None:
    """The mean that people would give, from their scores for a random few `rows` of the judge's."""
    _, cluster = np.unique(questions, return_inverse=True)
    if (labelled := len(set(cluster[rows]))) < 3:
        return None
    fit = _Correction.of(scores, rows, human)
    estimate, by_question = fit.estimate, np.bincount(cluster, fit.influence)
    variance = math.fsum(by_question**2) + (_UNSEEN_SCORE_ERROR / labelled) ** 2
    freedom = labelled - 2  # The mean and the weight were both fitted.
    reach = float(stdtrit(freedom, 1 - TAIL)) * math.sqrt(variance * labelled / freedom)
    bounds = clipped_to_unit(estimate - reach), clipped_to_unit(estimate + reach)
    return Mean(clipped_to_unit(estimate), bounds, len(scores), int(cluster.max()) + 1)


@dataclass(frozen=True)
class WinnerAgreement:
    """On the scored pairs that several people labelled at random. It is the judge's ceiling."""

    pairs: int
    people: float
    """How often two people give a pair the same label."""
    people_interval: Interval | None
    judge: float
    """How often the judge gives a pair the same label as a person."""
    judge_interval: Interval | None


@dataclass(frozen=True)
class Review:
    random: int
    """The scored pairs that have a random label."""
    picked: int
    """The pairs whose verdict a picked label replaces."""
    overruled: int
    """Those of them on which the judge said otherwise, or failed."""
    agreement: WinnerAgreement | None
    corrected: Mapping[Winner, CorrectedWinRate]
    """How often A and B truly win. Empty with too few random labels."""
    human: Agreement | None
    """The judge's verdicts against the random labels."""

    def standing(self, scored: int, total: int) -> Finding | None:
        """A against B by the corrected rates, if it holds whoever wins the unscored pairs."""
        if not self.corrected:
            return None
        a, b = self.corrected["A"].interval, self.corrected["B"].interval
        missing = (total - scored) / scored
        if a[0] > b[1] + missing:
            return "better"
        return "worse" if b[0] > a[1] + missing else "can't tell"


def without_corrections(
    labels: Labels[Winner], pairs: Sequence[Pair], records: Mapping[str, Record], arm: str
) -> Labels[Winner]:
    """Without a partly filled column that has no `how`, if its labels go against the judge.

    It is tested alone, since other random labels would hide that it holds corrections.
    """
    assumed = labels.assumed_random
    if not assumed or all(pair.id in assumed for pair in pairs):
        return labels
    alone = labelled_pairs(pairs, Labels(assumed)), LabelledRecords(records, assumed).values()
    found = summarise(*alone, [arm], "one").main
    is_wrong = found.against_chance == "worse" or found.correct <= _SUSPECT * found.labelled
    if not (is_wrong and _FEWEST_SUSPECT <= found.labelled < found.scored):
        return labels
    warning = (
        f"Only {found.labelled:,} of the {found.scored:,} scored pairs have a label in the data, "
        f"and {found.labelled - found.correct:,} of those differ from the verdict. They look like "
        "corrections, which can't measure a judge. Add a column how to the data, with picked "
        "beside a correction and random beside a label drawn at random."
    )
    random = {i: w for i, w in labels.random.items() if i not in assumed or i in labels.from_files}
    return replace(labels, random=random, looks_picked=True, warnings=[warning, *labels.warnings])


def review_of(records: Mapping[str, Record], labels: Labels[Winner]) -> Review:
    """`records` hold the judge's own verdicts."""
    winners, questions = dict[str, Winner](), dict[str, str]()
    for id_ in records if labels.random else labels.picked:
        if (record := records.get(id_)) and record.verdicts:
            winners[id_], questions[id_] = record.verdict.winner, record.question_hash or id_
    picked = {id_: label for id_, label in labels.picked.items() if id_ in records}
    truth = {i: labels.random[id_] for i, id_ in enumerate(winners) if id_ in labels.random}

    def corrected(side: Winner) -> CorrectedWinRate:
        # A correction is left out: it was made after seeing the verdict, so it is not random.
        predicted = np.array([float(winner == side) for winner in winners.values()])
        won = {index: label == side for index, label in truth.items()}
        return corrected_win_rate(predicted, won, list(questions.values()))

    rates: dict[Winner, CorrectedWinRate] = {}
    if truth and len(truth) >= min(MIN_LABELS, len(winners)):
        a, b = corrected("A"), corrected("B")
        # Each is estimated alone, so the two could add up to over 100%.
        rates = {"A": a, "B": replace(b, estimate=min(b.estimate, 1 - a.estimate))}
    shared = [
        (questions[i], winners[i], votes) for i, votes in labels.votes.items() if i in winners
    ]
    return Review(
        random=len(truth),
        picked=len(picked),
        overruled=sum(winners.get(id_) != label for id_, label in picked.items()),
        agreement=_winner_agreement(shared),
        corrected=rates,
        human=agreement_among(
            pair_verdict(records[i], label) for i, label in labels.random.items() if i in records
        ),
    )


def _winner_agreement(
    shared: Sequence[tuple[Question, Winner, Sequence[Winner]]],
) -> WinnerAgreement | None:
    if not shared:
        return None
    people, judge = Tally(), Tally()
    for question, winner, votes in shared:
        people.add(question, fmean(one == other for one, other in combinations(votes, 2)))
        judge.add(question, fmean(vote == winner for vote in votes))
    return WinnerAgreement(
        len(shared),
        fmean(people.values),
        people.clusters().interval(),
        fmean(judge.values),
        judge.clusters().interval(),
    )


@dataclass(frozen=True)
class PeopleAgreement:
    """How well two people agree with each other, which is about the most that a judge can reach."""

    responses: int
    spearman: float | None
    mean_gap: float


@dataclass(frozen=True)
class ScoreAgreement(Agreement):
    """The agreement on pass or fail, and how the scores themselves compare."""

    spearman: float | None
    """A correlation is None where the judge or the people gave every response the same score."""
    spearman_interval: Interval | None
    kendall: float | None
    """Kendall's τ-b."""
    pearson: float | None
    offset: float
    """The judge's score less people's, from 0 to 1. It is positive for a generous judge."""
    offset_interval: Interval
    offset_on_scale: float
    """The same in points of `scale`."""
    scale: Interval
    labels_interval: Interval
    """Of people's mean, from their scores alone."""
    corrected_mean: float | None
    corrected_interval: Interval | None
    corrected_pass_rate: float | None
    """The share of the responses that would pass on people's scores."""
    labels_pass_interval: Interval
    """Of that share, from their scores alone."""
    between_people: PeopleAgreement | None


@dataclass
class ScoreAgreementTally:
    """Collects every score, and people's scores for some of them."""

    scores: "array[float]" = field(default_factory=lambda: array("d"))
    questions: "array[int]" = field(default_factory=lambda: array("q"))
    rows: list[int] = field(default_factory=list)
    judge: "array[float]" = field(default_factory=lambda: array("d"))
    alone: Tally = field(default_factory=Tally)
    """People's scores."""
    passed: "array[float]" = field(default_factory=lambda: array("d"))
    passed_by_people: "array[float]" = field(default_factory=lambda: array("d"))
    offsets: Tally = field(default_factory=Tally)
    offsets_from_zero: Tally = field(default_factory=Tally)
    """With the judge's negative scores taken as 0, for people whose scale ends there."""
    several: list[Sequence[float]] = field(default_factory=list)
    """The scores of each response that several people scored."""
    verdicts: list[ItemVerdict] = field(default_factory=list)
    """Those of the labelled responses."""

    def add(
        self, record: Graded, label: float | None, votes: Sequence[float], label_passes: bool
    ) -> None:
        """`record` is the judge's own. A correction is not random, and would count twice."""
        if record.score is None:
            return
        if label is not None:
            if votes:
                self.several.append(votes)
            self.rows.append(len(self.scores))
            self.judge.append(record.score)
            self.passed_by_people.append(label_passes)
            self.alone.add(record.question_hash, label)
            self.offsets.add(record.question_hash, record.score - label)
            self.offsets_from_zero.add(record.question_hash, max(record.score, 0) - label)
        self.scores.append(record.score)
        self.passed.append(bool(record.passed))
        self.questions.append(hash(record.question_hash))

    def agreement(self, scale: Interval) -> ScoreAgreement | None:
        ends_at_zero = min(self.alone.values, default=0) >= 0
        offset = mean_difference(self.offsets_from_zero if ends_at_zero else self.offsets)
        alone = mean_of(self.alone)
        questions = np.array(self.questions)
        labelled = questions[self.rows].tolist()
        passes = rate_by_question(zip(labelled, map(bool, self.passed_by_people), strict=True))
        on_passing = agreement_among(self.verdicts)
        if not (offset and alone and passes and on_passing):
            return None
        judge, human = np.array(self.judge), np.array(self.alone.values)
        corrected, pass_rate = None, None
        if offset.count >= MIN_TO_CORRECT:
            corrected = corrected_mean(np.array(self.scores), questions, self.rows, human)
            by_judge, by_people = np.array(self.passed), np.array(self.passed_by_people)
            pass_rate = clipped_to_unit(_Correction.of(by_judge, self.rows, by_people).estimate)
        elif offset.count == len(self.scores):
            corrected, pass_rate = alone, passes.rate
        spearman, kendall, pearson = _correlations(judge.clip(0) if ends_at_zero else judge, human)
        return ScoreAgreement(
            **vars(on_passing),
            spearman=spearman,
            spearman_interval=_rank_interval(spearman, offset.questions),
            kendall=kendall,
            pearson=pearson,
            offset=offset.mean,
            offset_interval=offset.interval,
            offset_on_scale=offset.mean * (scale[1] - scale[0]),
            scale=scale,
            labels_interval=alone.interval,
            corrected_mean=corrected.mean if corrected else None,
            corrected_interval=corrected.interval if corrected else None,
            corrected_pass_rate=pass_rate,
            labels_pass_interval=passes.interval,
            between_people=_between_people(self.several),
        )


def _correlations(one: Floats, other: Floats) -> tuple[float | None, float | None, float | None]:
    """Spearman's, Kendall's and Pearson's."""
    one, other = one.round(9), other.round(9)  # Or rounding errors would break ties.
    if len(one) < 3 or not (np.ptp(one) and np.ptp(other)):
        return None, None, None
    from scipy.stats import kendalltau, pearsonr, spearmanr

    spearman, kendall, pearson = (
        float(f(one, other)[0]) for f in (spearmanr, kendalltau, pearsonr)
    )
    return spearman, kendall, pearson


def _rank_interval(spearman: float | None, questions: int) -> Interval | None:
    """Fisher's interval, with Bonett and Wright's variance for ranks. A prompt counts once."""
    if spearman is None or questions <= 3:
        return None
    nearly_one = 1 - 1 / questions**2  # A perfect correlation in a sample leaves some doubt.
    centre = math.atanh(min(nearly_one, max(-nearly_one, spearman)))
    reach = Z * math.sqrt((1 + spearman**2 / 2) / (questions - 3))
    return min(spearman, math.tanh(centre - reach)), max(spearman, math.tanh(centre + reach))


def _between_people(several: Sequence[Sequence[float]]) -> PeopleAgreement | None:
    if not several:
        return None
    one, other = np.array([two for scores in several for two in combinations(scores, 2)]).T
    spearman, _, _ = _correlations(one, other)
    return PeopleAgreement(len(several), spearman, float(np.abs(one - other).mean()))
