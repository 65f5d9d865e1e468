"""The report of `task=align`: whether the candidate is better, its rules, and what they changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from dualjudge.analysis import Counts
from dualjudge.analysis.alignment import USUAL_GAIN, AlignmentTest, Trial, alignment_test
from dualjudge.judging.learning import Rule
from dualjudge.report.blocks import (
    Facts,
    KeyFigure,
    Link,
    Notice,
    RateChart,
    RateRow,
    Report,
    Section,
    Table,
    as_details,
    present,
)
from dualjudge.report.listing import Listing
from dualjudge.report.sections import MAX_ROWS, failures_section
from dualjudge.report.wording import counts_sentence, left_out, listed, p_value, percent, points
from dualjudge.text import clipped, counted


@dataclass(frozen=True)
class Learnt:
    rules: Sequence[Rule]
    threshold: float | None
    """The new pass mark, if it moved."""
    cases: int
    disagreements: int
    earlier_candidates: int
    """Those that some of the same labels have tested."""
    settings: str
    """Those that adopt it."""


def align_report(
    trials: Sequence[Trial],
    learnt: Learnt,
    listing: Listing,
    counts: Counts,
    failures: Mapping[str, int],
) -> Report:
    """A test that was stopped has no figures, since a look at it could decide when to stop."""
    test = None if counts.left else alignment_test(trials)
    remark = "A missing verdict counts against a finding."
    # They are both judges' failures, and the list has only the candidate's.
    failed = failures_section(failures, "verdict", remark, are_listed=False)
    about = {key: value for key, value in vars(learnt).items() if key != "settings"}
    if test is None:
        summary = ["The candidate has not been tested yet.", counts_sentence(counts, listing.unit)]
        if not trials:
            summary = ["The candidate can't be tested, since none of the test's labels holds."]
        sections = present([_rules(learnt), failed])
        return Report(
            summary, (), sections, listing, results={"align": {**about, "advised": False}}
        )
    figures = [
        KeyFigure("Agreement after", test.after, test.after_interval),
        KeyFigure("Agreement before", test.before, test.before_interval),
    ]
    by_id = {trial.id: trial for trial in trials}
    sections = present(
        [
            _agreement(test),
            _rules(learnt),
            _changed("Broke", [by_id[id_] for id_ in test.broken], listing),
            _changed("Fixed", [by_id[id_] for id_ in test.fixed], listing),
            failed,
        ]
    )
    metrics = {name: getattr(test, name) for name in ("before", "after", "constant", "tested")}
    return Report(
        list(_sentences(test, learnt, listing.unit)),
        as_details(figures),
        sections,
        listing,
        list(_notices(test, learnt)),
        results={"align": {**vars(test), "advised": test.advised, **about}},
        metrics={"align": {**metrics, "fixed": len(test.fixed), "broken": len(test.broken)}},
    )


def _sentences(test: AlignmentTest, learnt: Learnt, unit: str) -> Iterator[str]:
    unseen = f"{counted(test.tested, unit)} with questions that it did not learn from"
    if not (learnt.rules or learnt.threshold is not None):
        cause = "wrote no rule" if learnt.disagreements else "agrees with every teaching label"
        yield f"Nothing was learnt, since the judge {cause}. Keep it as it is."
        yield f"It agrees with {percent(test.before)} of {counted(test.tested, 'test label')}."
        return
    finding = f"The candidate is {test.standing} than the old judge"
    if test.standing == "can't tell":
        finding = "Can't tell whether the candidate is better than the old judge"
    yield (
        f"{finding}: agreement with people went from {percent(test.before)} to "
        f"{percent(test.after)}, on {unseen}."
    )
    low, high = map(points, test.gain_interval)
    yield (
        f"It fixed {len(test.fixed):,} and broke {len(test.broken):,}: "
        f"{points(test.after - test.before)} points ({low} to {high}), {p_value(test.p_value)}."
    )
    if test.unjudged:
        more = counted(test.unjudged, f"more {unit}")
        yield f"{more} lacked a verdict, which counts against a finding."
    if test.after <= test.constant:
        yield (
            f"It does no better than always saying {test.constant_guess}, which agrees on "
            f"{percent(test.constant)}."
        )
    if not test.advised:
        yield f"Keep the old judge. {_to_settle(test)}".strip()


def _to_settle(test: AlignmentTest) -> str:
    if test.before == 1:
        return "It agrees with every test label."
    if not test.labels_needed:
        return ""
    labels = f"{test.labels_needed:,} random labels in all"
    if test.after > test.before:
        return f"If the gain is real, about {labels} would settle it."
    gain = f"gain of {100 * USUAL_GAIN:.0f} points"
    if test.gain_interval[1] < USUAL_GAIN:
        return f"The test rules out a {gain}, so notes may help more than new labels would."
    return f"A true {gain} takes about {labels} to show."


def _notices(test: AlignmentTest, learnt: Learnt) -> Iterator[Notice]:
    if learnt.earlier_candidates:
        earlier = counted(learnt.earlier_candidates, "earlier candidate")
        yield Notice(
            f"These test labels have already judged {earlier}. Each try is another chance "
            "to pass by luck, so confirm a gain on new labels."
        )
    if test.advised:
        advice = "Adopt it: read rubric.yaml, commit a copy, and replace the task's settings with"
        yield Notice(f"{advice}\n{learnt.settings}", "advice")


def _agreement(test: AlignmentTest) -> Section:
    rows = [
        RateRow("the old judge", test.before, test.before_interval),
        RateRow("the candidate", test.after, test.after_interval, main=True),
        RateRow(f"always {test.constant_guess}", test.constant),
    ]
    about = "On the test's labels. The two judges met the same items, so the test is paired."
    return Section("Agreement with people", [RateChart(("judge", "agreement"), rows)], about)


def _rules(learnt: Learnt) -> Section | None:
    lines = [
        rule.rule + (f" (From {listed(rule.ids, 3)}.)" if rule.ids else "") for rule in learnt.rules
    ]
    if learnt.threshold is not None:
        lines.append(f"The pass mark moves to {learnt.threshold}.")
    about = (
        f"From {counted(learnt.cases, 'teaching case')}, with "
        f"{counted(learnt.disagreements, 'disagreement')}."
    )
    return Section("What it learnt", [Facts("Learnt", lines)], about) if lines else None


def _changed(verb: str, trials: Sequence[Trial], listing: Listing) -> Section | None:
    if not trials:
        return None
    shown = {trial.id: trial for trial in trials[:MAX_ROWS]}
    rows = [
        [
            Link(clipped(trial.id, 40), item=trial.id),
            clipped(" ".join((item.question or item.answers[0].text).split()), 160),
            *map(str, (trial.people, trial.before, trial.after)),
        ]
        for item in listing.items
        if (trial := shown.get(item.id))
    ]
    header, more = ["id", "question", "people", "before", "after"], len(trials) - len(rows)
    blocks = (
        Table(header, rows, range(5), caption=left_out(more), detail=True),
        Facts(verb, [listed(trial.id for trial in trials)], text_only=True),
    )
    return Section(f"What it {verb.lower()}", blocks, wide=True)
