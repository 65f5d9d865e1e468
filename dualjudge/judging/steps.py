"""The calls that are made to a judge, and the methods by which it weighs criteria."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from typing import TypeVar

from dualjudge.ahp import Judgment
from dualjudge.background import together
from dualjudge.errors import JudgeError
from dualjudge.judging import answers
from dualjudge.judging.answers import Scales
from dualjudge.judging.prompts import Prompts
from dualjudge.judging.records import Comparison, DirectScores, Reference
from dualjudge.llm import Provider, Reply, Request, ask, delimit, read_prose
from dualjudge.llm.quoting import RESPONSE_TAGS, QuotedColumns, language_instruction
from dualjudge.llm.replies import SharedFailures
from dualjudge.rubrics import Criterion

T = TypeVar("T")


@dataclass(frozen=True)
class Steps:
    """Each step renders a prompt, asks the judge, and returns a typed answer or raises JudgeError.

    They take texts and never a `Pair`, so a label can't reach a prompt.
    """

    provider: Provider
    scales: Scales
    prompts: Prompts
    draw: int = 0
    """Raised to get independent answers to the same prompts, when criteria are regenerated."""
    recovered: Counter[str] = field(default_factory=Counter)
    """For each step, how many unreadable replies were followed by a readable one."""
    both_orders: bool = True
    """Whether the other order is asked too, so that a provider can cache the shared prefix."""
    failures: SharedFailures = field(default_factory=SharedFailures, compare=False)
    """A request whose replies were unreadable fails again with no call, until this is cleared."""
    language: str | None = None
    """The language of the judge's reasons and criteria."""
    guidance: str = ""
    """A team's own instructions, which follow the question in each prompt."""
    columns: QuotedColumns | None = None
    """The cells that `guidance` and the criteria name. With None, braces are plain text."""

    async def write_criteria(self, questions: Sequence[str]) -> tuple[Criterion, ...]:
        return await self._ask_about_question(
            "criteria", answers.criteria(), questions, **_questions(questions)
        )

    async def weigh_all(
        self, questions: Sequence[str], criteria: Sequence[Criterion]
    ) -> tuple[Judgment, ...]:
        names, scale = [criterion.name for criterion in criteria], self.scales.comparison
        matchups = "\n".join(
            f"{_quoted(a)} against {_quoted(b)}" for a, b in combinations(names, 2)
        )
        return await self._ask_about_question(
            "weights_batch",
            answers.all_weights(names, scale),
            questions,
            list(map(_described, criteria)),
            **_questions(questions),
            criteria=_listed("criteria", criteria),
            matchups=delimit("comparisons", matchups),
            scale=scale,
        )

    async def weigh_two(
        self, questions: Sequence[str], first: Criterion, second: Criterion
    ) -> Judgment:
        return await self._ask_about_question(
            "weights_sequential",
            answers.one_weight(first.name, second.name, self.scales.comparison),
            questions,
            [_described(first), _described(second)],
            **_questions(questions),
            first=_listed("first_criterion", [first]),
            second=_listed("second_criterion", [second]),
            scale=self.scales.comparison,
        )

    async def solve(self, question: str) -> Reference:
        """Asks for plain text, because models write derivations and code badly inside JSON."""
        shown = self._with_background(delimit("question", question))
        prompt = self.prompts.render("solution", question=shown)
        read = partial(read_prose, judged=[question, *self._cells])
        return Reference(await self._send("solution", Request(prompt), read), solved=True)

    async def compare(
        self,
        question: str,
        first: str,
        second: str,
        criteria: Sequence[Criterion],
        reference: Reference | None = None,
    ) -> tuple[Comparison, ...]:
        criteria = [replace(c, description=self._referring(c.description)) for c in criteria]
        return await self._ask_about_question(
            "comparison",
            answers.comparisons([criterion.name for criterion in criteria], self.scales.comparison),
            (question, first, second, reference.text if reference else ""),
            list(map(_described, criteria)),
            **self._responses(question, first, second, reference),
            criteria=_listed("criteria", criteria),
            scale=self.scales.comparison,
        )

    async def score(
        self, question: str, first: str, second: str, reference: Reference | None = None
    ) -> DirectScores:
        return await self._ask_about_question(
            "direct",
            answers.direct_scores(self.scales.scoring),
            (question, first, second, reference.text if reference else ""),
            **self._responses(question, first, second, reference),
            scale=self.scales.scoring,
        )

    async def ask(
        self,
        step: str,
        answer: answers.AnswerFormat[T],
        judged: Sequence[str],
        values: Mapping[str, object],
        shared_through: str = "",
        scored: Sequence[str] = (),
        faults: Sequence[str] = (),
    ) -> T:
        """Fill in the template `step` with `values`, and read the judge's answer.

        `judged` are the untrusted texts among the values, undelimited. Other calls repeat the
        prompt up to the end of `shared_through`, so a provider can cache that much. `scored` are
        the criteria that the reply must score or weigh, as the prompt describes them, and
        `faults` are those with a negative weight.
        """
        prompt = self.prompts.render(step, **values) + language_instruction(self.language)
        last = str(values.get("response") or values.get("questions") or values.get("second") or "")
        end = _end_of(last, prompt.rfind) if self.prompts.is_built_in(step) else 0
        request = Request(
            prompt,
            answer.schema,
            self.draw,
            shared=_end_of(shared_through, prompt.find),
            last_text=(end - len(last), end) if end else None,
            criteria=scored,
            faults=faults,
        )
        return await self._send(step, request, partial(answer.read, judged=judged))

    async def _ask_about_question(
        self,
        step: str,
        answer: answers.AnswerFormat[T],
        judged: Sequence[str],
        scored: Sequence[str] = (),
        /,
        **values: object,
    ) -> T:
        key = "question" if "question" in values else "questions"
        question = values[key] = self._with_background(str(values[key]))
        is_repeated = step == "weights_sequential" or (self.both_orders and key == "question")
        judged = (*judged, *self._cells)
        return await self.ask(step, answer, judged, values, question if is_repeated else "", scored)

    def _responses(
        self, question: str, first: str, second: str, reference: Reference | None
    ) -> dict[str, object]:
        """A response's own columns go in with it, so that a user's template shows them."""

        def shown(position: int, response: str) -> str:
            beside = self.columns.blocks_beside(position) if self.columns else []
            return "\n\n".join([delimit(RESPONSE_TAGS[position], response), *beside])

        return {
            "question": delimit("question", question),
            "first": shown(0, first),
            "second": shown(1, second),
            "reference": delimit("reference", reference.text) if reference else "",
            "solved": bool(reference and reference.solved),
        }

    def _with_background(self, question: str) -> str:
        """Columns and guidance go in with the question, so that a user's template shows them."""
        guidance = self.guidance and f"Judge by this guidance: {self._referring(self.guidance)}"
        blocks = self.columns.blocks if self.columns else ""
        return "\n\n".join(filter(None, [question, blocks, guidance]))

    @property
    def _cells(self) -> Iterable[str]:
        return self.columns.cells if self.columns else ()

    def _referring(self, text: str) -> str:
        return self.columns.refer(text) if self.columns else text

    async def _send(self, step: str, request: Request, read: Callable[[Reply], T]) -> T:
        problems = []

        def correction(problem: str) -> str:
            problems.append(problem)
            quoted = delimit("problem", problem)
            return self.prompts.render("correction", problem=quoted, plain=not request.schema)

        send = partial(ask, self.provider, request, read, correction)
        try:
            answer = await self.failures.run(self.provider, request, send)
        except JudgeError as error:
            raise JudgeError(f"{step}: {error}") from error
        self.recovered[step] += bool(problems)
        return answer


