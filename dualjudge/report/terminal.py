"""The summary that a run prints."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dualjudge.analysis import Arm, Consistency, Estimate, Figures, Summary
from dualjudge.judging import Rubric
from dualjudge.report import wording
from dualjudge.report.wording import dollars, percent, span
from dualjudge.text import counted

_MAX_CATEGORIES = 20
_MAX_CAUSES = 5
_LABEL_WIDTH = 8
_STANDING_STYLES = {"better": "green", "worse": "red", "can't tell": "yellow"}


class Terminal:
    """Everything goes through `_text`, so users' and models' text is never markup or an escape."""

    def __init__(self) -> None:
        self._console = Console(highlight=False)

    def heading(self, *parts: str) -> None:
        self._console.print(Text.assemble(("DualJudge  ", "bold"), _text(" · ".join(parts))))

    def say(self, message: str, style: str = "", wrap: bool = True) -> None:
        self._console.print()
        self._console.print(
            _text(message, style), soft_wrap=not (wrap and self._console.is_terminal)
        )

    def fact(self, label: str, value: str) -> None:
        """A labelled line. It is never wrapped, so that a path can be copied whole."""
        indented = value.replace("\n", "\n" + " " * _LABEL_WIDTH)
        line = Text.assemble((label.ljust(_LABEL_WIDTH), "bold"), _text(indented))
        self._console.print(line, soft_wrap=True)

    def summary(self, summary: Summary) -> None:
        if not summary.counts.scored:
            self.say(wording.counts(summary.counts), "bold")
        else:
            self.say(f"{wording.counts(summary.counts)}\n{wording.headline(summary)}", "bold")
            self._arms(summary.arms)
            self._categories(summary.arms)
        self._console.print()
        if summary.fuzzy_vs_crisp and summary.counts.scored:
            self.fact("Fuzzy", wording.fuzzy_against_crisp(summary.fuzzy_vs_crisp))
        self._consistency(summary.cr)
        self._failures((counted(n, "pair"), cause) for cause, n in summary.failures.items())

    def rubrics(
        self, rubrics: Mapping[str, Rubric], cr: Consistency | None, failures: Mapping[str, str]
    ) -> None:
        rows = []
        for category, rubric in sorted(rubrics.items())[:_MAX_CATEGORIES]:
            lead = [category, f"{rubric.cr:.3f}"]
            for criterion, weight, fuzzy in zip(
                rubric.criteria, rubric.weights, rubric.fuzzy_weights, strict=True
            ):
                rows.append([*lead, criterion.name, percent(weight), percent(fuzzy)])
                lead = ["", ""]
        if rows:
            self._table(["category", "CR", "criterion", "weight", "fuzzy"], rows, left={0, 2})
        self._more(len(rubrics), "criteria_config.json")
        self._console.print()
        self._consistency(cr)
        self._failures(failures.items())

    def estimate(
        self, estimate: Estimate, waiting: int, total: int, max_cost: float | None
    ) -> None:
        ends, price = (estimate.least, estimate.most), estimate.price
        self.say(f"{waiting:,} of {counted(total, 'pair')} to judge. No call was made.", "bold")
        rows = [
            ["calls", *(f"{end.calls:,}" for end in ends)],
            ["tokens in", *(f"{end.input_tokens:,}" for end in ends)],
            ["tokens out", *(f"{end.output_tokens:,}" for end in ends)],
            ["cost", *("unknown" if end.cost is None else dollars(end.cost) for end in ends)],
        ]
        self._table(["estimate", "least", "most"], rows)
        self._console.print()
        if cached := min(end.cached for end in ends):
            self.fact("Cached", f"{counted(cached, 'reply', 'replies')}, not counted above")
        self.fact(
            "Price",
            f"{dollars(price.input)} in and {dollars(price.output)} out, for a million tokens"
            if price
            else "unknown. Give provider.input_price and .output_price, for a million tokens.",
        )
        if max_cost is not None:
            self.fact("Budget", wording.budget(estimate, max_cost))
        if estimate.most.calls:
            self.fact("Range", wording.basis(estimate))

    def _arms(self, arms: Mapping[str, Arm]) -> None:
        rows: list[list[str | Text]]
        if any(arm.labelled for arm in arms.values()):
            header = ["arm", "accuracy", "95% interval", "against chance", "A / B / tie"]
            rows = [
                [
                    name,
                    percent(arm.accuracy),
                    span(arm.interval),
                    _text(
                        arm.against_chance or "", _STANDING_STYLES[arm.against_chance or "worse"]
                    ),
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
        self._table(header, rows)

    def _categories(self, arms: Mapping[str, Arm]) -> None:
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
            for category, figures in islice(main.categories.items(), _MAX_CATEGORIES)
        ]
        subject = "accuracy in" if main.labelled else "A wins in"
        self._table([subject, "scored", *arms, f"{main_name}'s interval"], rows)
        self._more(len(main.categories), "results.json")

    def _more(self, categories: int, file: str) -> None:
        if categories > _MAX_CATEGORIES:
            self._console.print(f"and {categories - _MAX_CATEGORIES:,} more in {file}")

    def _consistency(self, cr: Consistency | None) -> None:
        if cr:
            self.fact("CR", wording.consistency(cr))

    def _failures(self, failures: Iterable[tuple[str, str]]) -> None:
        lines = [f"{subject}: {cause}" for subject, cause in failures]
        if len(lines) > _MAX_CAUSES:
            lines[_MAX_CAUSES:] = [f"and {len(lines) - _MAX_CAUSES:,} more in results.json"]
        if lines:
            self.fact("Failed", "\n".join(lines))

    def _table(
        self,
        header: Sequence[str],
        rows: Iterable[Sequence[str | Text]],
        left: Iterable[int] = (0,),
    ) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, title in enumerate(header):
            if index in left:
                table.add_column(_text(title), overflow="fold")
            else:
                table.add_column(_text(title), justify="right", no_wrap=True)
        for row in rows:
            table.add_row(*(cell if isinstance(cell, Text) else _text(cell) for cell in row))
        self._console.print()
        self._console.print(table)


def _wins(arm: Arm) -> str:
    return " / ".join(f"{count:,}" for count in arm.wins.values())


def _text(text: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text), style)
