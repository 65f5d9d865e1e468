"""A sweep's output: a line for each job, and then a table that compares their runs.

Jobs may run on other machines, so each leaves its result in the sweep's folder.
"""

import io
import json
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, cast
from uuid import uuid4

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dualjudge.cli.job import ComposedJob
from dualjudge.masking import masked, masked_bytes
from dualjudge.outcome import ExitStatus, Outcome
from dualjudge.text import counted, printable

_ENDINGS = {
    ExitStatus.BAD_INPUT: "Not run.",
    ExitStatus.INCOMPLETE: "Unfinished.",
    ExitStatus.GATE_FAILED: "Gate failed.",
}


class JobFailed(Exception):
    """Carries the status of a job that could not leave it in the sweep's folder."""


class SweepFolder(Callback):
    """Learns the sweep's folder and states its ceiling, in the process that started the sweep."""

    def on_multirun_start(self, config: DictConfig, **others: Any) -> None:
        Sweep.current.folder = Path(config.hydra.sweep.dir).resolve()
        with suppress(HydraException, OmegaConfBaseException):  # The sweep itself reports these.
            if ceiling := _ceiling(config):
                print(ceiling, flush=True)


def _ceiling(config: DictConfig) -> str | None:
    """The most that the sweep can spend. None if no job has a `max_cost`."""
    if not str(config.hydra.sweeper._target_).endswith(".BasicSweeper"):  # It chooses its own jobs.
        return config.max_cost and f"Each job of this sweep may spend max_cost={config.max_cost}."
    limits = _job_limits(config)
    if not (known := [limit for limit in limits if limit is not None]):
        return None
    if unlimited := len(limits) - len(known):
        return f"This sweep has no ceiling: max_cost is not set for {counted(unlimited, 'job')}."
    from dualjudge.report.wording import dollars

    return (
        f"This sweep can spend at most {dollars(sum(known))}: it has "
        f"{counted(len(known), 'job')}, and max_cost holds for each alone."
    )


def _job_limits(config: DictConfig) -> list[float | None]:
    """The `max_cost` of each job that may make calls."""
    loader, parser = GlobalHydra.instance().config_loader(), OverridesParser.create()
    params = config.hydra.sweeper.get("params") or {}
    typed = cast(list[str], OmegaConf.to_container(config.hydra.overrides.task, resolve=False))
    listed = [f"{key}={value}" for key, value in params.items()]
    overrides = OverridesParser.create(loader).parse_overrides([*listed, *typed])
    (jobs,) = BasicSweeper.split_arguments(overrides, max_batch_size=None)
    # Composing takes time, so it is done once for the jobs that differ only in other keys.
    groups = (o for o in overrides if loader.get_group_options(o.key_or_group))
    keys = {"max_cost", "estimate", *(o.key_or_group for o in groups)}
    composed: dict[tuple[str, ...], DictConfig] = {}
    limits: list[float | None] = []
    for job in jobs:
        deciding = tuple(o for o in job if parser.parse_override(o).key_or_group in keys)
        if deciding not in composed:
            composed[deciding] = loader.load_sweep_config(config, job)
        cfg = composed[deciding]
        if cfg.estimate is not True and cfg.hydra.runtime.choices.get("task") != "estimate":
            with suppress(TypeError, ValueError):  # A job with a bad limit is not run.
                limits.append(None if cfg.max_cost is None else max(float(cfg.max_cost), 0))
    return limits


@dataclass(frozen=True)
class _JobSummary:
    """What a job leaves in the sweep's folder."""

    number: int
    status: int
    folder: str
    text: str
    shown: bool
    """Whether the job has printed `text` itself."""


class _JobOutput(io.TextIOWrapper):
    """A user's code may reconfigure `sys.stdout`, use its buffer, or give it to a child."""

    def fileno(self) -> int:
        return 1


