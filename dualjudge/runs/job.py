"""The base class of jobs. A job defines the work on one item, and the runner does the rest."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, ClassVar, Generic, Literal, TypeVar, cast

from dualjudge.data import Item
from dualjudge.errors import JudgeError
from dualjudge.llm import Provider
from dualjudge.records import ItemRecord, R
from dualjudge.report import Report
from dualjudge.runs.folder import RunFolder
from dualjudge.runs.resuming import Records

J = TypeVar("J", bound="Job[Any, Any]")


@dataclass(frozen=True)
class Dataset(Generic[Item]):
    all: Sequence[Item]
    """Every item of the source."""
    sample: Sequence[Item]
    """The items to work on: what `data.max_samples` and `data.shard` leave."""
    name: str = ""
    identity: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class RunContext:
    """Where a job is about to run."""

    connect: Callable[[Provider], Provider]
    """Gives a provider its cache, retries and budget. In an estimate, it gives a stand-in."""
    run_id: str
    """The same whenever this run is resumed, and different for every other run."""
    folder: RunFolder | None = None
    """None in the Python API, which keeps no files."""
    estimate: Literal["least", "most"] | None = None
    """Which end of an estimate this is. An estimate must write nothing."""
    warn: Callable[[str], None] = lambda message: None
    """Shows the user a warning. An estimate and the Python API show none."""


@dataclass
class Job(Generic[Item, R]):
    """Subclass it, set `record_type`, and write `work` and `report`. The rest is optional."""

    record_type: ClassVar[type[Any]]
    """A dataclass, most simply a subclass of `ItemRecord`."""
    unit: ClassVar[str] = "item"
    """What messages call one item."""
    activity: ClassVar[str] = "Judging"
    """The progress bar's title."""

    data: Dataset[Item]
    providers: Mapping[str, Provider]
    """The models that it calls, by name. Each has its middleware by the time that `work` runs."""

    async def work(self, item: Item) -> R:
        """Raise JudgeError to fail this item, or return a record whose status says so."""
        raise NotImplementedError

    def report(self, records: Records[R]) -> Report:
        """`records` are those of the sample's items that the run has reached, failed ones too."""
        raise NotImplementedError

    # Which run this is

    def identity(self) -> Mapping[str, object]:
        """Every setting that can change a record, and no other. Its hash is the fingerprint."""
        providers = {name: provider.identity() for name, provider in self.providers.items()}
        return {"data": self.data.identity, "providers": providers}

    def name(self, task: str) -> Sequence[str]:
        """The readable parts of the name of the run's folder."""
        models = dict.fromkeys(PurePath(p.model).name for p in self.providers.values())
        return [part for part in (self.data.name, "+".join(models), task) if part]

    def title(self, task: str) -> Sequence[str]:
        """The same for the heading of a report, where there is room to spell things out."""
        return self.name(task)

    # Hooks, in the order in which the runner calls them

    def restore(self, folder: RunFolder, related: Sequence[RunFolder]) -> None:
        """Load the job's own saved files. `related` are the whole run and all of its shards."""

    def is_stale(self, record: R, item: Item) -> bool:
        """Whether a stored record must be made again, though the item's text has not changed."""
        return False

    def start(self, context: RunContext) -> None:
        """Set up whatever needs the connected providers."""

    def stages(self, waiting: Sequence[Item], stored: Mapping[str, R]) -> Iterator[Sequence[Item]]:
        """The waiting items, in groups. Each is finished first, so a job can stop early."""
        yield waiting

    async def prepare(self) -> None:
        """Do the work that items share. It runs before each pass over the items."""

    async def retry(self, item: Item, failed: R) -> R:
        """Work on an item again. A job may keep the parts of the failed record that are good."""
        return await self.work(item)

    def recovered(self) -> int:
        """How many unreadable replies were readable when asked again. If any, retries may help."""
        return 0

    def reported(self, stored: Mapping[str, R]) -> Sequence[Item]:
        """The items that the report covers: the sample, less any that the job found no need for."""
        return self.data.sample

    def is_complete(self, records: Records[R]) -> bool:
        return records.counts.scored == records.counts.total

    def estimate_assumptions(self) -> str:
        return "for short and long replies; retries of unreadable replies are extra."

    # For the runner

    def started(self: J, context: RunContext) -> J:
        """A copy of the job that is ready to work."""
        job = copy(self)
        job.providers = {name: context.connect(p) for name, p in self.providers.items()}
        job.start(context)
        return job

    async def record_of(self, item: Item, failed: R | None) -> R:
        """The item's record. `failed` is that of an earlier attempt, if there was one."""
        try:
            return await (self.retry(item, failed) if failed else self.work(item))
        except JudgeError as error:
            if not issubclass(self.record_type, ItemRecord):
                raise
            return cast(R, self.record_type.of(item, status="failed", error=str(error)))
