"""The report of `task=judge`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace

from dualjudge.analysis.pairs import TARGET_AGREEMENT, Arm, CascadeFigures, Figures, PairSummary
from dualjudge.report.audit import (
    RUBRIC_TERMS,
    arm_comparisons,
    bias_section,
    consistency_section,
    predictors_section,
)
from dualjudge.report.blocks import (
    Facts,
    KeyFigure,
    Link,
    Notice,
    RateChart,
    RateRow,
    Report,
    Section,
    StackedBars,
    as_details,
    count_link,
    interval_metrics,
    present,
)
from dualjudge.report.labels import AGREEMENT_TERMS, Reviewed, kappa_key_figure, with_disagreements
from dualjudge.report.listing import Listing
from dualjudge.report.sections import categories_section, failures_section, summary_fields
from dualjudge.report.wording import (
    INTERVAL_TERM,
    counts_sentence,
    percent,
    shared_questions,
    span,
    with_interval,
)
from dualjudge.text import counted

# With more categories than this, their columns would bury the others in MLflow.
_MAX_TRACKED_CATEGORIES = 50

PAIR_TERMS = {
    "verdict": "Which response the judge finds better: A, B or a tie.",
    "margin": "How far one response is ahead, from 0 (a tie) to 1. It is positive where A is.",
    "win rate": "The share of the pairs that one side wins.",
    "interval": INTERVAL_TERM,
    "label": "A person's verdict on a pair.",
    "random label": "A label on a pair drawn at random. Only these measure the judge.",
    "picked label": "A person's correction. It replaces the verdict in the win rates.",
    "corrected": "Of a win rate: with the judge's error removed, as the random labels measure it.",
    "accuracy": "The share of the labelled, scored pairs on which the verdict is the label.",
    "chance": "What tossing a coin between A and B would get.",
    "can't tell": "The pairs are too few to show a difference. It does not mean equal.",
    "scored": "Given a verdict. A pair that failed or was not reached has none.",
    "order": "Which response the judge is shown first.",
    "flip": "A verdict that changes when the responses change places.",
    "bias": "A preference for a response's position or length, whatever it says.",
    "arm": "One way to reach a verdict from the judge's replies.",
}
_ARM_TERMS = {
    "crisp": "The arm that compares the responses on weighted criteria.",
    "fuzzy": "The arm that compares them on weighted criteria, and discounts unsure judgments.",
    "direct": "The arm that scores each response with no criteria.",
    "dual": "The arm that blends fuzzy and direct, and trusts fuzzy more where the CR is low.",
    "cascade": "The arm that asks for direct scores first, and goes on only where they are close.",
}
_MAX_DISAGREEMENTS_LINKED = 10
_CASCADE_TERMS = {
    "audited": "One of the random tenth of the pairs that get the whole method, close or not.",
    "whole method": "A rubric, and comparisons and direct scores in both orders, as for dual.",
}


def judge_report(
    summary: PairSummary,
    listing: Listing | None = None,
    more: Sequence[Section | None] = (),
    reviewed: Reviewed | None = None,
    by_system: Report | None = None,
) -> Report:
    """`by_system` leads where the pairs name their systems, since A may then be any of them."""
    answer = by_system or Report(())
    has_labels = bool(summary.main.labelled)
    sentences = [*answer.summary, *_answer(summary, reviewed, by_side=not by_system)]
    sentences += reviewed.sentences() if reviewed else ()
    sentences += [line for line in count_sentences(summary) if line not in sentences]
    has_judge = not listing or listing.has_judge
    sentences += reviewed.next_step() if reviewed and has_judge else ()
    sections = [*answer.sections, *more, pair_failures(summary)]
    if summary.counts.scored:
        sections += _sections(summary, reviewed, has_labels, has_judge, by_side=not by_system)
    results = summary_fields(summary) | (_review_fields(reviewed) if reviewed else {})
    figures = _key_figures(summary, reviewed, by_side=not by_system)
    terms = PAIR_TERMS | {arm: _ARM_TERMS[arm] for arm in summary.arms if arm in _ARM_TERMS}
    if reviewed and reviewed.human:
        terms |= AGREEMENT_TERMS
    if {"crisp", "fuzzy"} & summary.arms.keys() or summary.cr:
        terms |= RUBRIC_TERMS
    return replace(
        answer,
        summary=sentences,
        key_figures=[*answer.key_figures, *as_details(figures)],
        sections=present(sections),
        listing=listing and with_disagreements(listing, reviewed.human if reviewed else None, {}),
        notices=[*answer.notices, *(reviewed.notices() if reviewed else ())],
        results={**results, **answer.results},
        metrics={**arm_metrics(summary), **answer.metrics},
        glossary={**terms, **answer.glossary},
        cases=[*answer.cases, *_cases(summary, has_labels, by_side=not by_system)],
    )


def _cases(summary: PairSummary, has_labels: bool, by_side: bool) -> Iterator[str]:
    arm = summary.main
    for side, count in arm.wins.items() if by_side else ():
        yield count_link(count, {"winner": side}, " tied" if side == "tie" else f" won by {side}")
    if has_labels:
        yield count_link(arm.labelled - arm.correct, {"filter": "Wrong"}, " wrong")
    yield count_link(summary.counts.failed, {"filter": "Failed"}, " failed")


def _answer(summary: PairSummary, reviewed: Reviewed | None, by_side: bool) -> list[str]:
    """Who wins, by people and then by the judge, and how good the judge is."""
    arm = summary.main
    if not arm.scored:
        return []
    wins = list(win_sentences(summary)) if by_side else []
    if not arm.labelled:
        return wins
    corrected = list(reviewed.corrected_sentence()) if reviewed and by_side else []
    if arm.labelled < arm.scored:
        return [*corrected, *wins, accuracy_sentence(summary)]
    # With a label on every pair, people say who wins. The table of arms has the judge's counts.
    if reviewed and reviewed.corrected_leads:
        return [*corrected, accuracy_sentence(summary)]
    return [accuracy_sentence(summary), *(corrected or wins)]


def _sections(
    summary: PairSummary,
    reviewed: Reviewed | None,
    has_labels: bool,
    has_judge: bool,
    by_side: bool,
) -> Iterator[Section]:
    """The answer's details, and then the audit. The terminal gets what bears on the answer."""
    tests_the_judge = has_labels and summary.main.labelled == summary.counts.scored
    if by_side and (categories := arm_categories_section(summary, True, tests_the_judge)):
        yield categories
    shows_accuracy = by_side and tests_the_judge
    arms = _arms_section(summary, has_labels)
    checks = [
        reviewed.section(by_side) if reviewed else None,
        arms if tests_the_judge else arms.page_only(),
        _accuracy_by_category(summary) if has_labels and not shows_accuracy else None,
        bias_section(summary) if has_judge else None,
        consistency_section(summary.cr),
        predictors_section(summary) if has_labels else None,
        _wins_section(summary.arms),
    ]
    yield from (replace(section, after_listing=True) for section in present(checks))


