"""Judging one pair, step by step."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, TypeVar

from dualjudge.background import both, together
from dualjudge.data import Pair
from dualjudge.errors import JudgeError
from dualjudge.judging.aggregators import Aggregator, Evidence
from dualjudge.judging.methods import Method
from dualjudge.judging.modes import Mode
from dualjudge.judging.records import Order, Record, Side, Verdict
from dualjudge.judging.rubric import Rubric
from dualjudge.judging.steps import Steps

T = TypeVar("T")

Orders = Literal["both", "one"]

MAX_REGENERATIONS = 2


@dataclass(frozen=True)
class Evaluator:
    steps: Steps
    mode: Mode
    method: Method
    aggregator: Aggregator
    orders: Orders = "both"
    seed: int = 0

    async def prepare(self, pairs: Sequence[Pair]) -> None:
        """Let the mode write the rubrics that these pairs share."""
        if self.aggregator.uses_rubric:
            await self.mode.prepare(pairs, self.write_rubric, self.seed)

    async def judge(self, pair: Pair) -> Record:
        """A verdict for each arm, or a failed record that names the cause."""
        rubric = None
        if self.aggregator.uses_rubric:
            try:
                rubric = await self.mode.rubric_for(pair, self.write_rubric)
            except JudgeError as error:
                return _record(pair, None, [], str(error))
        sides: list[Side] = ["A", "B"] if self.orders == "both" else ["A"]
        orders = await together(*(self._judge_order(pair, rubric, first) for first in sides))
        return _record(pair, rubric, orders, next((o.error for o in orders if o.error), None))

    async def write_rubric(self, questions: Sequence[str]) -> Rubric:
        """The first rubric that is consistent, or else the most consistent of those drawn."""
        drawn: list[Rubric] = []
        while len(drawn) <= MAX_REGENERATIONS and not any(r.consistent for r in drawn):
            steps = replace(self.steps, draw=len(drawn))
            criteria = await steps.write_criteria(questions)  # 1. Criteria
            judgments = await self.method.weigh(steps, questions, criteria)  # 2. Weights
            drawn.append(Rubric.weigh(criteria, judgments))  # 3. Consistency
        kept = min(drawn, key=lambda rubric: (not rubric.consistent, rubric.cr))
        return replace(kept, discarded_crs=tuple(r.cr for r in drawn if r is not kept))

    async def _judge_order(self, pair: Pair, rubric: Rubric | None, first: Side) -> Order:
        shown = (pair.question, pair.response_a, pair.response_b)
        if first == "B":
            shown = (pair.question, pair.response_b, pair.response_a)
        steps, aggregator = self.steps, self.aggregator
        (comparisons, error), (scores, direct_error) = await both(
            _attempt(steps.compare(*shown, rubric.criteria) if rubric else None),  # 4. Comparison
            _attempt(steps.score(*shown) if aggregator.uses_direct else None),  # 5. Direct scores
        )
        error = error or direct_error
        evidence = Evidence(steps.scales, rubric, comparisons or (), scores)
        margins = evidence.unfused() if error else aggregator.margins(evidence)  # 6. Aggregation
        sign = 1 if first == "A" else -1
        arms = [arm for arm in aggregator.arms if not error or arm in margins]
        for_a = {arm: sign * margins[arm] for arm in arms}
        return Order(first, evidence.comparisons, scores, for_a, error)


async def _attempt(step: Awaitable[T] | None) -> tuple[T | None, str | None]:
    """The step's answer, or the cause of its failure, or neither if there is no step."""
    try:
        return (await step if step else None), None
    except JudgeError as error:
        return None, str(error)


def _record(
    pair: Pair, rubric: Rubric | None, orders: Sequence[Order], error: str | None
) -> Record:
    arms = () if error else orders[0].margins
    return Record(
        id=pair.id,
        category=pair.category,
        label=pair.label,
        status="failed" if error else "ok",
        error=error,
        verdicts={arm: Verdict.of(fmean(order.margins[arm] for order in orders)) for arm in arms},
        rubric=rubric,
        orders=tuple(orders),
        text_hash=pair.text_hash,
    )
