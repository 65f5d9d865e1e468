"""The report of `task=judge`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from dualjudge.ahp import CR_LIMIT
from dualjudge.analysis import Arm, Figures, Summary
from dualjudge.report import audit, wording
from dualjudge.report.blocks import (
    Facts,
    KeyFigure,
    RateChart,
    RateRow,
    Report,
    Section,
    StackedBars,
    as_details,
    present,
)
from dualjudge.report.pair_listing import PairListing
from dualjudge.report.sections import MAX_ROWS, failures_section, largest, left_out, summary_fields
from dualjudge.report.wording import percent
from dualjudge.text import counted

# With more categories than this, their columns would bury the others in MLflow.
_MAX_TRACKED_CATEGORIES = 50

_ARMS = {
    "crisp": "crisp compares the responses on weighted criteria",
    "fuzzy": "fuzzy compares them on weighted criteria, and discounts unsure judgments",
    "direct": "direct scores each response with no criteria",
    "dual": "dual blends fuzzy and direct, and trusts fuzzy more when the judge was consistent",
}


def judge_report(
    summary: Summary, listing: PairListing | None = None, more: Sequence[Section | None] = ()
) -> Report:
    sentences, sections = list(count_sentences(summary)), [*more, pair_failures(summary)]
    if summary.counts.scored:
        sentences.insert(0, headline(summary))
        sections[:0] = [
            _arms(summary),
            categories_section(summary, with_other_arms=True),
            audit.bias_section(summary),
            audit.consistency_section(summary.cr),
            audit.predictors_section(summary),
            _wins(summary.arms),
        ]
    return Report(
        sentences,
        as_details(_key_figures(summary)),
        present(sections),
        listing,
        results=summary_fields(summary),
        metrics=arm_metrics(summary),
    )


def headline(summary: Summary) -> str:
    """The main arm's accuracy if there are labels, and else which side wins."""
    name, arm = summary.main_arm, summary.main
    if arm.labelled:
        ties = " (a tie counts as wrong)" if arm.wins["tie"] else ""
        standings = {"better": "better than chance", "worse": f"worse than chance{ties}"}
        standing = standings.get(arm.against_chance or "", "which can't be told from chance")
        right = f"{arm.correct:,} of {counted(arm.labelled, 'labelled pair')}"
        if "against_chance" in arm.undecided_by_failures:
            standing = f"which can't be told from chance, because {_could_overturn(arm)}"
        return f"The {name} verdict is right on {right}, {standing}."
    standings = {"better": "A is ahead", "worse": "B is ahead"}
    standing = standings.get(arm.a_against_b or "", "that can't be told from chance")
    if "a_against_b" in arm.undecided_by_failures:
        standing = f"can't tell which is ahead, because {_could_overturn(arm)}"
    return (
        f"By the {name} verdict, A wins {arm.wins['A']:,} and B wins {arm.wins['B']:,}: {standing}."
    )


def count_sentences(summary: Summary) -> Iterator[str]:
    yield wording.counts(summary.counts)
    yield from wording.clusters(summary.counts.scored, summary.counts.questions)
    if summary.identical:
        yield f"Identical responses, which tie: {counted(summary.identical, 'pair')}."


def _could_overturn(arm: Arm) -> str:
    return f"the {counted(arm.total - arm.scored, 'pair')} with no verdict could overturn it"


def rate_row(
    label: str,
    figures: Figures,
    labelled: bool,
    main: bool,
    before: Mapping[str, str] | None = None,
    after: Mapping[str, str] | None = None,
) -> RateRow:
    """Accuracy in a run that has labels, and else how often A wins."""
    if labelled:
        rate, interval = figures.accuracy, figures.interval
    else:
        rate, interval = figures.win_rates["A"], figures.win_intervals["A"]
    return RateRow(label, rate, interval, main, before or {}, after or {})


def chance_line(main: Arm) -> tuple[float, str] | None:
    return None if main.chance is None else (main.chance, "chance")


def scored(figures: Figures) -> dict[str, str]:
    return {"scored": f"{figures.scored:,}/{figures.total:,}"}


