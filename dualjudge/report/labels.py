"""What people's labels say about the judge and its results, and what to label next."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from dualjudge.analysis import Interval
from dualjudge.analysis.agreement import FAIL, PASS, Agreement
from dualjudge.analysis.labels import Labels
from dualjudge.analysis.pairs import Arm, PairSummary
from dualjudge.analysis.review import MIN_TO_CORRECT, CorrectedWinRate, Review, ScoreAgreement
from dualjudge.data import Item, Winner
from dualjudge.report.blocks import (
    Facts,
    KeyFigure,
    Notice,
    RateChart,
    RateRow,
    Section,
    Table,
    count_link,
)
from dualjudge.report.listing import Cells, Concern, Listing
from dualjudge.report.sections import MAX_ROWS
from dualjudge.report.wording import DIFFERENCE, SCORE, left_out, number, percent, with_interval
from dualjudge.scores import ItemRecord
from dualjudge.settings import MIN_LABELS
from dualjudge.text import clipped, counted

_WIDE_INTERVAL = 0.2  # About what 100 labels give.

_HOW_TO_LABEL = "in the review queue of report.html, and add labels=labels.csv to this command"

AGREEMENT_TERMS = {
    "agreement": "The share of the random labels on which the judge's verdict is people's.",
    "kappa": "Cohen's: the agreement beyond chance. It is 1 for a judge that always agrees, and 0 "
    "for one that guesses.",
    "constant guess": "Giving people's commonest verdict every time, with no judge.",
}
_TITLE = "The judge against people"
_MISTAKES = {(PASS, FAIL): "false pass", (FAIL, PASS): "false failure"}


# Verdicts on pairs and on grades


def constant_sentence(human: Agreement) -> str:
    guess = f"always saying {human.constant_guess} would get {percent(human.constant)}"
    if human.against_constant == "can't tell" and human.agreement > human.constant:
        return f"It takes more labels to show that the judge beats a constant guess: {guess}."
    standing = {
        "better": "The judge beats",
        "worse": "The judge does worse than",
        "can't tell": "The labels don't show that the judge beats",
    }[human.against_constant]
    return f"{standing} a constant guess: {guess}."


def agreement_key_figures(human: Agreement) -> Iterator[KeyFigure]:
    note = f"on {counted(human.labelled, 'label')}"
    yield KeyFigure("Agreement", human.agreement, human.interval, "agreement", note=note)
    yield from kappa_key_figure(human)


def kappa_key_figure(human: Agreement | None) -> Iterator[KeyFigure]:
    if human and human.kappa is not None:
        yield KeyFigure("Kappa", human.kappa, None, "kappa", SCORE, "agreement beyond chance")


def with_disagreements(
    listing: Listing, human: Agreement | None, criteria: Mapping[str, Agreement]
) -> Listing:
    """The listing, with each item's kinds of disagreement, to which the tables' counts link."""
    kinds = defaultdict[str, list[str]](list)
    for criterion, found in {"": human, **criteria}.items():
        for each in found.disagreements if found else ():
            kinds[each.id].append(_kind(each.judge, each.people, criterion))

    def details(item: Item, record: ItemRecord) -> Cells:
        return listing.details(item, record) | {"disagreements": kinds.get(item.id, [])}

    def concern(item: Item, record: ItemRecord) -> Concern | None:
        own = listing.concern(item, record)
        return min(own or Concern.MISTAKE, Concern.MISTAKE) if item.id in kinds else own

    return replace(listing, details=details, concern=concern) if kinds else listing


def _kind(judge: str, people: str, criterion: str = "") -> str:
    kind = _MISTAKES.get((judge, people), f"judge {judge}, people {people}")
    return f"{kind} on {clipped(criterion, 60)}" if criterion else kind


def _count(human: Agreement, judge: str, people: str, criterion: str = "") -> str:
    count = human.count(people=people, judge=judge)
    if judge == people:
        return f"{count:,}"
    return count_link(count, {"disagreement": _kind(judge, people, criterion)})


def _verdict_table(human: Agreement) -> Table:
    names = list(human.table)
    rows = [[people, *(_count(human, judge, people) for judge in names)] for people in names]
    return Table(["people said", *(f"the judge said {name}" for name in names)], rows)


def _kappa(human: Agreement) -> str:
    return "" if human.kappa is None else f", with Cohen's kappa {human.kappa:.2f}"


# Labels on pairs


@dataclass(frozen=True)
class Reviewed:
    """A run's figures, with the labels behind them."""

    summary: PairSummary
    labels: Labels[Winner]
    review: Review

    @property
    def corrected(self) -> CorrectedWinRate | None:
        """How often A truly wins."""
        return self.review.corrected.get("A")

    @property
    def human(self) -> Agreement | None:
        return self.review.human

    @property
    def corrected_leads(self) -> bool:
        """It does not in a test of the judge: a label on every pair, and neither side ahead."""
        if not self.corrected:
            return False
        arm = self.summary.main
        standings = {arm.a_against_b, self.review.standing(arm.scored, arm.total)}
        return arm.labelled < arm.scored or bool(standings & {"better", "worse"})

    def corrected_sentence(self) -> Iterator[str]:
        if not (a := self.corrected):
            return
        counts, b = self.summary.counts, self.review.corrected["B"]
        standing = {"better": "A is ahead", "worse": "B is ahead"}.get(
            self.review.standing(counts.scored, counts.total) or "", "can't tell which is ahead"
        )
        source = f"Corrected by {counted(self.review.random, 'random label')}"
        yield (
            f"{'By the labels' if self.review.random >= counts.scored else source}, A wins "
            f"{with_interval(a.estimate, a.interval)} and B {percent(b.estimate)}: {standing}."
        )

    def sentences(self) -> Iterator[str]:
        review = self.review
        if human := self.human:
            said = [] if human.kappa is None else [f"Cohen's kappa is {human.kappa:.2f}."]
            # Where the labels split evenly, a constant guess is chance, which has its own sentence.
            if not math.isclose(human.constant, self.summary.main.chance or 0):
                said.append(constant_sentence(human))
            yield from filter(None, [" ".join(said)])
        if review.picked:
            yield (
                f"The win rates count {counted(review.picked, 'picked label')} in place of the "
                f"judge's verdict ({review.overruled:,} changed). Accuracy counts none of them."
            )
        yield from self.agreement_sentence()

    def agreement_sentence(self) -> Iterator[str]:
        if found := self.review.agreement:
            yield (
                f"On the {counted(found.pairs, 'pair')} that several people labelled, they agree "
                f"with each other on {percent(found.people)}, which is the ceiling for the judge. "
                f"It agrees with them on {percent(found.judge)}."
            )

    def notices(self) -> Iterator[Notice]:
        yield from map(Notice, self.labels.warnings)

    def section(self, by_side: bool) -> Section | None:
        rows, lines, arm = list[RateRow](), list[str](), self.summary.main
        if by_side and (rate := self.corrected) and arm.labelled < arm.scored:
            rows, lines = win_rate_rows(rate, arm, "by the verdicts")
        if found := self.review.agreement:
            rows += [
                RateRow("People agree with each other", found.people, found.people_interval),
                RateRow("The judge agrees with them", found.judge, found.judge_interval, True),
            ]
        if split := self.labels.split_random:
            lines.append(
                f"People's random labels have no majority on {counted(split, 'pair')}, where one "
                "of them is drawn by the seed."
            )
        blocks: list[Facts | Table | RateChart] = []
        if rows:
            blocks += [RateChart(("figure", "rate"), rows), Facts("Labels", lines)]
        if self.human:
            blocks.append(_verdict_table(self.human))
        if not blocks:
            return None
        return Section("What the labels say", blocks, "With 95% intervals.").page_only()

    def next_step(self) -> Iterator[str]:
        arm = self.summary.main
        wanted = min(MIN_LABELS, arm.scored) - arm.labelled
        if self.labels.looks_picked or not arm.scored:
            return
        if wanted > 0:
            pairs = counted(wanted, "more pair" if arm.labelled else "pair")
            gain = " and correct the win rate" if arm.scored > MIN_LABELS else ""
            yield f"Next: to measure the judge{gain}, label {pairs} {_HOW_TO_LABEL}."
        elif arm.against_chance == "worse":
            yield "Next: check that A and B are not swapped in the labels, or try another judge."
        elif arm.labelled < arm.scored and (rate := self.corrected) and _is_wide(rate.interval):
            yield "Next: label more pairs in the review queue, to narrow the corrected win rate."
        elif arm.correct < arm.labelled:
            wrong = counted(arm.labelled - arm.correct, "pair")
            yield f"Next: read the {wrong} where the verdict and the label differ, in report.html."