@dataclass
class Sweep:
    current: ClassVar["Sweep"]

    typed: Sequence[str]
    """The command's overrides."""
    folder: Path | None = None
    """None if the command is not a sweep."""
    id: str = field(default_factory=lambda: uuid4().hex)
    process: int = field(default_factory=os.getpid)
    _problems_shown: set[str] = field(default_factory=set)

    def run_job(self, job: ComposedJob) -> Outcome:
        """The job's own summary goes to a log in the sweep's folder."""
        from dualjudge.report.render.terminal import brief_bars

        hydra = HydraConfig.get()
        folder, number = self.folder or Path(hydra.sweep.dir), hydra.job.num
        output = _JobOutput(written := io.BytesIO(), "utf-8", "replace", newline="\n")
        with redirect_stdout(output), brief_bars():
            outcome = job.run()
            sys.stdout.flush()
            printed = masked(written.getvalue().decode(errors="replace"))
        log = folder / f"job-{number}.log"
        lead = " ".join([f"Job {number} ", *self._swept(job.overrides)]).strip()
        text = masked(self._text(lead, outcome, printed, log))
        # Submitit sends a job's output to a file. Joblib's workers print to this terminal.
        shown = self.process in (os.getpid(), os.getppid())
        if shown:
            print(text, flush=True)
        entry = _JobSummary(number, outcome.status, str(outcome.folder or ""), text, shown)
        saved = False
        with suppress(OSError):
            log.write_text(printed, "utf-8")
            (folder / f".{self.id}.{number}.json").write_text(json.dumps(asdict(entry)), "utf-8")
            saved = self.folder is not None
        if outcome.status and not (saved or outcome.interrupted):
            raise JobFailed(outcome.status)
        return outcome

    def finish(self) -> int:
        """Print the lines of jobs that ran elsewhere, and the table. Returns the highest status."""
        if not (folder := self.folder):
            return 0
        from dualjudge.tasks.collect import show_sweep

        with suppress(OSError):  # Hydra saves the settings as they were typed.
            settings = folder / "multirun.yaml"
            settings.write_bytes(masked_bytes(settings.read_bytes()))
        stored = (json.loads(path.read_bytes()) for path in folder.glob(f".{self.id}.*.json"))
        entries = sorted(
            (_JobSummary(**fields) for fields in stored), key=lambda entry: entry.number
        )
        for entry in entries:
            if not entry.shown:
                print(entry.text)
        jobs = defaultdict[Path, list[int]](list)
        for entry in entries:
            if entry.folder:
                jobs[Path(entry.folder)].append(entry.number)
        for numbers in jobs.values():
            if len(numbers) > 1:
                print(
                    f"Jobs {', '.join(map(str, numbers))} share a run, whose files and row in the "
                    "table are those of the last to end. Each job's summary is in "
                    f"{folder / 'job-N.log'}"
                )
        show_sweep(list(jobs), folder)
        return max((entry.status for entry in entries), default=0)

    def _swept(self, overrides: Sequence[str]) -> list[str]:
        """A job's overrides, less those that every job has."""
        typed = OverridesParser.create().parse_overrides(list(self.typed))
        fixed = {o.get_key_element() for o in typed if not o.is_sweep_override()}
        return [o for o in overrides if o.partition("=")[0] not in fixed]

    def _text(self, lead: str, outcome: Outcome, output: str, log: Path) -> str:
        answer = " ".join(filter(None, (_ENDINGS.get(outcome.status), outcome.answer)))
        if not outcome.folder:  # An estimate leaves no run, so its output is its result.
            return f"{lead} {answer}\n{output}".strip()
        problems = [p for p in outcome.problems if p not in self._problems_shown]
        self._problems_shown.update(problems)
        if outcome.status == ExitStatus.INCOMPLETE:
            problems.append(f"The details are in {log}")
        lines = [f"{lead} · {answer} · {outcome.folder}"]
        lines += (f"       {line}" for problem in problems for line in problem.splitlines())
        return "\n".join(map(printable, lines))
