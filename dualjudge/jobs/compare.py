"""The job of `task=compare`: get two systems' answers to a question, and judge them as a pair."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import cast

from dualjudge.analysis.answers import AnswerFigures
from dualjudge.analysis.systems import Unanswered
from dualjudge.background import together
from dualjudge.data import LazyList, Pair, filtered, select
from dualjudge.errors import InputError
from dualjudge.jobs.answers import Answers
from dualjudge.jobs.early_stop import in_random_order, needed_stages
from dualjudge.jobs.judge import JudgeJob
from dualjudge.jobs.pair_report import pair_report
from dualjudge.judging import Record
from dualjudge.report import Notice, Report
from dualjudge.report.answers import answers_section, with_answer_figures
from dualjudge.report.systems.caveats import model_name
from dualjudge.report.systems.sentences import listed
from dualjudge.runs import Dataset, Records, RunContext, RunFolder
from dualjudge.systems import Question
from dualjudge.systems.matchups import Matchup, matchups
from dualjudge.text import counted, name_key

_NAMED_IN_A_FOLDER = 3  # Systems.
_ROWS_FOR_MODEL = 10  # A file names its model in every row, so the first few are enough.


@dataclass(frozen=True)
class MatchupRecord(Record):
    system_a: str = ""
    system_b: str = ""
    answers_hash: str = ""
    """Of the texts that were judged. `text_hash` can't cover an answer that is yet to be made."""
    inputs_hash: str = ""
    """Of what the systems were asked, which may hold columns besides the question."""


@dataclass(frozen=True)
class ComparisonPlan:
    """The systems, their questions, and which of them meet."""

    answers: Answers
    questions: Dataset[Question]
    baseline: str
    every_pair: bool = False
    stops_early: bool = False
    seed: int = 0
    random_sides: bool = False
    """With one order, the judge's position bias would favour a system that is always A."""

    @cached_property
    def planned(self) -> Sequence[Matchup]:
        """The sample's matchups, including those that lack a recorded answer."""
        sample = self.questions.sample
        return self._matchups(in_random_order(sample, self.seed) if self.stops_early else sample)

    def pairs(self) -> Dataset[Pair]:
        """The sample holds the matchups that can be judged. Raises InputError if none can."""
        questions = self.questions
        self.answers.check(questions.sample)
        sample = filtered(self.planned, lambda matchup: not matchup.unanswered)
        if self.planned and not any(self.baseline in matchup.systems for matchup in sample):
            raise InputError(
                f"No question has an answer from both {self.baseline} and another system. Files "
                "are joined by id, or else by the question's text."
            )
        everything = self._matchups(questions.all)
        return Dataset[Pair](everything, sample, questions.name, questions.identity)

    def _matchups(self, questions: Sequence[Question]) -> Sequence[Matchup]:
        names, seed = list(self.answers.systems), self.seed if self.random_sides else None
        return matchups(questions, names, self.baseline, self.every_pair, seed)


