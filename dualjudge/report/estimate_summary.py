"""What `task=estimate` prints."""

from collections.abc import Iterator

from dualjudge.analysis import Estimate
from dualjudge.report.terminal import Terminal
from dualjudge.report.wording import dollars
from dualjudge.text import counted


def show_estimate(
    terminal: Terminal,
    estimate: Estimate,
    work: tuple[int, int, str],
    varies: str,
    max_cost: float | None,
) -> None:
    """`work` is how many items are waiting, of how many, and what one is called."""
    ends, (waiting, total, unit) = (estimate.least, estimate.most), work
    terminal.say(f"{waiting:,} of {counted(total, unit)} to judge. No call was made.", "bold")
    rows = [
        ["calls", *(f"{end.calls:,}" for end in ends)],
        ["tokens in", *(f"{end.input_tokens:,}" for end in ends)],
        ["tokens out", *(f"{end.output_tokens:,}" for end in ends)],
        ["cost", *("unknown" if end.cost is None else dollars(end.cost) for end in ends)],
    ]
    terminal.table(["estimate", "least", "most"], rows)
    terminal.gap()
    if cached := min(end.cached for end in ends):
        terminal.fact("Cached", f"{counted(cached, 'reply', 'replies')}, not counted above")
    if estimate.prices:
        terminal.fact("Price", "\n".join(_prices(estimate)))
    if max_cost is not None:
        terminal.fact("Budget", _budget(estimate, max_cost))
    if estimate.most.calls:
        terminal.fact("Range", f"{varies}\n{_basis(estimate)}")


def _prices(estimate: Estimate) -> Iterator[str]:
    for model, price in estimate.prices.items():
        lead = f"{model}: " if len(estimate.prices) > 1 else ""
        if price:
            rates = f"{dollars(price.input)} in and {dollars(price.output)} out"
        else:
            rates = "unknown. Give provider.input_price and .output_price"
        yield f"{lead}{rates}, for a million tokens"


def _basis(estimate: Estimate) -> str:
    if estimate.measured:
        return f"Output goes by the {estimate.earlier.calls:,} replies that this run has had."
    guess = "Output is a guess" + (", with room for thinking." if estimate.may_think else ".")
    if len(estimate.prices) > 1:
        return guess
    return f"{guess} Once the run has had 30 replies, it goes by those."


def _budget(estimate: Estimate, max_cost: float) -> str:
    spent, least, most = (u.cost or 0 for u in (estimate.earlier, estimate.least, estimate.most))
    left = max(max_cost - spent, 0)
    verdict = "is enough" if left >= most else "may be enough" if left >= least else "is not enough"
    return f"{dollars(left)} is left of max_cost={max_cost:g}, which {verdict}"
