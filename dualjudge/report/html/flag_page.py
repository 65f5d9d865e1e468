"""The page of `task=detect`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from dualjudge.analysis import FlagSummary
from dualjudge.detectors import Check
from dualjudge.report import flag_summary
from dualjudge.report.html.blocks import Card, Histogram, Mark, Page, Plot, Stacks, Tile, present
from dualjudge.report.html.run_cards import MAX_ROWS, failures_card, left_out
from dualjudge.report.wording import percent, span

_TENTHS = range(10)


def flag_page(
    summary: FlagSummary,
    checks: Sequence[Check],
    limit: float | None,
    listing: Mapping[str, object],
) -> Page:
    headline, *lines = flag_summary.headline(summary).splitlines()
    if limit is not None:
        lines.append(f"Gate {flag_summary.gate(summary, limit)}.")
    cards = [
        _detectors(summary),
        _agreement(summary),
        _categories(summary),
        *_scores(summary, checks),
        failures_card(summary.failures, "An error is not a pass."),
    ]
    return Page(headline, lines, list(_tiles(summary)), present(cards), listing)


def _tiles(summary: FlagSummary) -> Iterator[Tile]:
    yield Tile("Flag rate", percent(summary.flag_rate), span(summary.interval))
    if a := summary.agreement:
        yield Tile("Precision", percent(a.precision), span(a.precision_interval))
        yield Tile("Recall", percent(a.recall), span(a.recall_interval))
    yield Tile("Undecided", f"{summary.undecided:,}", "not flagged, and a detector failed")


def _detectors(summary: FlagSummary) -> Card:
    parts = {"flagged": "bad", "passed": "good", "error": "warn", "skipped": "tie"}
    rows = {n: [d.flagged, d.passed, d.errors, d.skipped] for n, d in summary.detectors.items()}
    saved = [f"Saved {flag_summary.saved(summary.saved)}"] * bool(summary.saved.calls)
    notes = [*saved, *flag_summary.steadiness(summary.detectors)]
    return Card("Detectors", "Responses, by what each one found.", Stacks(parts, rows), notes)


def _agreement(summary: FlagSummary) -> Card | None:
    if not (pack := summary.agreement):
        return None
    own = {name: d.agreement for name, d in summary.detectors.items() if d.agreement}
    marks = [
        Mark.of("The pack's precision", pack.precision, pack.precision_interval, True),
        Mark.of("The pack's recall", pack.recall, pack.recall_interval, True),
        Mark.of("The pack's F1", pack.f1, pack.f1_interval, True),
        *(Mark.of(f"F1 of {name}", a.f1, a.f1_interval) for name, a in own.items()),
    ]
    notes = flag_summary.against_flagging_all(pack).splitlines()
    if advice := list(flag_summary.thresholds(summary)):
        notes += [*advice, "Those thresholds are fitted to these labels: try them on others."]
    return Card("Against the labels", "With 95% intervals.", Plot(marks), notes)


def _categories(summary: FlagSummary) -> Card | None:
    decided = sorted(summary.categories.items(), key=lambda c: -c[1].flagged - c[1].passed)
    marks = [
        Mark.of(f"{name} ({f.flagged + f.passed:,})", f.flag_rate, f.interval, True)
        for name, f in decided[:MAX_ROWS]
    ]
    about, more = "Of the responses that were decided.", left_out(len(decided) - MAX_ROWS)
    return Card("Flag rate by category", about, Plot(marks), more) if len(marks) > 1 else None


def _scores(summary: FlagSummary, checks: Sequence[Check]) -> Iterator[Card]:
    """A histogram for each judge. Where the labels overlap, no threshold parts them."""
    counts: Counter[tuple[str, int | None, int]] = Counter(
        (d.name, check.label, min(9, int(round(10 * d.score, 9))))
        for check in checks
        for d in check.detections
        if d.status == "ok" and d.score is not None
    )
    for name, detector in summary.detectors.items():
        series = {
            kind: [counts[name, label, tenth] for tenth in _TENTHS]
            for label, kind in ((0, "labelled good"), (1, "labelled bad"), (None, "unlabelled"))
        }
        series = {kind: column for kind, column in series.items() if any(column)}
        if detector.threshold and series:
            bins = [f"{tenth / 10} to {(tenth + 1) / 10}" for tenth in _TENTHS]
            line = (detector.threshold, "threshold")
            histogram = Histogram(bins, ["0 (good)", "0.5", "1 (bad)"], series, line)
            yield Card(f"Scores of {name}", "Responses, by the judge's score.", histogram)