@dataclass(kw_only=True)
class CompareJob(JudgeJob):
    """Its items are matchups. Each system that generates its answers adds a provider."""

    record_type = MatchupRecord

    plan: ComparisonPlan

    @classmethod
    def of(cls, job: JudgeJob, plan: ComparisonPlan) -> "CompareJob":
        """`job` judges `plan.pairs()`."""
        arguments = {field.name: getattr(job, field.name) for field in fields(job)}
        arguments["providers"] = {**job.providers, **plan.answers.providers}
        return cls(**arguments, plan=plan)

    def identity(self) -> Mapping[str, object]:
        plan = self.plan
        return {
            **super().identity(),
            "systems": plan.answers.identity(),
            "compare": {"systems": list(plan.answers.systems), "baseline": plan.baseline},
        }

    @property
    def _subject(self) -> tuple[str, str]:
        names = list(self.plan.answers.systems)
        systems = (
            " vs ".join(names) if len(names) <= _NAMED_IN_A_FOLDER else f"{len(names)} systems"
        )
        return systems, super()._subject[1]

    def restore(self, folder: RunFolder, related: Sequence[RunFolder]) -> None:
        super().restore(folder, related)
        self.plan.answers.restore(folder, related)

    def is_stale(self, record: Record, item: Pair) -> bool:
        pair, stored = self.as_answered(item), cast(MatchupRecord, record)
        if stored.inputs_hash != self._inputs_hash(cast(Matchup, item)):
            return True
        has_answers = self.plan.answers.is_loaded and record.status == "ok"
        changed = has_answers and stored.answers_hash != pair.text_hash
        return changed or super().is_stale(record, pair)

    def _inputs_hash(self, matchup: Matchup) -> str:
        answers = self.plan.answers
        asked = (name for name in matchup.systems if name in answers.generators)
        return "".join(answers.input_hash(matchup.source, name) for name in asked)

    def start(self, context: RunContext) -> None:
        super().start(context)
        if context.estimate:  # Each pass of an estimate counts the answers for itself.
            self.plan = replace(self.plan, answers=Answers(self.plan.answers.systems))
        self.plan.answers.start(context, self.providers)

    def stages(
        self, waiting: Sequence[Pair], stored: Mapping[str, Record]
    ) -> Iterator[Sequence[Pair]]:
        if not self.plan.stops_early:
            yield from super().stages(waiting, stored)
            return
        ids = {pair.id for pair in waiting}
        self.reuse_rubrics(waiting, stored)
        for stage in needed_stages(self.plan.planned, self.plan.baseline, stored):
            if pairs := filtered(select(self.plan.planned, stage), lambda pair: pair.id in ids):
                yield pairs

    async def prepare(self) -> None:
        self.plan.answers.prepare()
        await super().prepare()

    async def work(self, item: Pair) -> Record:
        matchup = cast(Matchup, item)
        a, b = await together(*(self.plan.answers.get(matchup.source, n) for n in matchup.systems))
        pair = matchup.with_responses(a.response, b.response)
        for name, answer in zip(matchup.systems, (a, b), strict=True):
            if answer.status != "ok":
                error = f"{name} gave no answer: {answer.error}"
                record = Record(item.id, item.category, None, "failed", error, {}, None, (), "")
                break
        else:
            record = await super().work(pair)
        record = replace(record, text_hash=item.text_hash, question_hash=item.question_hash)
        return MatchupRecord(
            **{field.name: getattr(record, field.name) for field in fields(record)},
            system_a=matchup.systems[0],
            system_b=matchup.systems[1],
            answers_hash=pair.text_hash,
            inputs_hash=self._inputs_hash(matchup),
        )

    def estimate_assumptions(self) -> str:
        more = ""
        if self.plan.answers.generators:
            more += " The systems' answers are taken to be 50 to 400 words long."
        if self.plan.stops_early:
            more += " This is for every question; compare.stop=decided may need far fewer."
        return super().estimate_assumptions() + more

    def reported(self, stored: Mapping[str, Record]) -> Sequence[Pair]:
        return filtered(self._needed(stored), lambda matchup: not matchup.unanswered)

    def verdict_report(self, records: Records[Record]) -> Report:
        plan, needed = self.plan, self._needed(records)
        plan.answers.finish()
        figures = self.answer_figures(needed)
        report = pair_report(
            LazyList(self.reported(records), self.as_answered),
            records,
            self.evaluator,
            self._context.folder,
            self.reporting,
            judges=self.judges,
            systems=list(plan.answers.systems),
            unanswered=list(unanswered(needed)),
            sequential=plan.stops_early,
            sections=[answers_section(figures)],
        )
        summary = list(report.summary)
        if spared := len(self.plan.planned) - len(needed):
            summary.append(
                f"It stopped once settled, and left {spared:,} of "
                f"{counted(len(self.plan.planned), 'pair')} unjudged."
            )
        notices = [*self.caveats(records.values()), *report.notices, *plan.answers.notices()]
        results = {**report.results, "stopped_early": bool(spared)}
        report = replace(report, summary=summary, notices=notices, results=results)
        return with_answer_figures(report, figures)

    @property
    def judges(self) -> list[str]:
        """The judge models, and the names of the systems that are one of them."""
        judges, answers = super().judges, self.plan.answers
        names = set(map(model_name, judges))
        same = {
            system: None
            for question in self.plan.questions.sample[:_ROWS_FOR_MODEL]
            for system, model in answers.models(question).items()
            if model_name(model) in names
        }
        return [*judges, *same]

    def caveats(self, records: Iterable[Record]) -> Iterator[Notice]:
        """What suggests that the comparison is not the one that the user meant."""
        answers, baseline = self.plan.answers, self.plan.baseline
        alike, unlike = set[str](), set[str]()
        for record in cast(Iterable[MatchupRecord], records):
            if record.status == "ok" and baseline in (names := (record.system_a, record.system_b)):
                (alike if record.identical else unlike).update(names)
        if copies := [name for name in answers.systems if name in alike - unlike - {baseline}]:
            yield Notice(
                f"Every answer of {listed(copies)} is the same as that of {baseline}, so the judge "
                "had nothing to compare. Check that your change is in what you named."
            )
        rubric = self.evaluator.rubric_file
        shown = set(map(name_key, rubric.columns if rubric else ()))
        asked = (column for system in answers.generators.values() for column in system.columns)
        if unseen := {f"{{{name}}}": None for name in asked if name_key(name) not in shown}:
            yield Notice(
                f"The systems' prompts have {listed(unseen)}, and the judge sees only the "
                "question. If it needs that to judge, name it in a criterion of a rubric file."
            )

    def _needed(self, stored: Mapping[str, Record]) -> Sequence[Matchup]:
        if not self.plan.stops_early:
            return self.plan.planned
        stages = needed_stages(self.plan.planned, self.plan.baseline, stored)
        return select(self.plan.planned, (index for stage in stages for index in stage))

    def as_answered(self, item: Pair) -> Pair:
        """The matchup with the answers that have been generated for it so far."""
        matchup = cast(Matchup, item)
        a, b = (self.plan.answers.known(matchup.source, name) for name in matchup.systems)
        return matchup.with_responses(
            a.response if a else item.response_a, b.response if b else item.response_b
        )

    def answer_figures(self, needed: Sequence[Matchup]) -> dict[str, AnswerFigures]:
        answers, questions = self.plan.answers, self.plan.questions.sample
        if len(needed) < len(self.plan.planned):
            ids = {matchup.source.id for matchup in needed}
            questions = filtered(questions, lambda question: question.id in ids)
        return answers.figures(questions)


def unanswered(matchups: Sequence[Matchup]) -> Iterator[Unanswered]:
    position = 0
    for matchup in matchups:
        if missing := matchup.unanswered:
            a, b = matchup.systems
            yield Unanswered(matchup.question_hash, matchup.category, a, b, missing, position)
        else:
            position += 1
