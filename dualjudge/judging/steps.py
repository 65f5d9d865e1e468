"""The five things that the judge is ever asked."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import TypeVar

from dualjudge.ahp import Judgment
from dualjudge.errors import JudgeError
from dualjudge.judging import answers
from dualjudge.judging.prompts import Prompts
from dualjudge.judging.records import Comparison, DirectScores
from dualjudge.judging.rubric import Criterion
from dualjudge.judging.scales import Scales
from dualjudge.llm import Provider, Request, ask, delimit

T = TypeVar("T")


@dataclass(frozen=True)
class Steps:
    """Each step renders a prompt, asks the judge, and returns a typed answer or raises JudgeError.

    They take texts and never a `Pair`, so a label has no way into a prompt.
    """

    provider: Provider
    scales: Scales
    prompts: Prompts
    draw: int = 0
    mended: Counter[str] = field(default_factory=Counter)
    """For each step, the unreadable replies that asking once more put right."""

    async def write_criteria(self, questions: Sequence[str]) -> tuple[Criterion, ...]:
        return await self._ask("criteria", answers.criteria(), **_questions(questions))

    async def weigh_all(
        self, questions: Sequence[str], criteria: Sequence[Criterion]
    ) -> tuple[Judgment, ...]:
        names, scale = [criterion.name for criterion in criteria], self.scales.comparison
        matchups = "\n".join(
            f"{_quoted(a)} against {_quoted(b)}" for a, b in combinations(names, 2)
        )
        return await self._ask(
            "weights_batch",
            answers.all_weights(names, scale),
            **_questions(questions),
            criteria=_listed("criteria", criteria),
            matchups=delimit("comparisons", matchups),
            scale=scale,
        )

    async def weigh_two(
        self, questions: Sequence[str], first: Criterion, second: Criterion
    ) -> Judgment:
        return await self._ask(
            "weights_sequential",
            answers.one_weight(first.name, second.name, self.scales.comparison),
            **_questions(questions),
            first=_listed("first_criterion", [first]),
            second=_listed("second_criterion", [second]),
            scale=self.scales.comparison,
        )

    async def compare(
        self, question: str, first: str, second: str, criteria: Sequence[Criterion]
    ) -> tuple[Comparison, ...]:
        return await self._ask(
            "comparison",
            answers.comparisons([criterion.name for criterion in criteria], self.scales.comparison),
            **_responses(question, first, second),
            criteria=_listed("criteria", criteria),
            scale=self.scales.comparison,
        )

    async def score(self, question: str, first: str, second: str) -> DirectScores:
        return await self._ask(
            "direct",
            answers.direct_scores(self.scales.scoring),
            **_responses(question, first, second),
            scale=self.scales.scoring,
        )

    async def _ask(self, step: str, answer: answers.Answer[T], **values: object) -> T:
        problems = []

        def correction(problem: str) -> str:
            problems.append(problem)
            return self.prompts.render("correction", problem=delimit("problem", problem))

        request = Request(self.prompts.render(step, **values), answer.schema, self.draw)
        try:
            answered = await ask(self.provider, request, answer.read, correction)
        except JudgeError as error:
            raise JudgeError(f"{step}: {error}") from error
        self.mended[step] += bool(problems)
        return answered


def _questions(questions: Sequence[str]) -> dict[str, object]:
    shown = "\n".join(delimit("question", question) for question in questions)
    return {"questions": shown, "several": len(questions) > 1}


def _responses(question: str, first: str, second: str) -> dict[str, object]:
    return {
        "question": delimit("question", question),
        "first": delimit("response_a", first),
        "second": delimit("response_b", second),
    }


def _listed(tag: str, criteria: Sequence[Criterion]) -> str:
    lines = (f"{_quoted(c.name)}: {' '.join(c.description.split())}".rstrip(": ") for c in criteria)
    return delimit(tag, "\n".join(lines))


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
