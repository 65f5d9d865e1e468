"""What a page is made of. Every string here is plain text, and every position runs from 0 to 1."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from dualjudge.analysis import Interval
from dualjudge.report.wording import percent, span


@dataclass(frozen=True)
class Mark:
    label: str
    value: float | None
    interval: Interval | None
    shown: str
    aside: str
    main: bool = False

    @classmethod
    def of(
        cls, label: str, rate: float | None, interval: Interval | None, main: bool = False
    ) -> "Mark":
        return cls(label, rate, interval, percent(rate), span(interval) if interval else "", main)


@dataclass(frozen=True)
class Plot:
    """A row for each mark: a dot within its interval, or with none a bar."""

    marks: Sequence[Mark]
    line: tuple[float, str] | None = None
    """A value to judge them by, and its name."""
    ticks: Sequence[str] = ("0%", "25%", "50%", "75%", "100%")


@dataclass(frozen=True)
class Stacks:
    """A bar for each row, divided by its counts."""

    parts: Mapping[str, str]
    """Each part's name, and its colour's in the style sheet."""
    rows: Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Histogram:
    bins: Sequence[str]
    """Each one's range, in words."""
    ticks: Sequence[str]
    series: Mapping[str, Sequence[int]]
    line: tuple[float, str] | None = None


@dataclass(frozen=True)
class Point:
    label: str
    title: str
    x: float
    y: float
    interval: Interval
    main: bool = False


@dataclass(frozen=True)
class Scatter:
    points: Sequence[Point]
    x_title: str
    x_ticks: Sequence[str]
    y_ticks: Sequence[str]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)
    main_rows: Sequence[int] = ()


Figure = Plot | Stacks | Histogram | Scatter | Table


@dataclass(frozen=True)
class Card:
    title: str
    about: str = ""
    figure: Figure | None = None
    notes: Sequence[str] = ()
    wide: bool = False
    folded: bool = False


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    aside: str = ""


@dataclass(frozen=True)
class Page:
    headline: str
    lines: Sequence[str] = ()
    tiles: Sequence[Tile] = ()
    cards: Sequence[Card] = ()
    listing: Mapping[str, object] | None = None
    """What the script lists."""
    name: Sequence[str] = ()
    warnings: Sequence[str] = ()
    last_cards: Sequence[Card] = ()
    """Below the list."""


def present(cards: Iterable[Card | None]) -> list[Card]:
    return [card for card in cards if card]
