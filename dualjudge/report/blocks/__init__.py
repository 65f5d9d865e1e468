"""The parts of a report. They know no output format, and every string in them is plain text."""

from dualjudge.report.blocks.charts import (
    Grid,
    Histogram,
    LineChart,
    Point,
    RateChart,
    RateRow,
    Scatter,
    StackedBars,
    round_ticks,
)
from dualjudge.report.blocks.report import KeyFigure, Notice, Report, Section, as_details, present
from dualjudge.report.blocks.text import Block, Facts, Figure, Link, Table, notes

__all__ = [
    "Block",
    "Facts",
    "Figure",
    "Grid",
    "Histogram",
    "KeyFigure",
    "LineChart",
    "Link",
    "Notice",
    "Point",
    "RateChart",
    "RateRow",
    "Report",
    "Scatter",
    "Section",
    "StackedBars",
    "Table",
    "as_details",
    "notes",
    "present",
    "round_ticks",
]
