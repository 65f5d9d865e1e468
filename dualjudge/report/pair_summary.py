"""The summaries that `task=judge` and `task=criteria` print."""

from collections.abc import Mapping
from itertools import islice

from dualjudge.analysis import Arm, Consistency, Figures, Summary
from dualjudge.judging import Rubric
from dualjudge.report import audit, wording
from dualjudge.report.terminal import MAX_CATEGORIES, Cell, Terminal, standing_cell
from dualjudge.report.wording import percent, span
from dualjudge.text import counted


def show_verdicts(terminal: Terminal, summary: Summary) -> None:
    if not summary.counts.scored:
        terminal.say(wording.counts(summary.counts), "bold")
    else:
        terminal.say(f"{wording.counts(summary.counts)}\n{wording.headline(summary)}", "bold")
        _arms(terminal, summary.arms)
        _categories(terminal, summary.arms)
    terminal.gap()
    terminal.listed("Arms", audit.contests(summary))
    terminal.listed("Bias", audit.biases(summary))
    terminal.listed("Errors", audit.warning_signs(summary))
    _consistency(terminal, summary.cr)
    terminal.listed("Failed", (f"{counted(n, 'pair')}: {c}" for c, n in summary.failures.items()))


def show_rubrics(
    terminal: Terminal,
    rubrics: Mapping[str, Rubric],
    cr: Consistency | None,
    failures: Mapping[str, str],
) -> None:
    rows = []
    for category, rubric in sorted(rubrics.items())[:MAX_CATEGORIES]:
        lead = [category, f"{rubric.cr:.3f}"]
        for criterion, weight, fuzzy in zip(
            rubric.criteria, rubric.weights, rubric.fuzzy_weights, strict=True
        ):
            rows.append([*lead, criterion.name, percent(weight), percent(fuzzy)])
            lead = ["", ""]
    if rows:
        terminal.table(["category", "CR", "criterion", "weight", "fuzzy"], rows, left={0, 2})
    terminal.more(len(rubrics), "criteria_config.json")
    terminal.gap()
    _consistency(terminal, cr)
    terminal.listed("Failed", (f"{category}: {cause}" for category, cause in failures.items()))


def _arms(terminal: Terminal, arms: Mapping[str, Arm]) -> None:
    rows: list[list[Cell]]
    if any(arm.labelled for arm in arms.values()):
        header = ["arm", "accuracy", "95% interval", "against chance", "A / B / tie"]
        rows = [
            [
                name,
                percent(arm.accuracy),
                span(arm.interval),
                standing_cell(arm.against_chance),
                _wins(arm),
            ]
            for name, arm in arms.items()
        ]
    else:
        header = ["arm", "A wins", "95% interval", "B wins", "ties"]
        rows = [
            [
                name,
                percent(arm.win_rates["A"]),
                span(arm.win_intervals["A"]),
                percent(arm.win_rates["B"]),
                percent(arm.win_rates["tie"]),
            ]
            for name, arm in arms.items()
        ]
    terminal.table(header, rows)


def _categories(terminal: Terminal, arms: Mapping[str, Arm]) -> None:
    main_name, main = list(arms.items())[-1]
    if len(main.categories) < 2:
        return

    def rate(figures: Figures) -> str:
        return percent(figures.accuracy if main.labelled else figures.win_rates["A"])

    rows = [
        [
            category,
            f"{figures.scored:,}/{figures.total:,}",
            *(rate(arm.categories[category]) for arm in arms.values()),
            span(figures.interval if main.labelled else figures.win_intervals["A"]),
        ]
        for category, figures in islice(main.categories.items(), MAX_CATEGORIES)
    ]
    subject = "accuracy in" if main.labelled else "A wins in"
    terminal.table([subject, "scored", *arms, f"{main_name}'s interval"], rows)
    terminal.more(len(main.categories), "results.json")


def _consistency(terminal: Terminal, cr: Consistency | None) -> None:
    if cr:
        terminal.fact("CR", wording.consistency(cr))


def _wins(arm: Arm) -> str:
    return " / ".join(f"{count:,}" for count in arm.wins.values())