def _accuracy_by_category(summary: PairSummary) -> Section | None:
    section = arm_categories_section(summary, with_other_arms=True, labelled=True)
    return section and section.page_only()


def _review_fields(reviewed: Reviewed) -> dict[str, object]:
    review = {k: v for k, v in vars(reviewed.review).items() if k not in ("corrected", "human")}
    given = reviewed.labels
    taught = {"taught": sorted(given.taught)} if given.taught else {}
    random = given.random if given.looks_picked else given.from_files  # The records' don't count.
    labels = {"random": random, "picked": given.picked, **taught}
    return {
        "corrected_win_rate": reviewed.corrected,
        "human": reviewed.human,
        "review": {**review, "looks_picked": given.looks_picked, "labels": labels},
    }


def accuracy_sentence(summary: PairSummary) -> str:
    arm = summary.main
    ties = " (a tie counts as wrong)" if arm.wins["tie"] else ""
    standings = {"better": "better than chance", "worse": f"worse than chance{ties}"}
    standing = standings.get(arm.against_chance or "", "which can't be told from chance")
    right = f"{arm.correct:,} of {counted(arm.labelled, 'labelled pair')}"
    if "against_chance" in arm.undecided_by_failures:
        standing = f"which can't be told from chance, because {_could_overturn(arm)}"
    return f"The {summary.main_arm} verdict is right on {right}, {standing}."