def win_rate_rows(
    corrected: CorrectedWinRate | None, arm: Arm, source: str
) -> tuple[list[RateRow], list[str]]:
    """How often A wins (corrected, by the labels alone and by `source`), and remarks on that."""
    uncorrected = RateRow(f"A wins, {source}", arm.win_rates["A"], arm.win_intervals["A"])
    if corrected is None:
        return [uncorrected], [f"Correcting that rate takes {MIN_LABELS} labels on random pairs."]
    alone = corrected.labels_alone
    rows = [
        RateRow("A wins, corrected", corrected.estimate, corrected.interval, main=True),
        RateRow(f"A wins, by the {alone.total:,} labels alone", alone.rate, alone.interval),
        uncorrected,
    ]
    return rows, [
        f"The corrected rate is as precise as {corrected.worth_labels:,.0f} labels would be.",
        "It and the labels' rate hold only if the labelled pairs were chosen at random.",
    ]


def _is_wide(bounds: Interval) -> bool:
    return bounds[1] - bounds[0] > _WIDE_INTERVAL


# Scores for graded responses


def human_sentences(human: ScoreAgreement | None, with_score: int) -> Iterator[str]:
    if human and human.corrected_mean is not None:
        corrected = with_interval(human.corrected_mean, human.corrected_interval, SCORE)
        if human.labelled >= with_score:
            yield f"People scored every response, and their mean is {corrected}."
        else:
            scores = counted(human.labelled, "random score")
            yield f"Corrected by people's {scores}, the mean score is {corrected}."


