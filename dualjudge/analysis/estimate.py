"""What the rest of a run should take."""

from dataclasses import dataclass, replace

from dualjudge.llm import Price, Usage

_CALLS_TO_GO_BY = 30
_SPREAD = 1.5  # Of the mean length of later replies, around that of the earlier ones.


@dataclass(frozen=True)
class Estimate:
    least: Usage
    most: Usage
    earlier: Usage
    """What the run has used already."""
    price: Price | None
    measured: bool
    """Whether output tokens come from the run's own replies, or else from guesses."""
    may_think: bool


def estimate_of(
    least: Usage, most: Usage, earlier: Usage, price: Price | None, may_think: bool
) -> Estimate:
    """Price the two rehearsals. Where the run has had replies, their length beats any guess."""
    measured = earlier.calls >= _CALLS_TO_GO_BY and earlier.output_tokens > 0

    def priced(usage: Usage, spread: float) -> Usage:
        if measured:
            per_call = earlier.output_tokens / earlier.calls
            usage = replace(usage, output_tokens=round(usage.calls * per_call * spread))
        cost = price.of(usage.input_tokens, usage.output_tokens) if price else None
        return replace(usage, cost=cost)

    return Estimate(
        priced(least, 1 / _SPREAD), priced(most, _SPREAD), earlier, price, measured, may_think
    )