def win_sentences(summary: PairSummary) -> Iterator[str]:
    name, arm = summary.main_arm, summary.main
    standings = {"better": "A is ahead", "worse": "B is ahead"}
    standing = standings.get(arm.a_against_b or "", "that can't be told from chance")
    if "a_against_b" in arm.undecided_by_failures:
        standing = f"can't tell which is ahead, because {_could_overturn(arm)}"
    yield (
        f"By the {name} verdict, A wins {arm.wins['A']:,} and B wins {arm.wins['B']:,}: {standing}."
    )
    ties = f", with {counted(arm.wins['tie'], 'tie')}" if arm.wins["tie"] else ""
    yield f"A's win rate is {with_interval(arm.win_rates['A'], arm.win_intervals['A'])}{ties}."


def count_sentences(summary: PairSummary) -> Iterator[str]:
    yield counts_sentence(summary.counts)
    yield from shared_questions(summary.counts.scored, summary.counts.questions)
    if summary.identical:
        yield f"Identical responses, which tie: {counted(summary.identical, 'pair')}."


def _could_overturn(arm: Arm) -> str:
    return f"the {counted(arm.total - arm.scored, 'pair')} with no verdict could overturn it"


def pair_failures(summary: PairSummary) -> Section | None:
    return failures_section(summary.failures, "pair", "A pair that failed has no verdict.")


def arm_metrics(summary: PairSummary) -> dict[str, object]:
    return {
        **{name: _metrics_of(arm) for name, arm in summary.arms.items()},
        "counts": asdict(summary.counts),
        "cr": summary.cr and asdict(summary.cr),
        "fuzzy_vs_crisp": summary.fuzzy_vs_crisp and asdict(summary.fuzzy_vs_crisp),
        "differences": {name: asdict(found) for name, found in summary.differences.items()},
    }


def _key_figures(
    summary: PairSummary, reviewed: Reviewed | None, by_side: bool
) -> Iterator[KeyFigure]:
    main = summary.main
    if by_side and reviewed and reviewed.corrected_leads and (rate := reviewed.corrected):
        yield KeyFigure("A wins, corrected", rate.estimate, rate.interval, "corrected_win_rate")
    if main.labelled:
        label, note = f"Accuracy of {summary.main_arm}", f"on {counted(main.labelled, 'label')}"
        yield KeyFigure(label, main.accuracy, main.interval, "accuracy", note=note)
        yield from kappa_key_figure(reviewed.human if reviewed else None)
    if by_side and main.scored:
        yield KeyFigure("A wins", main.win_rates["A"], main.win_intervals["A"])
    if (flips := main.bias.flips) and flips.too_few:
        note = f"of {counted(flips.total, 'pair')} shown in both orders"
        yield KeyFigure("Flips with the order", flips.count, number_format=",.0f", note=note)
    elif flips:
        yield KeyFigure("Flips with the order", flips.rate, flips.interval)


