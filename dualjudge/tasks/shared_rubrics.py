"""Keeping the rubrics of category mode with their run."""

from collections.abc import Sequence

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


def take_over_rubrics(whole: RunFolder) -> dict[str, Rubric]:
    """Save the shards' rubrics as the whole run's, and return all that it has."""
    own = saved_rubrics(whole)
    rubrics = dict(own)
    for shard in shards_of(whole):
        for category, rubric in saved_rubrics(shard).items():
            if rubrics.setdefault(category, rubric) != rubric:
                raise InputError(
                    f"{shard.path} has its own rubric for {category!r}, so it can't be merged. "
                    "Shards must share a cache, or a mode.criteria_config from task=criteria. "
                    "Move that folder away to go on without it."
                )
    if rubrics != own:
        whole.write_json(_SAVED, rubrics)
        if not own:
            whole.write(CRITERIA_FILE, format_criteria(rubrics))
    return rubrics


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
