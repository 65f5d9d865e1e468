"""`task=grade`: a score for every response, on a weighted rubric."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from dualjudge.data import Response, Row, Sample, disk_list
from dualjudge.data.id_files import (
    read_labels_files,
    refuse_unrelated,
    score_label,
)
from dualjudge.data.rows import is_blank
from dualjudge.data.shapes import labels
from dualjudge.data.shapes.columns import first_named
from dualjudge.data.shapes.labels import LabelMap
from dualjudge.errors import InputError
from dualjudge.grading.columns import GradingColumns, rubric_column
from dualjudge.grading.human_column import HumanColumn, parse_scale
from dualjudge.grading.marks import check_marks
from dualjudge.grading.reading import ItemReader
from dualjudge.grading.scoring import threshold_of
from dualjudge.jobs.certifying import Certifier
from dualjudge.jobs.grade import GradeJob
from dualjudge.jobs.grade_systems import GradeSystemsJob, check_same_rubrics, system_items
from dualjudge.jobs.previous import PREVIOUS, Previous
from dualjudge.rubrics import Rubric, rubric_from
from dualjudge.runs import Dataset, Job
from dualjudge.runs.answering import Answering, baseline_of
from dualjudge.runs.plan import RunPlan
from dualjudge.spec import NO_JUDGE
from dualjudge.tasks.command import typed_keys
from dualjudge.tasks.job import JobTask
from dualjudge.tasks.judge import judge_spec
from dualjudge.tasks.setup import Setup
from dualjudge.text import name_key


class GradeTask(JobTask):
    name = "grade"
    reads = (
        *JobTask.reads,
        *("grade", "compare", "labels", "min_agreement", "certify"),
        *("scale", "mode", "method", "prompts", "reason_language"),
    )
    only_for_calls = ("provider", "mode", "method", "prompts", "systems")
    fingerprints_arguments = False
    _how_read = ""

    def job(self, setup: Setup) -> Job[Any, Any]:
        return self.checked_grading(setup)

    def checked_grading(self, setup: Setup) -> GradeJob:
        given = setup.settings.grade.rubric
        job = self.grading(setup, rubric_from(given) if given else None)
        check_marks(job.labels, job.data.all, job.rubric_of)
        return job

    def grading(self, setup: Setup, given: Rubric | None) -> GradeJob:
        grade, compare = setup.settings.grade, setup.settings.compare
        previous = _previous(setup)
        for key in ("baseline", "gate"):
            if getattr(compare, key) and not (compare.systems or previous):
                raise InputError(
                    f"compare.{key} needs compare.systems, the systems to grade, or "
                    f"compare.baseline={PREVIOUS}."
                )
        spec = judge_spec(setup).for_grading(given)
        rubric, read = spec.mode.given_rubric, _systems_answers if compare.systems else _responses
        data, reader = read(setup, spec.mode.shown_rubric)
        own = map(GradingColumns(None, reader.picker).own_rubric, data.all)
        if not rubric and all(each and not each.judged for each in own):
            spec = replace(spec, provider=NO_JUDGE)
        reader.summary.has_judge = bool(spec.providers)
        self._how_read = "" if compare.systems else reader.summary.line()
        spec = replace(spec, picker=reader.picker)
        setup.warnings += spec.grader().check(data.all, grade.rubric or "The rubric")
        setup.warnings += _without_effect(rubric, data.all)
        labels_files = read_labels_files(setup.settings.labels or (), score_label)
        refuse_unrelated(labels_files, data.all)
        job = GradeJob(
            data,
            spec.providers,
            spec,
            threshold=threshold_of(grade.threshold, spec.mode.shown_rubric),
            limits=setup.limits,
            labels=labels_files,
            human_scale=reader.human.scale_for(reader.rubric),
            rubric_name=Path(grade.rubric).stem if grade.rubric else "",
            previous=previous,
        )
        if setup.settings.certify is not None:
            job.certifier = Certifier.for_grades(setup.settings.certify, spec, job.threshold)
        return _of_systems(setup, job) if compare.systems else job

    def prepare_merge(self, cfg: DictConfig) -> None:
        """A report needs the guidance, which names columns and may hold a pass mark."""
        cfg.grade.rubric = cfg.grade.rubric or OmegaConf.select(cfg, "mode.guidance")
        super().prepare_merge(cfg)

    def plan(self, setup: Setup, job: Job[Any, Any]) -> RunPlan:
        plan = super().plan(setup, job)
        return replace(plan, how_read=self._how_read or plan.how_read)


def _previous(setup: Setup) -> Previous | None:
    """A system that is named `previous` is the baseline in the ordinary way."""
    compare = setup.settings.compare
    names = map(name_key, setup.systems if compare.systems else ())
    if name_key(compare.baseline or "") == PREVIOUS and PREVIOUS not in names:
        data = setup.config["data"]
        return Previous(compare.accept, data.get("max_samples"), data.get("shard"))
    if compare.accept:
        raise InputError(f"compare.accept goes with compare.baseline={PREVIOUS}. Add that too.")
    return None


def _reader(setup: Setup, file: Rubric | None, human_score: str | None = None) -> ItemReader:
    source, grade = setup.source, setup.settings.grade
    scale = parse_scale(grade.human_scale) if grade.human_scale else None
    codes = source.labels if isinstance(source.labels, LabelMap) else None
    if codes:
        codes.check(("good", "bad"), labels.RESPONSE_EXAMPLE)
    name = human_score or grade.human_score or source.columns.get("label")
    human = HumanColumn(name or ("label" if codes else None), scale, codes)
    return ItemReader(file, source.columns, human, turns=source.turns)


def _responses(setup: Setup, file: Rubric | None) -> tuple[Dataset[Response], ItemReader]:
    source = setup.source

    def read(human_score: str | None = None) -> tuple[Dataset[Response], ItemReader]:
        rows, reader = source.rows(), _reader(setup, file, human_score)
        if type(source) is Sample:  # Its `rows` are pairs, and its labels are not people's scores.
            rows = (
                Row({name: cell for name, cell in r.row.items() if name != "label"}, r.id)
                for r in source.responses()
            )
        items = disk_list(reader.read(rows), setup.settings.output_dir)
        return setup.dataset(items, "responses"), reader

    data, reader = read()
    if reader.human.name or reader.human.found or not any(map(_has_label, data.all)):
        return data, reader
    if reader.human.scale:
        return read("label")
    # A label may be anything. With only 0 and 1 it could mean either, as 1 is bad for detectors.
    with suppress(InputError):
        labelled, tried = read("label")
        if tried.human.scale_for(file) and not tried.human.only_0_and_1:
            return labelled, tried
    setup.warnings.append(
        "The column 'label' is not used, since its meaning is unclear. If it holds people's scores "
        "and higher is better, add grade.human_score=label. "
        "If 1 marks a bad response, add 'data.labels={0:good,1:bad}'."
    )
    return data, reader


def _has_label(item: Response) -> bool:
    column = first_named(item.row, "label")
    return column is not None and not is_blank(item.row[column])


def _systems_answers(setup: Setup, file: Rubric | None) -> tuple[Dataset[Response], ItemReader]:
    reader = _reader(setup, file)
    data = system_items(setup.questions, list(setup.systems), reader)
    deque(data.all, maxlen=0)  # The reader finds the column of people's scores as it reads.
    if not (file and file.criteria):
        check_same_rubrics(data.all, GradingColumns(None, reader.picker))
    return data, reader


def _of_systems(setup: Setup, job: GradeJob) -> GradeSystemsJob:
    """One system alone is graded too, unless a setting asks for a comparison."""
    compare, baseline = setup.settings.compare, next(iter(setup.systems))
    if (compare.baseline or compare.gate) and not job.previous:
        baseline = baseline_of(setup.systems, compare.baseline)
    arguments = {**vars(job), "answering": Answering(setup.systems, setup.questions.sample)}
    return GradeSystemsJob(**arguments, baseline=baseline)


def _without_effect(file: Rubric | None, items: Sequence[Response]) -> Iterator[str]:
    groups = {"compare.pairs", "compare.stop"}
    if file or all(rubric_column(item.row) for item in items):
        groups |= {"mode"} if file and not file.has_weights else {"mode", "scale"}
    if unused := [key for key in typed_keys() if {key, key.split(".")[0]} & groups]:
        yield f"{', '.join(unused)} can't change this grading, and will be ignored."
