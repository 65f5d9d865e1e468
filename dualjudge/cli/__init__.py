"""The command line as a process: it has Hydra run each job, and ends with an exit status."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, Node, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from omegaconf.resolvers import oc

from dualjudge.cli.arguments import Arguments
from dualjudge.cli.catalog import CONF, help_text, version_text
from dualjudge.cli.job import ComposedJob
from dualjudge.cli.messages import plain_message, print_error
from dualjudge.cli.sweep import JobFailed, Sweep
from dualjudge.masking import HIDDEN, remember_environment
from dualjudge.outcome import ExitStatus
from dualjudge.output import guarded_output

__all__ = ["CONF", "main"]

OmegaConf.register_new_resolver("user_path", lambda p: str(Path(str(p)).expanduser()), replace=True)


class _Exit(BaseException):
    """Carries the program's exit status. Hydra lets it through, and prints nothing."""


def main() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors, and doesn't print them.
    # Most objects come from imports and never die, so collecting less often saves seconds.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # The terminal's encoding may lack some letters.
        sys.stdout.reconfigure(errors="replace")
    remember_environment()
    with guarded_output(), _sigterm_as_interrupt():
        try:
            status = _run_command()
        except KeyboardInterrupt:
            status = ExitStatus.INCOMPLETE
    if status:
        sys.exit(int(status))


def _run_command() -> int:
    try:
        arguments = Arguments.of(sys.argv[1:])
    except ValueError as error:
        print_error(str(error))
        return ExitStatus.BAD_INPUT
    if arguments.has("-h", "--help", "--version"):
        print(version_text() if arguments.has("--version") else help_text(arguments.overrides))
        return ExitStatus.DONE
    # Hydra takes flags only before all the settings, or after them.
    sys.argv[1:] = [*arguments.overrides, *arguments.flags]
    sweep = Sweep.current = Sweep(arguments.overrides)

    def job(cfg: DictConfig) -> None:
        _run_job(ComposedJob.from_hydra(cfg, arguments), sweep)

    status: int = ExitStatus.DONE
    resolves = any(flag.startswith("--res") for flag in arguments.flags)  # It may be shortened.
    try:
        with _secret_variables_hidden() if resolves else nullcontext():
            hydra.main(str(CONF), "config", version_base="1.3")(job)()
    except JobFailed as failure:  # Hydra raises only the first failure.
        status = failure.args[0]
    except _Exit as end:
        return int(end.args[0])
    except SystemExit as exit_:  # argparse ends with 2 on an unknown flag.
        return ExitStatus.BAD_INPUT if exit_.code else ExitStatus.DONE
    except (HydraException, OmegaConfBaseException, OSError, ValueError) as error:
        print_error(plain_message(error, arguments.places))
        return ExitStatus.BAD_INPUT
    return max(status, sweep.finish())


def _run_job(job: ComposedJob, sweep: Sweep) -> None:
    # A launcher runs the job in a process of its own.
    with guarded_output(), _sigterm_as_interrupt():
        if HydraConfig.get().mode is RunMode.MULTIRUN:
            if sweep.run_job(job).interrupted:
                raise _Exit(ExitStatus.INCOMPLETE)
        elif status := job.run().status:
            raise _Exit(status)


@contextmanager
def _secret_variables_hidden() -> Iterator[None]:
    """For `--resolve`, with which Hydra prints the settings and runs no job."""
    from dualjudge.tasks.settings import may_hold_a_secret

    def shown(name: str, *default: Any, _node_: Node, _root_: Any) -> str | None:
        value = oc.env(name, *default)
        return HIDDEN if value and may_hold_a_secret(_node_._get_full_key(""), _root_) else value

    OmegaConf.register_new_resolver("oc.env", shown, replace=True)
    try:
        yield
    finally:
        OmegaConf.register_new_resolver("oc.env", oc.env, replace=True)


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """Slurm, Docker and CI stop a job with SIGTERM. It should stop as cleanly as with Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
