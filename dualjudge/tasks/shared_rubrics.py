"""Keeping the rubrics of category mode with their run."""

from collections.abc import Mapping, Sequence

from dualjudge.data import Pair
from dualjudge.errors import InputError
from dualjudge.judging import Evaluator, PerCategory, Rubric, format_criteria
from dualjudge.runs import RunFolder
from dualjudge.runs.shards import shards_of
from dualjudge.tasks.run import Run

CRITERIA_FILE = "criteria_config.json"

# The run's own copy, in full. It keeps one rubric for a category when new rows change which
# questions would be drawn, and when a person edits the criteria file where it lies.
_SAVED = "rubrics.json"


def saved_rubrics(folder: RunFolder) -> dict[str, Rubric]:
    return folder.read_json(_SAVED, dict[str, Rubric]) or {}


def rubrics_in_common(whole: RunFolder) -> dict[str, Rubric]:
    """Those of a run and of its shards, which must agree."""
    found: dict[str, tuple[Rubric, RunFolder]] = {}
    for folder in (whole, *shards_of(whole)):
        for category, rubric in saved_rubrics(folder).items():
            first, holder = found.setdefault(category, (rubric, folder))
            if first != rubric:
                raise InputError(
                    f"{holder.path} and {folder.path} have different rubrics for {category!r}. "
                    "Move one away to go on without it. Shards must share a cache, or a "
                    "mode.criteria_config from task=criteria."
                )
    return {category: rubric for category, (rubric, _) in found.items()}


def adopt_rubrics(folder: RunFolder, rubrics: Mapping[str, Rubric]) -> None:
    """Save those that the run lacks."""
    own = saved_rubrics(folder)
    if rubrics.keys() - own.keys():
        folder.write_json(_SAVED, {**rubrics, **own})
        if not own:
            folder.write(CRITERIA_FILE, format_criteria(rubrics))


async def prepare_rubrics(evaluator: Evaluator, pairs: Sequence[Pair], run: Run) -> None:
    """Prepare the mode, going on from the rubrics that this run has already."""
    mode = evaluator.mode
    if not (isinstance(mode, PerCategory) and evaluator.aggregator.uses_rubric):
        await evaluator.prepare(pairs)
        return
    saved = saved_rubrics(run.folder)
    mode.rubrics.update(saved)
    try:
        await evaluator.prepare(pairs)
    finally:
        if mode.rubrics:
            run.folder.write_json(_SAVED, mode.rubrics)
            _export(run, format_criteria(mode.rubrics), format_criteria(saved) if saved else None)


def _export(run: Run, text: str, last_written: str | None) -> None:
    path = run.folder.path / CRITERIA_FILE
    if not path.exists() or path.read_text("utf-8", "replace") in (text, last_written):
        run.folder.write(CRITERIA_FILE, text)
    else:
        run.terminal.say(
            f"{path} was edited. This run keeps its own rubrics and leaves the file alone.\n"
            "To judge by it, pass it as mode.criteria_config.",
            "yellow",
        )
