"""The pages of `task=judge` and `task=criteria`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from dualjudge.ahp import CR_LIMIT
from dualjudge.analysis import Arm, Consistency, Figures, Summary
from dualjudge.analysis.consistency import CR_BIN, CR_BINS
from dualjudge.judging import Rubric
from dualjudge.report import audit, wording
from dualjudge.report.html.blocks import Card, Histogram, Mark, Page, Plot, Stacks, Tile, present
from dualjudge.report.html.run_cards import MAX_ROWS, failures_card, left_out
from dualjudge.report.wording import percent, span
from dualjudge.text import counted


def pair_page(summary: Summary, listing: Mapping[str, object]) -> Page:
    failures = failures_card(summary.failures, "A pair that failed has no verdict.")
    if not summary.counts.scored:
        return Page(wording.counts(summary.counts), cards=present([failures]), listing=listing)
    name, main = list(summary.arms.items())[-1]
    cards = [
        arms_card(summary.arms, list(audit.contests(summary))),
        categories_card(name, main),
        _bias(summary, name, main),
        _cr(summary.cr),
        _warning_signs(summary),
        _wins(summary.arms),
        failures,
    ]
    return Page(
        wording.headline(summary),
        [wording.counts(summary.counts)],
        list(_tiles(summary, name, main)),
        present(cards),
        listing,
    )


def rubric_page(
    rubrics: Mapping[str, Rubric], cr: Consistency | None, failures: Mapping[str, str]
) -> Page:
    def card(category: str, rubric: Rubric) -> Card:
        marks = [
            Mark(criterion.name, weight, None, percent(weight), f"fuzzy {percent(fuzzy)}")
            for criterion, weight, fuzzy in zip(
                rubric.criteria, rubric.weights, rubric.fuzzy_weights, strict=True
            )
        ]
        meanings = [f"{c.name}: {c.description}" for c in rubric.criteria if c.description]
        return Card(category, f"CR {rubric.cr:.3f} before repair.", Plot(marks), meanings)

    cards = [
        *(card(*named) for named in sorted(rubrics.items())[:MAX_ROWS]),
        _cr(cr),
        failures_card(dict(Counter(failures.values()).most_common()), "These have no rubric."),
    ]
    written = f"{len(rubrics):,} of {counted(len({*rubrics, *failures}), 'category', 'categories')}"
    more = left_out(len(rubrics) - MAX_ROWS, "criteria_config.json")
    return Page(f"The judge wrote a rubric for {written}.", more, cards=present(cards))


def arms_card(arms: Mapping[str, Arm], notes: Sequence[str], kind: str = "arm") -> Card:
    name, main = list(arms.items())[-1]
    marks = [_mark(arm, figures, main, arm == name) for arm, figures in arms.items()]
    if not main.labelled:
        about = "With its 95% interval. With labels, this shows accuracy."
        return Card(f"How often A wins, by {kind}", about, Plot(marks), notes)
    about = "With its 95% interval. A tie is wrong unless the label says tie."
    return Card(f"Accuracy by {kind}", about, Plot(marks, _chance(main)), notes)


def categories_card(name: str, main: Arm) -> Card | None:
    if len(main.categories) < 2:
        return None
    largest = sorted(main.categories.items(), key=lambda item: -item[1].total)[:MAX_ROWS]
    marks = [_mark(f"{c} ({f.scored:,}/{f.total:,})", f, main, True) for c, f in largest]
    return Card(
        f"{'Accuracy' if main.labelled else 'How often A wins,'} by category",
        f"Of the {name} arm, with the pairs that were scored.",
        Plot(marks, _chance(main)),
        left_out(len(main.categories) - MAX_ROWS),
    )


def _mark(label: str, figures: Figures, whole: Arm, main: bool) -> Mark:
    if whole.labelled:
        return Mark.of(label, figures.accuracy, figures.interval, main)
    return Mark.of(label, figures.win_rates["A"], figures.win_intervals["A"], main)


def _chance(main: Arm) -> tuple[float, str] | None:
    return None if main.chance is None else (main.chance, "chance")


def _tiles(summary: Summary, name: str, main: Arm) -> Iterator[Tile]:
    if main.labelled:
        yield Tile(f"Accuracy of {name}", percent(main.accuracy), span(main.interval))
    yield Tile("A wins", percent(main.win_rates["A"]), span(main.win_intervals["A"]))
    if flips := main.bias.flips:
        yield Tile("Flips with the order", percent(flips.rate), span(flips.interval))
    if summary.cr:
        yield Tile("Median CR", f"{summary.cr.median:.3f}", f"{CR_LIMIT} or less passes")


def _bias(summary: Summary, name: str, main: Arm) -> Card:
    rates = {
        "Flips with the order": main.bias.flips,
        "The first shown wins": main.bias.first_wins,
        "The longer wins": main.bias.longer_wins,
        "The longer should win": main.bias.longer_should_win,
    }
    marks = [Mark.of(label, r.rate, r.interval, True) for label, r in rates.items() if r]
    plot = Plot(marks, (0.5, "half")) if marks else None
    about = f"What sways the {name} arm that should not."
    return Card("Bias audit", about, plot, list(audit.biases(summary)))


def _warning_signs(summary: Summary) -> Card | None:
    arm, signs = audit.signs_of(summary)
    marks = [
        Mark(name[0].upper() + name[1:], s.auc, s.interval, f"{s.auc:.2f}", "", True)
        for name, s in signs.items()
    ]
    if not marks:
        return None
    return Card(
        "Does the judge show when it is wrong?",
        f"How often the sign is stronger on a pair that {arm} gets wrong than on a right one.",
        Plot(marks, (0.5, "no link"), ("0", "0.25", "0.5", "0.75", "1")),
        list(audit.warning_signs(summary)),
    )


def _wins(arms: Mapping[str, Arm]) -> Card:
    rows = {name: [arm.wins["A"], arm.wins["tie"], arm.wins["B"]] for name, arm in arms.items()}
    parts = {"A wins": "a", "tie": "tie", "B wins": "b"}
    return Card("Who wins", "Scored pairs, by each arm's verdict.", Stacks(parts, rows))


def _cr(figures: Consistency | None) -> Card | None:
    if figures is None:
        return None
    edges = [f"{place * CR_BIN:.2f}" for place in range(CR_BINS)]
    histogram = Histogram(
        [*(f"{low} to {high}" for low, high in pairwise(edges)), f"over {edges[-1]}"],
        ["0", *edges[3::3], "more"],
        {"before repair": figures.bins, "after repair": figures.bins_repaired},
        (CR_LIMIT / (CR_BIN * CR_BINS), "limit"),
    )
    about = "Rubrics by CR. Only the CR before repair measures the judge."
    return Card("Consistency", about, histogram, wording.consistency(figures).splitlines())