def _metrics_of(arm: Arm) -> dict[str, object]:
    bias = arm.bias
    categories = arm.categories if len(arm.categories) <= _MAX_TRACKED_CATEGORIES else {}
    return {
        **interval_metrics("accuracy", arm.accuracy, arm.interval),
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


# Accuracy and win rates, by arm and by category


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


def counted_on(figures: Figures, labelled: bool) -> dict[str, str]:
    """The column that says how many pairs a rate rests on. "26/26" would read as all right."""
    count = figures.labelled if labelled else figures.scored
    missing = figures.total - figures.scored
    text = counted(count, "label" if labelled else "pair")
    return {"based on": f"{text}, {missing:,} unscored" if missing else text}


def arm_categories_section(
    summary: PairSummary, with_other_arms: bool, labelled: bool
) -> Section | None:
    name, main = summary.main_arm, summary.main
    others = [arm for arm in summary.arms if arm != name and with_other_arms]

    def row(category: str, figures: Figures) -> RateRow:
        rates = {
            arm: rate_row(arm, summary.arms[arm].categories[category], labelled, False).shown
            for arm in others
        }
        return rate_row(category, figures, labelled, True, counted_on(figures, labelled) | rates)

    titles = "accuracy in" if labelled else "A wins in", name
    return categories_section(
        "Accuracy by category" if labelled else "How often A wins, by category",
        f"By the {name} verdict, with 95% intervals.",
        RateChart(titles, reference=chance_line(main) if labelled else None),
        main.categories,
        lambda figures: figures.total,
        row,
    )


def _arms_section(summary: PairSummary, labelled: bool) -> Section:
    def row(name: str, arm: Arm) -> RateRow:
        if labelled:
            wins = " / ".join(f"{count:,}" for count in arm.wins.values())
            after = {"against chance": arm.against_chance or "", "A / B / tie": wins}
        else:
            after = {"B wins": percent(arm.win_rates["B"]), "ties": percent(arm.win_rates["tie"])}
        return rate_row(name, arm, labelled, name == summary.main_arm, after=after)

    rows = [row(name, arm) for name, arm in summary.arms.items()]
    line = chance_line(summary.main) if labelled else None
    blocks: tuple[Facts | RateChart, ...] = (
        RateChart(("arm", "accuracy" if labelled else "A wins"), rows, line),
        *arm_comparisons(summary, labelled),
    )
    if not labelled:
        return Section("How often A wins, by arm", blocks, "With 95% intervals.")
    about = "With 95% intervals. A tie is wrong unless the label says tie."
    return Section("Accuracy by arm", blocks, about)


def _wins_section(arms: Mapping[str, Arm]) -> Section:
    rows = {name: [arm.wins["A"], arm.wins["tie"], arm.wins["B"]] for name, arm in arms.items()}
    bars = StackedBars("arm", {"A wins": "a", "tie": "tie", "B wins": "b"}, rows, detail=True)
    return Section("Who wins", [bars], "Scored pairs, by each arm's verdict.")


# What `aggregator=cascade` adds


def with_cascade(report: Report, figures: CascadeFigures) -> Report:
    """The report of a run of pairs, with the cascade's section, warning and results."""
    agreement = figures.agreement
    fields = {
        "stages": figures.stages,
        "escalated": figures.escalated,
        "calls_per_pair": figures.calls_per_pair,
        "audited": agreement.total if agreement else 0,
        "agreement": agreement and agreement.rate,
    }
    results = {**fields, "agreement_interval": agreement and agreement.interval}
    cascade = Report(
        [],
        sections=[_cascade_section(figures)] if figures.calls_per_pair else [],
        notices=[_disagreement_warning(figures)] if figures.misses_target else [],
        results={"cascade": results},
        metrics={"stopping": fields},
        glossary=_CASCADE_TERMS,
    )
    return report.followed_by(cascade)


def _cascade_section(figures: CascadeFigures) -> Section:
    links = [Link(id_, item=id_) for id_ in figures.disagreements[:_MAX_DISAGREEMENTS_LINKED]]
    blocks = (
        Facts("Cascade", list(_stage_lines(figures))),
        Facts("Audit", [_agreement_line(figures)]),
        Facts("Disagreed", links, detail=True),
    )
    about = "A random tenth of the pairs get the whole method, and its verdict, to check the rest."
    return Section("The cascade", blocks, about, after_listing=True)


def _stage_lines(figures: CascadeFigures) -> Iterator[str]:
    one, two, full = figures.stages.values()
    yield (
        f"{figures.calls_per_pair:.1f} calls a pair: {one:,} stopped at direct scores in one "
        f"order, {two:,} in both, and {full:,} got the whole method"
    )
    if figures.escalated:
        yield f"{counted(figures.escalated, 'close pair')} went to the stronger judge"


def _agreement_line(figures: CascadeFigures) -> str:
    if not (rate := figures.agreement):
        return "not checked: no pair fell in the random tenth that gets the whole method anyway"
    return (
        f"the cascade agreed with the whole method on {rate.count:,} of "
        f"{counted(rate.total, 'audited pair')} (95% interval {span(rate.interval)}); "
        f"it would have stopped early on {figures.would_stop_early:,} of them"
    )


def _disagreement_warning(figures: CascadeFigures) -> Notice:
    assert figures.agreement
    advice = "Use aggregator=dual with this judge."
    if figures.better_margin:
        advice = (
            f"Use aggregator.margin={figures.better_margin:g}, which meets that on these pairs, "
            "or aggregator=dual."
        )
    return Notice(
        f"The cascade disagreed with the whole method on {len(figures.disagreements):,} of "
        f"{counted(figures.agreement.total, 'audited pair')}, so other early verdicts may differ "
        f"too. It should agree on {TARGET_AGREEMENT:.0%}. {advice} Cached replies are reused."
    )
