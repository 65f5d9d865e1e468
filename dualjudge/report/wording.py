"""Figures put into words. Whatever is said here, the numbers support."""

import math

from dualjudge.analysis import Consistency, Counts, Difference, Interval, Summary
from dualjudge.llm import Meter, Usage
from dualjudge.text import counted


def percent(rate: float | None) -> str:
    return "–" if rate is None else f"{rate:.1%}"


def span(bounds: Interval | None) -> str:
    return "–" if bounds is None else f"{bounds[0]:.1%} to {bounds[1]:.1%}"


def dollars(amount: float) -> str:
    """To the cent, or to two figures where that says more. Only nothing is shown as $0.00."""
    places = max(2, 1 - math.floor(math.log10(amount))) if amount > 0 else 2
    return f"${amount:,.{places}f}"


def counts(counts: Counts) -> str:
    parts = [f"{counts.scored:,} of {counted(counts.total, 'pair')} scored"]
    if counts.failed:
        parts.append(f"{counts.failed:,} failed")
    if counts.left:
        parts.append(f"{counts.left:,} not reached")
    return ", ".join(parts) + "."


def headline(summary: Summary) -> str:
    """What the main arm found: its accuracy if there are labels, and else which side wins."""
    name, arm = list(summary.arms.items())[-1]
    if arm.labelled:
        standing = {
            "better": "better than chance",
            "worse": "worse than chance" + (" (a tie counts as wrong)" if arm.wins["tie"] else ""),
        }.get(arm.against_chance or "", "which can't be told from chance")
        right = f"{arm.correct:,} of {counted(arm.labelled, 'labelled pair')}"
        return f"The {name} arm is right on {right}, {standing}."
    standing = {"better": "A is ahead", "worse": "B is ahead"}.get(
        arm.a_against_b or "", "that can't be told from chance"
    )
    wins = f"A wins {arm.wins['A']:,} and B wins {arm.wins['B']:,}"
    return f"By the {name} arm, {wins}: {standing}."


def measured(rate: float | None, bounds: Interval | None) -> str:
    return f"{percent(rate)} ({span(bounds)})"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}"


def points_span(bounds: Interval) -> str:
    return f"{points(bounds[0])} to {points(bounds[1])}"


def contest(one: str, other: str, difference: Difference) -> str:
    """Which of two is more accurate, if the pairs can tell."""
    figures = f"{points(difference.difference)} points ({points_span(difference.interval)})"
    if difference.standing == "can't tell":
        pairs = counted(difference.pairs, "pair")
        return f"{one} against {other}: can't tell on {pairs}, {figures}"
    return f"{one} is {difference.standing} than {other}, {figures}, {p_value(difference.p_value)}"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def consistency(cr: Consistency) -> str:
    helped = {"repaired": cr.repaired, "regenerated": cr.regenerated}
    if cr.inconsistent:
        helped["still inconsistent"] = cr.inconsistent
    others = ", ".join(f"{round(share * cr.rubrics):,} {name}" for name, share in helped.items())
    passed = measured(cr.passed, cr.intervals["passed"])
    return (
        f"mean {cr.mean:.3f}, median {cr.median:.3f}, 95th percentile {cr.p95:.3f}, before repair\n"
        f"{counted(cr.rubrics, 'rubric')}: {passed} passed, {others}"
    )


def usage(usage: Usage) -> str:
    calls = f"{usage.calls:,} answered by the judge, {usage.cached:,} by the cache"
    if not usage.calls:
        return calls
    cost = "cost unknown" if usage.cost is None else dollars(usage.cost)
    return f"{calls}\n{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out; {cost}"


def spend(meter: Meter, max_cost: float | None) -> str | None:
    """The whole run's spend, where that says more than this invocation's."""
    total = meter.total.cost
    if total is None or (max_cost is None and not meter.earlier.cost):
        return None
    limit = "" if max_cost is None else f", of max_cost={max_cost:g}"
    return f"{dollars(total)} on this run so far{limit}"
