"""Keeping the rubrics of category mode with their run."""

from dualjudge.judging import PerCategory, Rubric, format_criteria
from dualjudge.tasks.experiment import Experiment
from dualjudge.tasks.session import Run

CRITERIA_FILE = "criteria_config.json"

# The run's own copy, in full. It keeps one rubric for a category when new rows change which
# questions would be drawn, and when a person edits the criteria file where it lies.
_SAVED = "rubrics.json"


async def prepare_rubrics(experiment: Experiment, run: Run) -> None:
    """Prepare the mode, going on from the rubrics that this run has already."""
    evaluator, folder = experiment.evaluator, run.folder
    mode = evaluator.mode
    if not (isinstance(mode, PerCategory) and evaluator.aggregator.uses_rubric):
        await evaluator.prepare(experiment.pairs)
        return
    saved = folder.read_json(_SAVED, dict[str, Rubric]) or {}
    mode.rubrics.update(saved)
    editable = folder.path / CRITERIA_FILE
    edited = (
        bool(saved)
        and editable.exists()
        and editable.read_bytes() != format_criteria(saved).encode()
    )
    if edited:
        experiment.session.terminal.say(
            f"{editable} was edited. This run keeps its own rubrics and leaves the file alone.\n"
            "To judge by it, pass it as mode.criteria_config.",
            "yellow",
        )
    try:
        await evaluator.prepare(experiment.pairs)
    finally:
        if mode.rubrics:
            folder.write_json(_SAVED, mode.rubrics)
            if not edited:
                folder.write(CRITERIA_FILE, format_criteria(mode.rubrics))
