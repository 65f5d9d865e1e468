"""What a run cost, and the report of `estimate=true` on what it would cost."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from dualjudge.analysis.estimate import Estimate
from dualjudge.judging.cascade import TYPICAL_CLOSE_SHARES
from dualjudge.llm import Meter, Usage
from dualjudge.llm.provider import Provider, service_info
from dualjudge.report.blocks import Facts, Report, Section, Table
from dualjudge.report.wording import cost_text, dollars
from dualjudge.text import counted

_BATCH = "provider.batch_api=true"


def cost_section(
    meter: Meter, max_cost: float | None, providers: Collection[Provider] = ()
) -> Section:
    now, total = meter.usage, meter.total
    who = "the models" if len(providers) > 1 else "the judge"
    calls = [f"{now.calls:,} answered by {who}, {now.cached:,} by the cache"]
    if now.calls:
        cost = "cost unknown" if now.cost is None else dollars(now.cost)
        calls.append(f"{now.input_tokens:,} tokens in, {now.output_tokens:,} out; {cost}")
    calls += [note for provider in providers for note in service_info(provider).notes()]
    blocks: list[Facts | Table] = [
        _usage_table(["", "whole run", "last command"], total, now, detail=True),
        *([_by_judge_table(total)] if len(total.by_judge) > 1 else []),
        Facts("Calls", calls),
        Facts("Spend", list(_spend(meter, max_cost))),
        Facts("Price", _price_notes(providers) if total.cost else []),
    ]
    about = f"The calls that {who} answered. Replies from the cache are free."
    return Section("Cost", blocks, about, after_listing=True)


def _price_notes(providers: Iterable[Provider]) -> list[str]:
    notes = (service_info(provider).price_note() for provider in providers)
    return list(dict.fromkeys(filter(None, notes)))


def _by_judge_table(usage: Usage) -> Table:
    rows = [
        [
            model,
            *(f"{n:,}" for n in (u.calls, u.input_tokens, u.output_tokens)),
            cost_text(u.cost),
        ]
        for model, u in usage.by_judge.items()
    ]
    return Table(["model, whole run", "calls", "tokens in", "tokens out", "cost"], rows)


def _spend(meter: Meter, max_cost: float | None) -> Iterator[str]:
    cost, before = meter.in_round.cost, meter.earlier_rounds.cost
    if cost is not None and (max_cost is not None or meter.earlier.cost or before):
        limit = "" if max_cost is None else f", of max_cost={max_cost:g}"
        if max_cost and cost > max_cost * 1.005:
            limit += f": that is {cost / max_cost - 1:.0%} over the limit"
        yield f"{dollars(cost)} on {'these answers' if before else 'this run'} so far{limit}"
        if before:
            yield f"{dollars(before)} on this run's earlier answers"
    if (waiting := meter.in_batches).calls:
        held = f", with {dollars(waiting.cost)} reserved" if waiting.cost else ""
        yield f"Not counted yet: {counted(waiting.calls, 'request')} in open batches{held}"
    if (lost := meter.earlier_unanswered + meter.unanswered).calls:
        yield (
            f"{cost_text(lost.cost)} more is reserved for {counted(lost.calls, 'call')} that "
            "got no response, or no count of tokens, and may have been billed"
        )


def _usage_table(header: list[str], *usages: Usage, detail: bool = False) -> Table:
    rows = [
        ["calls", *(f"{usage.calls:,}" for usage in usages)],
        ["tokens in", *(f"{usage.input_tokens:,}" for usage in usages)],
        ["tokens out", *(f"{usage.output_tokens:,}" for usage in usages)],
        ["cost", *(cost_text(usage.cost) for usage in usages)],
    ]
    return Table(header, rows, detail=detail)


# The estimate


def estimate_report(
    estimate: Estimate,
    work: tuple[int, int, str],
    assumptions: str,
    max_cost: float | None,
    alternatives: Mapping[str, Estimate] | None = None,
) -> Report:
    """`work` is how many items are left, of how many, and what one is called.

    `assumptions` says what the least and the most assume. `alternatives` are cheaper jobs, by the
    setting that selects each.
    """
    waiting, total, unit = work
    left = f"{waiting:,} of {counted(total, unit)} to judge. " if total else ""
    cached = min(estimate.least.cached, estimate.most.cached)
    free = f"{counted(cached, 'reply', 'replies')}, not counted above"
    budget = [] if max_cost is None else [_budget_sentence(estimate, max_cost)]
    blocks = (
        _usage_table(["estimate", "least", "most"], estimate.least, estimate.most),
        Facts("Cached", [free] if cached else []),
        Facts("Sent", _open_batches(estimate)),
        Facts("Price", [*_prices(estimate), *_price_notes(estimate.providers)]),
        Facts("Budget", budget),
        Facts("Cheaper", list(_savings(estimate, alternatives or {}))),
        Facts(
            "Range", [assumptions, _output_tokens_sentence(estimate)] if estimate.most.calls else []
        ),
    )
    return Report([f"{left}No call was made."], sections=[Section("Estimate", blocks)])


def _span(least: float, most: float, worded: Callable[[float], str] = dollars) -> str:
    """A range, or one figure where both ends read the same."""
    return " to ".join(dict.fromkeys(map(worded, (least, most))))


def _open_batches(estimate: Estimate) -> list[str]:
    least, most = estimate.sent
    cost = f" ({_span(least.cost, most.cost)})" if least.cost and most.cost else ""
    requests = counted(most.calls, "request")
    return [f"{requests} in open batches{cost}, not counted above"] if most.calls else []


def _prices(estimate: Estimate) -> Iterator[str]:
    for model, price in estimate.prices.items():
        prefix = f"{model}: " if len(estimate.prices) > 1 else ""
        if price:
            rates = f"{dollars(price.input)} in and {dollars(price.output)} out"
            if price.tier_factor != 1:
                rates += f" ({price.tier_factor:g} times the standard price)"
        else:
            rates = "unknown. Give provider.input_price and .output_price"
        yield f"{prefix}{rates}, for a million tokens"


def _savings(estimate: Estimate, alternatives: Mapping[str, Estimate]) -> Iterator[str]:
    """What other settings would cost, and the share of the lower bound that each saves."""

    def line(setting: str, least: float, most: float) -> str:
        saved = 1 - least / (estimate.least.cost or 1)
        return f"{setting}: {_span(least, most)}, about {saved:.0%} less"

    if estimate.in_batches:
        yield f"{line(_BATCH, *estimate.in_batches)}. Each round may take a day."
    for setting, other in alternatives.items():
        least, most = other.least, other.most
        if least.calls >= estimate.least.calls:
            continue
        calls = f"{_span(least.calls, most.calls, '{:,}'.format)} calls"
        if least.cost and most.cost:
            yield f"{line(setting, least.cost, most.cost)}, in {calls}"
        else:
            yield f"{setting}: {calls}"
        if other.in_batches:
            yield line(f"{setting} {_BATCH}", *other.in_batches)
        if setting == "aggregator=cascade":
            yield (
                f"The cascade's figures assume that {TYPICAL_CLOSE_SHARES[1]:.0%} of the pairs "
                "stay close, as with a strong judge on LLMBar."
            )


def _output_tokens_sentence(estimate: Estimate) -> str:
    if estimate.measured:
        return f"Output tokens are based on this run's {estimate.earlier.calls:,} replies so far."
    guess = "Output tokens are a guess" + (
        ", with room for thinking." if estimate.may_think else "."
    )
    return f"{guess} After 30 replies, they are based on those."


def _budget_sentence(estimate: Estimate, max_cost: float) -> str:
    least, most = (usage.cost or 0 for usage in (estimate.least, estimate.most))
    least, most = least + (estimate.sent[0].cost or 0), most + (estimate.sent[1].cost or 0)
    left = max(max_cost - estimate.spent, 0)
    # The last call is made only if the budget covers the longest reply that it may have.
    reserve = max(map(_longest_reply_cost, estimate.providers), default=0) if most else 0
    verdict = "is not enough"
    if left >= max(least, reserve):
        verdict = "is enough" if left >= most + reserve else "may be enough"
    if left < reserve:
        verdict += f": one reply of provider.max_tokens costs {dollars(reserve)}"
    return f"{dollars(left)} is left of max_cost={max_cost:g}, which {verdict}"


def _longest_reply_cost(provider: Provider) -> float:
    price = provider.price()
    return price.of(0, service_info(provider).output_limit() or 0) if price else 0
