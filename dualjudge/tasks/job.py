"""The base of every task that calls a model."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from omegaconf import DictConfig

from dualjudge.data import Shard
from dualjudge.outcome import Outcome
from dualjudge.runs import Job
from dualjudge.runs.plan import RunPlan
from dualjudge.runs.runner import estimate_job, run_job
from dualjudge.spec import OPTIONS
from dualjudge.tasks.command import current_command
from dualjudge.tasks.setup import Setup
from dualjudge.text import digest
from dualjudge.user_code import code_hash


class JobTask:
    """Subclass it, set `name`, and write `job`. The keys of its YAML file are its arguments."""

    name: ClassVar[str]
    reads: ClassVar[Collection[str]] = ("provider", "cache", "max_cost", "check_judge")
    """The top-level keys that it reads, besides the data, the seed and where the run goes."""
    only_for_calls: ClassVar[Collection[str]] = ("providers",)
    """The parts of the job's identity that its report doesn't need. A merge does without them."""
    fingerprints_arguments: ClassVar[bool] = True
    """False where the job's identity is complete without the keys of the task's YAML file."""

    def job(self, setup: Setup) -> Job[Any, Any]:
        """Whatever can be found wrong with no call raises InputError here."""
        raise NotImplementedError

    def run(self, cfg: DictConfig) -> Outcome:
        setup = Setup(cfg, self.name, self.reads)
        job = self.job(setup)
        return run_job(job, self.plan(setup, job))

    def estimate(self, cfg: DictConfig) -> Outcome:
        setup = Setup(cfg, self.name, self.reads, "estimate")
        job = self.job(setup)
        estimate_job(job, lambda: self.job(setup), self.plan(setup, job))
        return Outcome()

    def identity(self, setup: Setup, job: Job[Any, Any]) -> dict[str, object]:
        """The job's identity, and the task's own arguments if it has any."""
        arguments = setup.arguments_of("task") if self.fingerprints_arguments else {}
        identity = {**job.identity(), **job.answering.identity()}
        return {**identity, "task": arguments} if arguments else identity

    def plan(self, setup: Setup, job: Job[Any, Any]) -> RunPlan:
        """The first version of the user's code keeps the folder that the settings alone name."""
        names, identity = (job.name(self.name), job.title(self.name)), self.identity(setup, job)
        plan = setup.plan(*names, identity)
        options = (setup.targets[group] for group in OPTIONS if group in setup.targets)
        if code := code_hash([type(self), *options]):
            apart = setup.plan(*names, {**identity, "code": code})
            is_later = apart.stored_code or plan.stored_code - {code}
            plan = replace(apart if is_later else plan, code=code)
        if not setup.source.shard:
            return plan
        command = current_command(digest(self.needed_to_report(identity)))
        return plan.of_shard(Shard.parse(setup.source.shard), command)

    def prepare_merge(self, cfg: DictConfig) -> None:
        """Take out of a shard's config what only its calls needed."""
        cfg.update({key: None for key in self.only_for_calls if key in cfg})

    def needed_to_report(self, identity: Mapping[str, object]) -> dict[str, object]:
        return {key: value for key, value in identity.items() if key not in self.only_for_calls}
