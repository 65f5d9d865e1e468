"""Building a sharded run's job again, so that its shards can be merged with no judge at hand."""

import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from dualjudge.errors import InputError
from dualjudge.jobs.judge import JudgeJob
from dualjudge.masking import HIDDEN
from dualjudge.outcome import Outcome
from dualjudge.runs import Job, Tracker
from dualjudge.runs.folder import RESULTS
from dualjudge.runs.plan import RunPlan
from dualjudge.runs.runner import merge_job
from dualjudge.runs.shards import whole_folder
from dualjudge.runs.stored import StoredRun
from dualjudge.tasks.command import compose_again
from dualjudge.tasks.job import JobTask
from dualjudge.tasks.settings import Settings, build, resolved
from dualjudge.tasks.setup import Setup
from dualjudge.text import digest

_NOT_NEEDED = {"provider": None, "tracking": None}
_ADDED = ("shard", "code")  # To the task's identity, by its plan.


def merge(shards: Sequence[StoredRun], cfg: DictConfig) -> Outcome:
    """`cfg` is that of `task=collect`. The data is read again, since records hold no text."""
    folder = whole_folder(shards[0].path)
    # The whole run may have been made too, with a larger sample.
    runs = [*shards, *(StoredRun.at(path.parent) for path in folder.path.glob(RESULTS))]
    sizes = (run.config["data"].get("max_samples") for run in runs)
    cut = {"shard": None, "max_samples": max(sizes, key=lambda size: size or math.inf)}
    shard = shards[0]
    config = {**shard.config, "data": shard.config["data"] | cut}
    plan = RunPlan(
        task=shard.task,
        name=shard.title[:-1],
        title=(folder.path.name, f"merged from {len(shards)} shards"),
        identity={key: value for key, value in shard.settings.items() if key != "shard"},
        folder=folder,
        config=config,
        tracker=build(cfg, "tracking", Tracker),
    )
    if len(plan.stored_code) > 1:
        raise InputError("they ran different versions of your code. Run their commands again.")
    plan = replace(plan, code="".join(plan.stored_code))
    job = _job_of(shard, cut, resolved(cfg))
    if isinstance(job, JudgeJob):
        taught = frozenset(each for run in shards for each in run.review.labels.taught)
        job.reporting = replace(job.reporting, taught=taught)
    return merge_job(job, plan)


def _job_of(shard: StoredRun, cut: Mapping[str, object], own: Mapping[str, Any]) -> Job[Any, Any]:
    """From the shard's command, or else from its `config.yaml`, if nothing needed is redacted."""
    replaced = {**_NOT_NEEDED, "output_dir": str(Path(own["output_dir"]).expanduser().resolve())}
    command = shard.command
    with _working_in(command.working_folder if command else "."):
        if command:
            with suppress(InputError, HydraException):
                return _build(compose_again(command), replaced, cut, shard)
        try:
            return _build(OmegaConf.create({**own, **shard.config}), replaced, cut, shard)
        except InputError as error:
            way_out = "Run their command with no data.shard, which merges them."
            raise InputError(f"{error} {way_out}") from None


def _build(
    cfg: DictConfig, replaced: Mapping[str, object], cut: Mapping[str, object], shard: StoredRun
) -> Job[Any, Any]:
    OmegaConf.set_struct(cfg, False)
    cfg.update(replaced)
    cfg.data.update(cut)
    # The fingerprint has the data's absolute path, which holds from any working folder.
    path = shard.settings.get("data", {}).get("path")
    if path and "path" in cfg.data and HIDDEN not in path:
        cfg.data.path = path
    Settings.of(resolved(cfg)).extend_import_path()
    task = build(cfg, "task", JobTask)
    task.prepare_merge(cfg)
    setup = Setup(cfg, task.name, task.reads, "merge")
    if HIDDEN in json.dumps(setup.config, default=str):
        raise InputError("some of their settings look secret, and were not saved.")
    job = task.job(setup)
    stored = task.needed_to_report({k: v for k, v in shard.settings.items() if k not in _ADDED})
    expected = shard.command.identity_hash if shard.command else digest(stored)
    if digest(task.needed_to_report(task.identity(setup, job))) != expected:
        raise InputError("their settings have changed since they ran.")
    return job


@contextmanager
def _working_in(folder: str) -> Iterator[None]:
    """Paths in a command are relative to where it ran. That folder may be on another machine."""
    before = Path.cwd()
    os.chdir(folder if Path(folder).is_dir() else before)
    try:
        yield
    finally:
        os.chdir(before)
