"""One job of the command line: it runs the task, and turns how that ended into an exit status."""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from dualjudge.cli.arguments import Arguments
from dualjudge.cli.finished import FinishedRun
from dualjudge.cli.messages import print_error
from dualjudge.outcome import Outcome
from dualjudge.publications import collected_publications

BAD_INPUT = 1
INCOMPLETE = 2
OVER_LIMIT = 3

_STATUSES = {
    Outcome.INCOMPLETE: INCOMPLETE,
    Outcome.INTERRUPTED: INCOMPLETE,
    Outcome.OVER_LIMIT: OVER_LIMIT,
}


@dataclass(frozen=True)
class JobResult:
    status: int
    folder: str | None = None
    """The folder of the last run that the task published."""
    answer: str = ""
    problems: Sequence[str] = ()
    interrupted: bool = False


def run_job(cfg: DictConfig, arguments: Arguments) -> JobResult:
    finished = FinishedRun.of(cfg, arguments)
    if finished and (saved := finished.show_again()):
        return JobResult(saved.status, saved.folders[-1], saved.answer, saved.problems)
    with collected_publications() as published:
        status, interrupted = _status_of_task(cfg, arguments)
    if not published:
        return JobResult(status, interrupted=interrupted)
    if finished and status in (0, OVER_LIMIT):
        finished.save(status, published)
    last = published[-1]
    return JobResult(status, str(last.folder), last.answer, last.problems, interrupted)


def _status_of_task(cfg: DictConfig, arguments: Arguments) -> tuple[int, bool]:
    """The exit status, and whether the user interrupted the task."""
    from dualjudge.errors import InputError

    try:
        outcome = _run_task(cfg, arguments)
    except InputError as error:
        print_error(str(error))
        return BAD_INPUT, False
    except OSError as error:
        print_error(f"{error}. Once that is fixed, the same command resumes the run.")
        return INCOMPLETE, False
    except Exception:  # A bug, here or in a user's own class.
        traceback.print_exc()
        return INCOMPLETE, False
    return _STATUSES.get(outcome, 0), outcome is Outcome.INTERRUPTED


def _run_task(cfg: DictConfig, arguments: Arguments) -> Outcome:
    # Imported here, so that --help, a mistyped key and a finished run don't wait for them.
    from dualjudge.errors import InputError
    from dualjudge.tasks import Settings, Task, build, resolved
    from dualjudge.tasks.base import Estimable

    settings = Settings.of(resolved(cfg))
    settings.refuse_keys_of_other_tasks(HydraConfig.get().runtime.choices.get("task"))
    settings.extend_import_path()
    task = build(cfg, "task", Task)

    from dualjudge.tasks.command import Invocation, invocation

    invocation.set(Invocation(arguments.command_words, arguments.keys_from_file))
    if not settings.estimate:
        return task.run(cfg)
    if not isinstance(task, Estimable):
        raise InputError("This task makes no call, so leave out estimate=true.")
    return task.estimate(cfg)
