"""The summary that `task=detect` prints."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from dualjudge.analysis import Agreement, DetectorFigures, Flags, FlagSummary, Interval, Saved
from dualjudge.detectors import Check
from dualjudge.report.terminal import MAX_CATEGORIES, Cell, Terminal, styled
from dualjudge.report.wording import dollars, percent, span
from dualjudge.text import clipped, counted

_WHOLE = "the pack"


def show_flags(terminal: Terminal, summary: FlagSummary, checks: Sequence[Check]) -> None:
    terminal.say(headline(summary), "bold")
    if checks:
        _detectors(terminal, summary.detectors)
        _categories(terminal, summary.categories)
    agreements = {name: d.agreement for name, d in summary.detectors.items() if d.agreement}
    if summary.agreement and (len(summary.detectors) > 1 or not agreements):
        agreements[_WHOLE] = summary.agreement
    if agreements:
        _agreements(terminal, agreements)
    terminal.gap()
    if summary.agreement:
        terminal.fact("Labels", against_flagging_all(summary.agreement))
    if advice := list(thresholds(summary)):
        terminal.fact("Best", "\n".join([*advice, "Fitted to these labels: try it on others."]))
    if steady := list(steadiness(summary.detectors)):
        terminal.fact("Steady", "\n".join(steady))
    terminal.listed("Flagged", (_flag(c) for c in checks if c.flagged), "verdicts.csv")
    terminal.listed("Errors", (f"{n:,} of {cause}" for cause, n in summary.failures.items()))
    if summary.saved.calls:
        terminal.fact("Saved", saved(summary.saved))


def gate(summary: FlagSummary, limit: float) -> str:
    if summary.exceeds(limit):
        return f"failed: {percent(summary.flag_rate)} is over detect.max_flag_rate={limit:g}"
    if summary.counts.scored < summary.counts.total:
        return "not passed: some responses were not fully checked"
    return f"passed: {percent(summary.flag_rate)} is within detect.max_flag_rate={limit:g}"


def headline(summary: FlagSummary) -> str:
    counts = summary.counts
    parts = [f"{summary.flagged:,} flagged", f"{summary.passed:,} passed"]
    if summary.undecided:
        parts.append(f"{summary.undecided:,} undecided")
    if counts.left:
        parts.append(f"{counts.left:,} not reached")
    lines = [f"{counted(counts.total, 'response')}: {', '.join(parts)}."]
    if summary.flag_rate is not None:
        among = " of those decided" if summary.undecided else ""
        rate = f"{percent(summary.flag_rate)} (95% interval {span(summary.interval)})"
        lines.append(f"The flag rate{among} is {rate}.")
    if counts.failed:
        lines.append(
            f"A detector failed on {counted(counts.failed, 'response')}. An error is not a pass."
        )
    return "\n".join(lines)


def _detectors(terminal: Terminal, detectors: Mapping[str, DetectorFigures]) -> None:
    rows: list[list[Cell]] = [
        [
            *(name, d.type, f"{d.flagged:,}", f"{d.passed:,}"),
            styled(f"{d.errors:,}", "red" if d.errors else ""),
            f"{d.skipped:,}",
        ]
        for name, d in detectors.items()
    ]
    terminal.table(["detector", "type", "flagged", "passed", "errors", "skipped"], rows, {0, 1})


def _categories(terminal: Terminal, categories: Mapping[str, Flags]) -> None:
    if len(categories) < 2:
        return
    rows = [
        [name, f"{f.flagged:,}/{f.flagged + f.passed:,}", percent(f.flag_rate), span(f.interval)]
        for name, f in islice(categories.items(), MAX_CATEGORIES)
    ]
    terminal.table(["category", "flagged", "rate", "95% interval"], rows)
    terminal.more(len(categories), "results.json")


def _agreements(terminal: Terminal, agreements: Mapping[str, Agreement]) -> None:
    def shown(rate: float | None, bounds: Interval | None) -> str:
        if rate is None or bounds is None:
            return "–"
        return f"{rate:.0%} " + f"({100 * bounds[0]:.0f}–{100 * bounds[1]:.0f})".rjust(8)

    rows = [
        [
            *(name, f"{a.labelled:,}", shown(a.precision, a.precision_interval)),
            *(shown(a.recall, a.recall_interval), shown(a.f1, a.f1_interval)),
        ]
        for name, a in agreements.items()
    ]
    terminal.table(["with 95% interval", "labels", "precision", "recall", "F1"], rows)


def against_flagging_all(pack: Agreement) -> str:
    bad, good = pack.caught + pack.missed, pack.labelled - pack.caught - pack.missed
    text = (
        f"the pack flags {pack.caught:,} of {counted(bad, 'bad response')}, "
        f"and {pack.false_alarms:,} of {counted(good, 'good one')}"
    )
    if pack.f1_flagging_all is None or pack.f1_interval is None or not good:
        return text
    standing = "can't be told from"
    if not pack.f1_interval[0] <= pack.f1_flagging_all <= pack.f1_interval[1]:
        standing = "beats" if pack.f1_interval[0] > pack.f1_flagging_all else "is worse than"
    return f"{text}\nIts F1 {standing} that of flagging everything, {pack.f1_flagging_all:.0%}."


def thresholds(summary: FlagSummary) -> Iterator[str]:
    judges = {name: d.agreement for name, d in summary.detectors.items() if d.threshold}
    if len(judges) > 1:
        judges["one for all judges"] = summary.agreement
    for name, a in judges.items():
        if a and a.best_threshold and a.best_f1 is not None:
            worth = f"F1 {a.best_f1:.0%}"
            if a.best_f1 <= (a.f1_flagging_all or 0):
                worth += ", no better than flagging everything"
            elif a.best_f1 == a.f1:
                worth += ", as now"
            yield f"{name}: threshold {a.best_threshold} gives {worth}"


def steadiness(detectors: Mapping[str, DetectorFigures]) -> Iterator[str]:
    for name, figures in detectors.items():
        if s := figures.steadiness:
            yield (
                f"{name}: all {s.repeats} asks agree on {s.unanimous:,} of {s.responses:,} "
                f"({span(s.interval)}); standard deviation {s.deviation:.2f}"
            )


def _flag(check: Check) -> str:
    worst = max(check.flags, key=lambda detection: (detection.status == "ok", detection.score))
    score = f" {worst.score:.2f}" if worst.scores else ""
    why = worst.reason if worst.status == "ok" else "it failed, and on_error is flag"
    return clipped(f"{check.id}  {worst.name}{score}" + (f": {why}" if why else ""), 90)


def saved(by: Saved) -> str:
    money = f" and about {dollars(by.cost)}" if by.cost else ""
    unknown = "; cost unknown" if by.cost is None else ""
    return f"{counted(by.calls, 'call')}{money}, as keywords and patterns ran first{unknown}"
