"""Judges one pair: rubric, comparison, direct scores and aggregation."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import TypeVar

from dualjudge.background import both, together
from dualjudge.choices import ADAPTIVE_MARGIN, Orders, References
from dualjudge.data import Pair
from dualjudge.errors import InputError, JudgeError
from dualjudge.judging.aggregators import Aggregator, Evidence
from dualjudge.judging.methods import Method
from dualjudge.judging.modes import Mode, WriteRubric
from dualjudge.judging.ordering import Ordering
from dualjudge.judging.records import Order, Record, Reference, Side, Verdict, main_arm
from dualjudge.judging.rubric import Rubric
from dualjudge.judging.rubric_writing import MAX_REGENERATIONS as MAX_REGENERATIONS
from dualjudge.judging.rubric_writing import write_rubric
from dualjudge.judging.shared_rubrics import QuestionRubrics
from dualjudge.judging.steps import Steps
from dualjudge.llm import Provider, Usage, UsageTracker
from dualjudge.llm.replies import SharedFailures, reply_fields

T = TypeVar("T")


@dataclass(frozen=True)
class Evaluator:
    steps: Steps
    mode: Mode
    method: Method
    aggregator: Aggregator
    orders: Orders = "both"
    seed: int = 0
    adaptive_margin: float = ADAPTIVE_MARGIN
    reference: References = "none"
    _failures: SharedFailures = field(default_factory=SharedFailures, compare=False, repr=False)
    _failed_pairs: set[tuple[str, str]] = field(default_factory=set, compare=False, repr=False)
    """The id and text hash of each pair that has failed in this round."""
    rubrics: QuestionRubrics = field(default_factory=QuestionRubrics, compare=False, repr=False)

    def on(self, provider: Provider) -> "Evaluator":
        """A copy that calls another provider, and has its own rubrics written."""
        steps = replace(self.steps, provider=provider)
        return replace(self, steps=steps, rubrics=QuestionRubrics())

    def check(self, pairs: Sequence[Pair]) -> None:
        """Raise InputError if `reference` is set but a template or a pair can't supply it."""
        if self.reference != "none":
            self.steps.prompts.check_shows_reference()
        if self.reference == "column" and (ids := [p.id for p in pairs if not p.reference]):
            raise InputError(
                f"reference=column: {len(ids):,} of {len(pairs):,} pairs have no reference text, "
                f"such as {ids[0]!r}. Fill it in, or name its column with data.columns.reference."
            )

    async def prepare(self, pairs: Sequence[Pair]) -> None:
        """Start a round of judging, and let the mode write the rubrics that these pairs share."""
        self._start_round()
        if self.aggregator.uses_rubric:
            await self.mode.prepare(pairs, self.write_rubric, self.seed)

    async def judge(self, pair: Pair) -> Record:
        """A verdict for each arm, or a failed record that names the cause."""
        if pair.identical:
            ties = dict.fromkeys(self.aggregator.arms, Verdict.of(0.0))
            return replace(_empty_record(pair), verdicts=ties, identical=True)
        key = (pair.id, pair.text_hash)
        if key in self._failed_pairs:  # The caller is retrying without `prepare`.
            self._start_round()
        tracker = UsageTracker(self.steps.provider)
        steps = replace(self.steps, provider=tracker, failures=self._failures)
        tracked = replace(self, steps=steps)
        record = await tracked._judge(pair, partial(tracked._shared_rubric, tracker))
        if record.error:
            self._failed_pairs.add(key)
        return replace(record, usage=tracker.usage)

    def _start_round(self) -> None:
        """Within a round, a step that several pairs share is paid for once, even if it fails."""
        self._failures.clear()
        self._failed_pairs.clear()

    async def _judge(self, pair: Pair, write: WriteRubric) -> Record:
        uses_rubric = self.aggregator.uses_rubric
        (rubric, error), (reference, reference_error) = await both(
            _attempt(self.mode.rubric_for(pair, write) if uses_rubric else None),
            _attempt(self._reference_for(pair)),
        )
        ordering = Ordering.of(pair, self.orders, self.seed)
        if error := error or reference_error:
            return _record(pair, ordering, rubric, reference, [], error)
        judge_order = partial(self._judge_order, pair, rubric, reference)
        results = await together(*map(judge_order, ordering.always))
        if ordering.if_close and self._is_close(results[0][0]):
            results.append(await judge_order(ordering.if_close))
        orders = [order for order, _ in results]
        error = next((error for _, error in results if error), None)
        return _record(pair, ordering, rubric, reference, orders, error)

    async def write_rubric(self, questions: Sequence[str]) -> Rubric:
        """The first consistent rubric that the judge writes, or else its most consistent one."""
        return await write_rubric(self.steps, self.method, questions)

    async def _shared_rubric(self, tracker: UsageTracker, questions: Sequence[str]) -> Rubric:
        """Each pair's usage includes its question's rubric, whichever pair had it written."""

        async def write() -> tuple[Rubric, Usage]:
            writer = UsageTracker(tracker.inner)
            steps = replace(self.steps, provider=writer)
            try:
                return await replace(self, steps=steps).write_rubric(questions), writer.usage
            except JudgeError:
                tracker.usage += writer.usage
                raise

        rubric, usage = await self.rubrics.get(questions, write)
        tracker.usage += usage
        return rubric

    async def _reference_for(self, pair: Pair) -> Reference | None:
        if self.reference == "solve":
            return await self.steps.solve(pair.question)
        return Reference(pair.reference) if self.reference == "column" and pair.reference else None

    async def _judge_order(
        self, pair: Pair, rubric: Rubric | None, reference: Reference | None, first: Side
    ) -> tuple[Order, JudgeError | None]:
        shown = (pair.question, pair.response_a, pair.response_b)
        if first == "B":
            shown = (pair.question, pair.response_b, pair.response_a)
        steps, aggregator = replace(self.steps, both_orders=self.orders == "both"), self.aggregator
        compare = steps.compare(*shown, rubric.criteria, reference) if rubric else None
        score = steps.score(*shown, reference) if aggregator.uses_direct else None
        (comparisons, error), (scores, direct_error) = await both(
            _attempt(compare),  # 4. Comparison
            _attempt(score),  # 5. Direct scores
        )
        error = error or direct_error
        evidence = Evidence(steps.scales, rubric, comparisons or (), scores)
        margins = evidence.unfused() if error else aggregator.margins(evidence)  # 6. Aggregation
        sign = 1 if first == "A" else -1
        arms = [arm for arm in aggregator.arms if not error or arm in margins]
        for_a = {arm: sign * margins[arm] for arm in arms}
        return Order(
            first, evidence.comparisons, scores, for_a, str(error) if error else None
        ), error

    def _is_close(self, order: Order) -> bool:
        main = main_arm(self.aggregator.arms)
        return not order.error and abs(order.margins[main]) < self.adaptive_margin