def agreement_sentences(human: Agreement | None) -> Iterator[str]:
    if human:
        agreed = human.labelled - len(human.disagreements)
        yield (
            f"On pass or fail, the judge agrees with people on {agreed:,} of "
            f"{counted(human.labelled, 'response')}{_kappa(human)}. {constant_sentence(human)}"
        )


def human_key_figures(human: ScoreAgreement | None) -> Iterator[KeyFigure]:
    if human is None:
        return
    yield from agreement_key_figures(human)
    note = f"{human.labelled:,} scored by people"
    if human.spearman is not None:
        ranks = human.spearman, human.spearman_interval
        yield KeyFigure("Rank correlation", *ranks, "spearman", SCORE, note)
    yield KeyFigure("Offset", human.offset, human.offset_interval, "offset", DIFFERENCE, note)


def human_section(human: ScoreAgreement | None, with_score: int) -> Section | None:
    if human is None:
        return None
    mistakes = (
        f"It agrees on {with_interval(human.agreement, human.interval)}, with "
        f"{counted(human.false_passes, 'false pass', 'false passes')} and "
        f"{counted(human.false_failures, 'false failure')}."
    )
    lines = [mistakes, _correlation_sentence(human), _offset_sentence(human)]
    if people := human.between_people:
        ranks = "" if people.spearman is None else f", with rank correlation {people.spearman:.2f}"
        lines.append(
            f"On {counted(people.responses, 'response')} that several people scored, two of them "
            f"differ by {people.mean_gap:.2f} on average{ranks}. A judge can't do much better."
        )
    if human.corrected_mean is None:
        lines.append(f"Correcting the mean takes scores for {MIN_TO_CORRECT} or more responses.")
    elif human.labelled < with_score:
        lines.append("The corrected mean holds only if people scored a random sample.")
    about = f"On the {counted(human.labelled, 'response')} that people scored, with 95% intervals."
    blocks = Facts("People", lines), _verdict_table(human)
    return Section(_TITLE, blocks, about, after_listing=True)


def marks_section(criteria: Mapping[str, Agreement]) -> Section | None:
    """For the criteria on which people gave random marks, with the least agreement first."""

    def cells(name: str, human: Agreement) -> dict[str, str]:
        return {
            "criterion": clipped(name, 60),
            "marks": f"{human.labelled:,}",
            "agreement": percent(human.agreement),
            "kappa": number(human.kappa, SCORE),
            "false passes": _count(human, PASS, FAIL, name),
            "false failures": _count(human, FAIL, PASS, name),
            "constant guess": percent(human.constant),
            "against it": human.against_constant,
        }

    if not criteria:
        return None
    names = sorted(criteria, key=lambda name: criteria[name].agreement)[:MAX_ROWS]
    rows = [cells(name, criteria[name]) for name in names]
    table = Table.of(rows, text_columns=(0, 7), caption=left_out(len(criteria) - len(rows)))
    about = "A false pass is a response that fails the criterion for people, and not for the judge."
    return Section(f"{_TITLE}, by criterion", [table], about, wide=True, after_listing=True)


def human_notices(human: ScoreAgreement | None) -> Iterator[Notice]:
    if human and human.spearman_interval and human.spearman_interval[1] < 0:
        yield Notice(
            "The judge ranks the responses in the opposite order to people. Check that a higher "
            "human score means a better response, and that each fault has a negative weight."
        )


def _correlation_sentence(human: ScoreAgreement) -> str:
    if human.spearman is None:
        return "There is no rank correlation: it takes three or more scores that are not all equal."
    spearman, kendall = (
        with_interval(human.spearman, human.spearman_interval, SCORE),
        number(human.kendall, SCORE),
    )
    return f"The judge's rank correlation with people is {spearman}; Kendall's τ-b is {kendall}."


def _offset_sentence(human: ScoreAgreement) -> str:
    low, high = human.offset_interval
    text = f"Its offset is {with_interval(human.offset, human.offset_interval, DIFFERENCE)}"
    if human.scale != (0, 1):
        scale = f"{human.scale[0]:g} to {human.scale[1]:g}"
        text += f", or {human.offset_on_scale:+.2f} points on people's scale of {scale}"
    if low > 0 or high < 0:
        text += f": it is {'more generous' if low > 0 else 'harsher'} than people"
    return f"{text}."
