"""The blocks that the page draws, and that the other formats show as tables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from dualjudge.analysis import Interval
from dualjudge.report.blocks.text import Figure, Table
from dualjudge.report.wording import MISSING, percent


@dataclass(frozen=True)
class RateRow:
    label: str
    value: float | None
    """From 0 to 1, unless the chart has other `limits`."""
    interval: Interval | None = None
    main: bool = False
    before: Mapping[str, str] = field(default_factory=dict)
    """Other columns by title, left of the rate. The first says what the rate was counted on."""
    after: Mapping[str, str] = field(default_factory=dict)
    text: str = ""
    """The value in words, where a percentage would be wrong."""
    number_format: str = ".1%"

    @property
    def basis(self) -> str:
        """The first other column as a phrase: "12 pairs", "rank 3", or the cell's own words."""
        title, cell = next(iter(self.before.items()), ("", ""))
        if cell[-1:].isalpha() or " of " in cell:
            return cell
        return f"{cell} {title}" if title.endswith("s") else f"{title} {cell}"

    @property
    def shown(self) -> str:
        number = MISSING if self.value is None else format(self.value, self.number_format)
        return self.text or number

    @property
    def shown_interval(self) -> str:
        ends = () if self.text else self.interval or ()
        return " to ".join(format(end, self.number_format) for end in ends)


@dataclass(frozen=True)
class RateChart(Figure):
    """A dot within its 95% interval for each row, or a bar for a row that has no interval."""

    titles: tuple[str, str]
    """What the rows are, and what the rate is: ("category", "accuracy")."""
    rows: Sequence[RateRow]
    reference: tuple[float, str] | None = None
    """A value to compare the rates with, and its name."""
    ticks: Sequence[str] = ("0%", "25%", "50%", "75%", "100%")
    limits: tuple[float, float] = (0, 1)
    """The values at the two ends of the axis."""

    def position(self, value: float) -> float:
        """How far along the axis a value is, from 0 to 1."""
        low, high = self.limits
        return min(max((value - low) / (high - low), 0), 1)

    def rescaled(self, number_format: str = ".0f") -> "RateChart":
        """The chart for values that are not rates, such as ratings, on an axis that holds them."""
        values = [v for r in self.rows for v in (r.value, *(r.interval or ())) if v is not None]
        ticks = round_ticks([*values, *(self.reference or ())[:1]])
        return replace(
            self,
            rows=[replace(row, number_format=number_format) for row in self.rows],
            ticks=[f"{tick:g}" for tick in ticks],
            limits=(ticks[0], ticks[-1]),
        )

    def as_table(self) -> Table:
        with_intervals = any(row.interval for row in self.rows)

        def cells(row: RateRow) -> list[tuple[str, str]]:
            rate = [(self.titles[1], row.shown)]
            if with_intervals:
                rate.append(("95% interval", row.shown_interval or MISSING))
            return [(self.titles[0], row.label), *row.before.items(), *rate, *row.after.items()]

        rows = [cells(row) for row in self.rows]
        header = [title for title, _ in rows[0]] if rows else self.titles
        return Table(header, [[cell for _, cell in row] for row in rows])


def round_ticks(values: Iterable[float], least_step: float = 1e-6) -> list[float]:
    """Five evenly spaced round numbers, whose range holds every finite value."""
    finite = [value for value in values if math.isfinite(value)] or [0]
    low, high = min(finite), max(finite)
    unit = 10.0 ** math.floor(math.log10(max((high - low) / 4 or 1, least_step)))
    steps = (unit * size for size in (1, 2, 3, 5, 10, 20, 30))
    step = next(s for s in steps if (math.floor(low / s) + 4) * s >= high)
    return [(math.floor(low / step) + i) * step for i in range(5)]


@dataclass(frozen=True)
class Grid(Figure):
    """Head to head: how often each row beats each column."""

    title: str
    """What the rows and columns are: "system"."""
    names: Sequence[str]
    cells: Mapping[tuple[str, str], tuple[float, int]]
    """By row and column, a win rate and its number of pairs. Two that never met have none."""

    def as_table(self) -> Table:
        def cell(row: str, column: str) -> str:
            rate, count = self.cells.get((row, column), (None, 0))
            return MISSING if rate is None else f"{percent(rate)} of {count:,}"

        rows = [[row, *(cell(row, column) for column in self.names)] for row in self.names]
        return Table([self.title, *self.names], rows)


@dataclass(frozen=True)
class LineChart(Figure):
    """Counts at each step of a setting, such as false alarms and misses at each threshold."""

    x_title: str
    steps: Sequence[str]
    """They are drawn evenly spaced."""
    series: Mapping[str, Sequence[int]]
    """Up to three."""
    marks: Mapping[int, str] = field(default_factory=dict)
    """The steps to point out, by their index: {5: "now", 7: "suggested"}."""

    @property
    def y_ticks(self) -> list[float]:
        return round_ticks([0, *(n for counts in self.series.values() for n in counts)], 1)

    def as_table(self) -> Table:
        rows = [
            [f"{step} ({self.marks[i]})" if i in self.marks else step, *(f"{n:,}" for n in counts)]
            for i, (step, *counts) in enumerate(zip(self.steps, *self.series.values(), strict=True))
        ]
        return Table([self.x_title, *self.series], rows, main_rows=list(self.marks))


@dataclass(frozen=True)
class StackedBars(Figure):
    """A bar for each row, divided by its counts."""

    title: str
    """What the rows are."""
    parts: Mapping[str, Literal["a", "b", "tie", "good", "bad", "warn"]]
    """The name and the colour of each count."""
    rows: Mapping[str, Sequence[int]]

    def as_table(self) -> Table:
        rows = [[label, *(f"{n:,}" for n in counts)] for label, counts in self.rows.items()]
        return Table([self.title, *self.parts], rows)


@dataclass(frozen=True)
class Histogram(Figure):
    bins: Sequence[str]
    """The range of each bin, in words."""
    ticks: Sequence[str]
    series: Mapping[str, Sequence[int]]
    reference: tuple[float, str] | None = None
    """A position along the axis, from 0 to 1, and its name."""

    def as_table(self) -> Table:
        rows = zip(self.bins, *self.series.values(), strict=True)
        return Table(["range", *self.series], [[b, *(f"{n:,}" for n in ns)] for b, *ns in rows])


@dataclass(frozen=True)
class Point:
    """`x`, `y` and the ends of `interval` are positions along the axes, from 0 to 1."""

    label: str
    description: str
    x: float
    y: float
    interval: Interval
    main: bool = False


@dataclass(frozen=True)
class Scatter(Figure):
    points: Sequence[Point]
    x_title: str
    x_ticks: Sequence[str]
    y_ticks: Sequence[str]

    def as_table(self) -> Table:
        return Table(["point", ""], [[p.label, p.description] for p in self.points], (0, 1))