async def _attempt(step: Awaitable[T] | None) -> tuple[T | None, JudgeError | None]:
    """(answer, None) on success, (None, error) on failure, and (None, None) for no step."""
    try:
        return (await step if step else None), None
    except JudgeError as error:
        return None, error


def _record(
    pair: Pair,
    ordering: Ordering,
    rubric: Rubric | None,
    reference: Reference | None,
    orders: Sequence[Order],
    error: JudgeError | None,
) -> Record:
    arms = () if error else orders[0].margins
    return replace(
        _empty_record(pair),
        status="failed" if error else "ok",
        error=str(error) if error else None,
        verdicts={arm: Verdict.of(fmean(order.margins[arm] for order in orders)) for arm in arms},
        rubric=rubric,
        orders=tuple(orders),
        audited=len(ordering.always) == 2,
        reference=reference,
        **reply_fields(error),
    )


def _empty_record(pair: Pair) -> Record:
    """A record with the pair's own fields, and nothing from the judge."""
    return Record(
        id=pair.id,
        category=pair.category,
        label=pair.label,
        status="ok",
        error=None,
        verdicts={},
        rubric=None,
        orders=(),
        text_hash=pair.text_hash,
        question_hash=pair.question_hash,
        lengths=pair.lengths,
        audited=False,
    )
