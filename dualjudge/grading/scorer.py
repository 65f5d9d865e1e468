"""Has a judge grade a response on each criterion of a rubric: the prompt, and its reply."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from dualjudge.background import together
from dualjudge.data import Response
from dualjudge.errors import InputError, JudgeError
from dualjudge.grading.columns import GradingColumns, rubric_column
from dualjudge.grading.reply import distinct_criteria, grades_answer
from dualjudge.grading.scoring import Grade, allowed_scores, checked_grade
from dualjudge.judging.evaluator import RubricScorer
from dualjudge.llm import UsageTracker, delimit
from dualjudge.llm.quoting import ALREADY_SHOWN, PLACEHOLDER, QuotedColumns, column_tag
from dualjudge.rubrics import Criterion, Rubric
from dualjudge.scores import Score

TEMPLATE = "grade"


@dataclass
class CriteriaScorer(RubricScorer):
    one_at_a_time: bool = False
    """Whether each criterion gets a call of its own."""

    @property
    def columns(self) -> GradingColumns:
        return GradingColumns(self.rubrics.mode.shown_rubric, self.picker)

    async def score(self, item: Response, tracker: UsageTracker | None = None) -> list[Score]:
        """A score for each criterion, whose details are its `Grade`. Or else one failed score.

        A `tracker` of the judge adds up what the item's replies cost.
        """
        scorer = replace(self, steps=replace(self.steps, provider=tracker)) if tracker else self
        inputs = self.columns.of(item)
        try:
            rubric = await self.rubrics.for_grading(item, inputs.rubric, tracker)
            (checked,) = await self.run_checks(rubric, item)
            asked = await scorer._grade(item, inputs.columns, rubric) if rubric.judged else ()
        except JudgeError as error:
            return [Score.of_failure(TEMPLATE, error)]
        judged = iter(asked)
        grades = [
            checked_grade(criterion, checked[criterion.name]) if criterion.check else next(judged)
            for criterion in rubric.criteria
        ]
        return [replace(grade, rubric_cr=rubric.measured_cr).as_score() for grade in grades]

    def identity(self) -> Mapping[str, object]:
        identity = {**self.settings, "prompts": self.steps.prompts.identity([TEMPLATE])}
        if not (given := self.rubrics.mode.given_rubric):
            return identity
        unused = ("mode", "scale", "seed") if given.has_weights else ("mode",)
        kept = {key: value for key, value in identity.items() if key not in unused}
        return {**kept, "rubric": {"hash": given.hash}}

    def check(self, items: Sequence[Response], where: str = "The rubric") -> list[str]:
        """Raise InputError where a column or a rubric is lacking. Returns warnings."""
        self.require_evidence(items)
        return [*self.columns.check(items, where), *self._check_rubrics(items)]

    def _check_rubrics(self, items: Sequence[Response]) -> list[str]:
        mode, needing = self.rubrics.mode, 0
        for item in () if mode.given_rubric else items:
            own = rubric_column(item.row)
            needing += not own
            if not (own or mode.rubric_of(item.category) or item.question.strip()):
                raise InputError(
                    f"The row {item.id!r} has no rubric, and no prompt for the judge to write one "
                    "from. Set grade.rubric, or name the prompts with data.columns.prompt=NAME."
                )
        if not 0 < needing < len(items):
            return []
        return [f"{needing:,} of {len(items):,} rows have no rubric, so the judge writes theirs."]

    async def _grade(
        self, item: Response, columns: QuotedColumns, rubric: Rubric
    ) -> Sequence[Grade]:
        ask = partial(self._ask, item, columns, rubric)
        if not self.one_at_a_time:
            return await ask(rubric.judged)
        answers = await together(*(ask([criterion]) for criterion in rubric.judged))
        return [grade for (grade,) in answers]

    async def _ask(
        self, item: Response, columns: QuotedColumns, rubric: Rubric, criteria: Sequence[Criterion]
    ) -> Sequence[Grade]:
        """The prompt shows no weight and no `must_pass`, so changing those needs no new call."""
        refer = partial(_with_tags, columns)
        distinct = distinct_criteria(criteria)
        listed = [_listed(criterion, refer) for criterion in distinct]
        faults = [text for text, c in zip(listed, distinct, strict=True) if (c.weight or 0) < 0]
        values, judged = prompt_values(item, columns, rubric.guidance or self.rubrics.mode.guidance)
        values["criteria"] = delimit("criteria", "\n".join(listed))
        shared = values["response"] if len(criteria) < len(rubric.judged) else ""
        answer = grades_answer(criteria)
        return await self.steps.ask(TEMPLATE, answer, judged, values, shared, listed, faults)


def prompt_values(
    item: Response, columns: QuotedColumns, guidance: str
) -> tuple[dict[str, str], Sequence[str]]:
    """What a prompt shows of one response, and the untrusted texts among that, undelimited."""
    values = {
        "guidance": _with_tags(columns, guidance),
        "question": delimit("question", item.question) if item.question else "",
        "columns": columns.blocks,
        "response": delimit("response", item.text),
    }
    return values, (item.question, item.text, *columns.texts.values())


def _with_tags(columns: QuotedColumns, text: str) -> str:
    """Each `{name}` becomes the tag of its text. Other braces stay as they are."""

    def tag_of(match: re.Match[str]) -> str:
        tag = column_tag(match[1] or match[2] or "")
        if tag in ALREADY_SHOWN:
            return f"<{ALREADY_SHOWN[tag]}>"
        return columns.refer(match[0]) if tag in columns.texts else match[0]

    return PLACEHOLDER.sub(tag_of, text)


def _listed(criterion: Criterion, refer: Callable[[str], str]) -> str:
    def one_line(text: str) -> str:
        return " ".join(refer(text).split())

    name = json.dumps(criterion.name, ensure_ascii=False)
    levels = zip(allowed_scores(criterion), criterion.levels, strict=False)
    return "\n".join(
        [
            f"{name}: {one_line(criterion.description)}".rstrip(": "),
            *(f"  {score} = {one_line(level.description)}" for score, level in levels),
        ]
    )