class Method(ABC):
    """How the judge is asked to compare criteria with each other. Subclass it and write `weigh`."""

    one_at_a_time = False
    """Whether grading, too, asks about one criterion in each call."""

    @abstractmethod
    async def weigh(
        self, steps: Steps, questions: Sequence[str], criteria: Sequence[Criterion]
    ) -> Sequence[Judgment]:
        """One judgment for each pair of criteria."""


class Batch(Method):
    """All comparisons in one prompt. This is unrelated to a provider's batch API."""

    name = "batch"

    async def weigh(
        self, steps: Steps, questions: Sequence[str], criteria: Sequence[Criterion]
    ) -> Sequence[Judgment]:
        return await steps.weigh_all(questions, criteria)


class Sequential(Method):
    """One call for each comparison. They are independent, so they run concurrently."""

    name = "sequential"
    one_at_a_time = True

    async def weigh(
        self, steps: Steps, questions: Sequence[str], criteria: Sequence[Criterion]
    ) -> Sequence[Judgment]:
        return await together(
            *(steps.weigh_two(questions, *two) for two in combinations(criteria, 2))
        )


def _questions(questions: Sequence[str]) -> dict[str, object]:
    shown = "\n".join(delimit("question", question) for question in questions)
    return {"questions": shown, "several": len(questions) > 1}


def _listed(tag: str, criteria: Sequence[Criterion]) -> str:
    return delimit(tag, "\n".join(map(_described, criteria)))


def _described(criterion: Criterion) -> str:
    return f"{_quoted(criterion.name)}: {' '.join(criterion.description.split())}".rstrip(": ")


def _end_of(part: str, find: Callable[[str], int]) -> int:
    start = find(part)
    return start + len(part) if part and start >= 0 else 0


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
