"""The page of `task=collect`."""

import math
from dataclasses import replace

from dualjudge.analysis import Rate
from dualjudge.report.html.blocks import Card, Mark, Page, Plot, Point, Scatter, Table, present
from dualjudge.report.league import League
from dualjudge.report.wording import dollars, percent
from dualjudge.text import clipped

_STEPS = 4  # Of each axis.
_SPOTS = 50  # Along each axis. Runs that fall on one spot share a point.


def league_page(league: League) -> Page:
    headline, *lines = league.claims()
    bests = [place for place, placing in enumerate(league.placings) if placing.best == place]
    words = range(1 + len(league.settings))
    table = Table(*league.table(categories=False), words, bests)
    by_category = Table(*league.table(figures=False), words, bests)
    measure = "Accuracy" if league.labelled else "How often A wins,"
    folders = [(league.number(place), e.run) for place, e in enumerate(league.entrants)]
    cards = [
        _rates(league),
        Card("Runs", "By the settings that differ.", table, list(league.notes()), wide=True),
        _against_cost(league),
        Card(f"{measure} by category", "", by_category, wide=True) if league.categories else None,
    ]
    return Page(
        headline,
        lines,
        cards=present(cards),
        name=(league.project, "collect"),
        last_cards=[
            Card(
                "Folders", "Each has its own report.html.", Table([], folders, (0, 1)), folded=True
            )
        ],
    )


def _rates(league: League) -> Card:
    def label(place: int) -> str:
        settings = league.entrants[place].settings
        values = " · ".join(settings[key] for key in league.settings if key in settings)
        return clipped(f"{league.number(place)}. {values}", 80)

    marks = [
        Mark.of(label(place), rate.rate, rate.interval, placing.best == place)
        for place, placing in enumerate(league.placings)
        if (rate := placing.entrant.accuracy if league.labelled else placing.entrant.a_wins)
    ]
    about = "With 95% intervals. Two that overlap may still differ: the table's tests are paired."
    if not league.labelled:
        return Card("How often A wins", "With 95% intervals.", Plot(marks), wide=True)
    return Card("Accuracy", about, Plot(marks), wide=True)


def _against_cost(league: League) -> Card | None:
    """Against tokens, where a price is unknown or all are nothing."""
    known = [
        (place, entrant.accuracy, entrant.per_pair)
        for place, entrant in enumerate(league.entrants)
        if entrant.accuracy and entrant.per_pair
    ]
    if len(known) < 2:
        return None
    costs = [used.cost for _, _, used in known]
    priced = None not in costs and any(costs)
    spent = [1000 * (used.cost or 0) if priced else used.tokens for _, _, used in known]
    step = _round_up(1.05 * max(spent) / _STEPS) if any(spent) else 1
    bottom, top = _range([accuracy for _, accuracy, _ in known])

    def height(rate: float) -> float:
        return (rate - bottom) / (top - bottom)

    points: dict[tuple[int, int], Point] = {}
    for (place, rate, _), amount in zip(known, spent, strict=True):
        label, x, y = league.number(place), amount / (step * _STEPS), height(rate.rate)
        title = f"{label}: {percent(rate.rate)} with {league.described(league.entrants[place])}"
        spot = (round(x * _SPOTS), round(y * _SPOTS))
        if hiding := points.get(spot):
            label, title = f"{hiding.label}, {label}", f"{hiding.title}\n{title}"
            points[spot] = replace(hiding, label=label, title=title)
        else:
            bounds = (height(rate.interval[0]), height(rate.interval[1]))
            points[spot] = Point(label, title, x, y, bounds, league.placings[place].best == place)
    scatter = Scatter(
        list(points.values()),
        "Cost of 1,000 pairs" if priced else "Tokens for a pair",
        [dollars(step * i) if priced else f"{step * i:,.0f}" for i in range(_STEPS + 1)],
        [f"{100 * (bottom + (top - bottom) * i / _STEPS):.3g}%" for i in range(_STEPS + 1)],
    )
    return Card("Accuracy against cost", "Higher and further left is better.", scatter)


def _range(rates: list[Rate]) -> tuple[float, float]:
    """Round ends that hold every interval, with round steps between."""
    low = min(rate.interval[0] for rate in rates)
    high = max(rate.interval[1] for rate in rates)
    for step in (1, 2, 5, 10, 15, 20):
        bottom = min(math.floor(100 * low / min(step, 5)) * min(step, 5), 100 - step * _STEPS)
        if bottom + step * _STEPS >= 100 * high:
            return bottom / 100, (bottom + step * _STEPS) / 100
    return 0, 1


def _round_up(amount: float) -> float:
    unit = 10.0 ** math.floor(math.log10(amount))
    return next(
        unit * size for size in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10) if unit * size >= amount
    )