def categories_section(summary: Summary, with_other_arms: bool) -> Section | None:
    name, main = summary.main_arm, summary.main
    if len(main.categories) < 2:
        return None
    labelled = bool(main.labelled)
    others = [arm for arm in summary.arms if arm != name and with_other_arms]

    def row(category: str, figures: Figures) -> RateRow:
        rates = {
            arm: rate_row(arm, summary.arms[arm].categories[category], labelled, False).shown
            for arm in others
        }
        return rate_row(category, figures, labelled, True, before=scored(figures) | rates)

    chart = RateChart(
        ("accuracy in" if labelled else "A wins in", name),
        [row(*named) for named in largest(main.categories, lambda f: f.total).items()],
        chance_line(main),
        caption=left_out(len(main.categories) - MAX_ROWS),
    )
    title = "Accuracy by category" if labelled else "How often A wins, by category"
    return Section(title, [chart], f"By the {name} verdict, with 95% intervals.")


def pair_failures(summary: Summary) -> Section | None:
    return failures_section(
        summary.failures,
        "A pair that failed has no verdict.",
        lambda count, cause: f"{counted(count, 'pair')}: {cause}",
    )


def arm_metrics(summary: Summary) -> dict[str, object]:
    return {
        **{name: _metrics_of(arm) for name, arm in summary.arms.items()},
        "counts": asdict(summary.counts),
        "cr": summary.cr and asdict(summary.cr),
        "fuzzy_vs_crisp": summary.fuzzy_vs_crisp and asdict(summary.fuzzy_vs_crisp),
        "differences": {name: asdict(found) for name, found in summary.differences.items()},
    }


def _key_figures(summary: Summary) -> Iterator[KeyFigure]:
    main = summary.main
    if main.labelled:
        yield KeyFigure(f"Accuracy of {summary.main_arm}", main.accuracy, main.interval, "accuracy")
    if main.scored:
        yield KeyFigure("A wins", main.win_rates["A"], main.win_intervals["A"])
    if (flips := main.bias.flips) and flips.too_few:
        note = f"of {counted(flips.total, 'pair')} shown in both orders"
        yield KeyFigure("Flips with the order", flips.count, number_format=",.0f", note=note)
    elif flips:
        yield KeyFigure("Flips with the order", flips.rate, flips.interval)
    if summary.cr:
        note = f"{CR_LIMIT} or less passes"
        yield KeyFigure("Median consistency ratio", summary.cr.median, None, None, ".3f", note)


def _arms(summary: Summary) -> Section:
    labelled = bool(summary.main.labelled)

    def row(name: str, arm: Arm) -> RateRow:
        if labelled:
            wins = " / ".join(f"{count:,}" for count in arm.wins.values())
            after = {"against chance": arm.against_chance or "", "A / B / tie": wins}
        else:
            after = {"B wins": percent(arm.win_rates["B"]), "ties": percent(arm.win_rates["tie"])}
        return rate_row(name, arm, labelled, name == summary.main_arm, after=after)

    rows = [row(name, arm) for name, arm in summary.arms.items()]
    meanings = [_ARMS[name] for name in summary.arms if name in _ARMS]
    blocks = (
        RateChart(("arm", "accuracy" if labelled else "A wins"), rows, chance_line(summary.main)),
        Facts("Arms", ["an arm is one way to reach a verdict from the judge's replies", *meanings]),
        Facts("Tests", list(audit.arm_comparisons(summary))),
    )
    if not labelled:
        return Section("How often A wins, by arm", blocks, "With 95% intervals.")
    about = "With 95% intervals. A tie is wrong unless the label says tie."
    return Section("Accuracy by arm", blocks, about)


def _wins(arms: Mapping[str, Arm]) -> Section:
    rows = {name: [arm.wins["A"], arm.wins["tie"], arm.wins["B"]] for name, arm in arms.items()}
    bars = StackedBars("arm", {"A wins": "a", "tie": "tie", "B wins": "b"}, rows, detail=True)
    return Section("Who wins", [bars], "Scored pairs, by each arm's verdict.")


def _metrics_of(arm: Arm) -> dict[str, object]:
    bias, (low, high) = arm.bias, arm.interval or (None, None)
    categories = arm.categories if len(arm.categories) <= _MAX_TRACKED_CATEGORIES else {}
    return {
        "accuracy": arm.accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
        "vote_accuracy": arm.vote_accuracy,
        "win_rate": arm.win_rates,
        "bias": {
            "flips": bias.flips and bias.flips.rate,
            "first_wins": bias.first_wins and bias.first_wins.rate,
            "longer_wins": bias.longer_wins and bias.longer_wins.rate,
            "high_cr_auc": bias.high_cr and bias.high_cr.auc,
            "low_confidence_auc": bias.low_confidence and bias.low_confidence.auc,
        },
        "category_accuracy": {name: figures.accuracy for name, figures in categories.items()},
    }
