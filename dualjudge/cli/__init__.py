"""The command line: composes the config, runs a task, and turns errors into messages."""

import atexit
import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dualjudge.cli.arguments import Arguments
from dualjudge.cli.catalog import CONF
from dualjudge.cli.messages import plain_message, print_error
from dualjudge.process import closed_pipes_ignored, sigterm_as_interrupt

__all__ = ["BAD_INPUT", "CONF", "INCOMPLETE", "OVER_LIMIT", "main"]

BAD_INPUT = 1
INCOMPLETE = 2
OVER_LIMIT = 3

OmegaConf.register_new_resolver("user_path", lambda p: str(Path(str(p)).expanduser()), replace=True)


class JobFailed(Exception):
    """Carries a job's exit status and its sweep's folder. A sweep goes on past it."""


class Ended(BaseException):
    """Carries the program's exit status. Hydra lets it through, and prints nothing."""


def main() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors, and doesn't print them.
    # Most objects come from imports and never die, so collecting less often saves seconds.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # The terminal's encoding may lack some letters.
        sys.stdout.reconfigure(errors="replace")
    with closed_pipes_ignored(), sigterm_as_interrupt():
        _main()


def _main() -> None:
    try:
        arguments = Arguments.of(sys.argv[1:])
    except ValueError as error:
        print_error(str(error))
        sys.exit(BAD_INPUT)
    # Hydra takes flags only before all the settings, or after them.
    sys.argv[1:] = [*arguments.overrides, *arguments.flags]
    if asked := {"-h", "--help"} & set(sys.argv):  # Hydra's own help takes twice as long.
        print(_help())
        given = [argument for argument in sys.argv[1:] if argument not in asked]
        sweep = {"-m", "--multirun"} & set(given)  # A sweep has no single config to show.
        sys.argv[1:] = [*(() if sweep else given), "--cfg=job"]
    sweep_id = uuid4().hex
    typed = arguments.command_words(), arguments.keys_from_file

    def job(cfg: DictConfig) -> None:
        _job(cfg, sweep_id, typed)

    try:
        hydra.main(str(CONF), "config", version_base="1.3")(job)()
    except JobFailed as failure:
        status, folder = failure.args
        noted = (int(path.suffix[1:]) for path in Path(folder).glob(f"{sweep_id}.*"))
        sys.exit(max([status, *noted]))
    except Ended as end:
        sys.exit(end.args[0])
    except KeyboardInterrupt:
        sys.exit(INCOMPLETE)
    except SystemExit as exit_:  # argparse ends with 2 on an unknown flag.
        sys.exit(BAD_INPUT if exit_.code else 0)
    except (HydraException, OmegaConfBaseException, OSError, ValueError) as error:
        print_error(plain_message(error, arguments.places))
        sys.exit(BAD_INPUT)


def _job(cfg: DictConfig, sweep_id: str, typed: tuple[Sequence[str], Sequence[str]]) -> None:
    with sigterm_as_interrupt():  # A launcher runs the job in a process of its own.
        status = _run_task(cfg, typed)
    if not status:
        return
    if HydraConfig.get().mode is not RunMode.MULTIRUN:
        raise Ended(status)
    # Hydra raises only the first failure, and other jobs may run on other machines. So each leaves
    # its status in the sweep's folder, and the sweep ends with the highest.
    folder = Path(HydraConfig.get().sweep.dir).resolve()
    with suppress(OSError):
        (folder / f"{sweep_id}.{status}").touch()
    raise JobFailed(status, str(folder))


def _run_task(cfg: DictConfig, typed: tuple[Sequence[str], Sequence[str]]) -> int:
    """Returns the exit status."""
    # Imported here, so that --help and a mistyped key don't wait for them.
    from dualjudge.errors import InputError
    from dualjudge.tasks import Outcome, Settings, Task, build, resolved
    from dualjudge.tasks.base import Estimable
    from dualjudge.tasks.command import Invocation, invocation

    invocation.set(Invocation(*typed))
    try:
        settings = Settings.of(resolved(cfg))
        settings.refuse_keys_of_other_tasks(HydraConfig.get().runtime.choices.get("task"))
        settings.extend_import_path()
        task = build(cfg, "task", Task)
        if not settings.estimate:
            outcome = task.run(cfg)
        elif isinstance(task, Estimable):
            outcome = task.estimate(cfg)
        else:
            raise InputError("This task makes no call, so leave out estimate=true.")
    except InputError as error:
        print_error(str(error))
        return BAD_INPUT
    except OSError as error:
        print_error(f"{error}. Once that is fixed, the same command resumes the run.")
        return INCOMPLETE
    except Exception:  # A bug, here or in a user's own class.
        traceback.print_exc()
        return INCOMPLETE
    if outcome is Outcome.INTERRUPTED:
        raise Ended(INCOMPLETE)  # It ends a sweep too.
    return {Outcome.INCOMPLETE: INCOMPLETE, Outcome.OVER_LIMIT: OVER_LIMIT}.get(outcome, 0)


def _help() -> str:
    groups = (
        f"{group.name}: {', '.join(sorted(option.stem for option in group.glob('*.yaml')))}"
        for group in sorted(CONF.iterdir())
        if group.is_dir()
    )
    return (CONF / "help.txt").read_text("utf-8").format(groups="\n".join(groups))
