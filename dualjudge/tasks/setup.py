"""What any task can build from the config: the settings, the judge, the data and the run's plan."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

from hydra.utils import get_object
from omegaconf import DictConfig

from dualjudge.analysis.gate import Limits
from dualjudge.data import Item, ItemT, Pair, Response, Sample, Source
from dualjudge.data.readers.documents import Nesting
from dualjudge.errors import InputError
from dualjudge.llm import Provider, check_provider
from dualjudge.llm.provider import NoProvider
from dualjudge.llm.quoting import column_for
from dualjudge.masking import masked
from dualjudge.runs import Dataset, RunFolder, Tracker
from dualjudge.runs.plan import RunPlan
from dualjudge.systems import Generator, RecordedFile, Samples, System, join, read_systems
from dualjudge.systems.generators import reworded_for_a_system
from dualjudge.tasks.command import typed_command, unused_settings
from dualjudge.tasks.settings import Settings, build, resolved

T = TypeVar("T")

_READ_BY_EVERY_TASK = ("task", "data", "tracking", "project", "output_dir", "seed", "run_name")


@dataclass
class Setup:
    """Each part is built when it is first asked for."""

    cfg: DictConfig
    task: str
    reads: Collection[str]
    """The top-level or single keys that the task reads, besides those that every task does."""
    purpose: Literal["run", "estimate", "merge"] = "run"

    def __post_init__(self) -> None:
        self.config: dict[str, Any] = resolved(self.cfg)
        self.settings = Settings.of(self.config)
        self.warnings: list[str] = []
        """A task adds its own here. They are shown before any call."""
        self.targets: dict[str, object] = {}
        """The class or function that each group was built with."""
        self._how_read = ""
        for task, key in self.settings.implied_tasks().items():
            if task not in self.reads and key not in self.reads:
                raise InputError(f"{key} goes with task={task}. Add that too.")
        if self.settings.min_agreement is not None and "min_agreement" not in self.reads:
            raise InputError("min_agreement goes with task=judge, task=compare or task=grade.")

    def build(self, group: str, kind: type[T]) -> T:
        built = build(self.cfg, group, kind)
        self.targets[group] = get_object(self.config[group]["_target_"])
        return built

    def arguments_of(self, group: str) -> dict[str, object]:
        """The keys of the group's chosen option."""
        option = self.config[group] or {}
        return {key: value for key, value in option.items() if key != "_target_"}

    @cached_property
    def provider(self) -> Provider:
        return NoProvider() if self.purpose == "merge" else self.build("provider", Provider)

    @cached_property
    def source(self) -> Source:
        return self.build("data", Source)

    @cached_property
    def pairs(self) -> Dataset[Pair]:
        return self.dataset(
            self.source.pairs(self.settings.seed, self.settings.output_dir), "pairs"
        )

    @cached_property
    def responses(self) -> Dataset[Response]:
        return self.dataset(self.source.responses(self.settings.output_dir), "responses")

    @cached_property
    def systems(self) -> dict[str, System]:
        """Those of `compare.systems`, by name and in order."""
        systems = read_systems(self.settings.compare.systems or (), self.provider)
        for name, system in systems.items() if self.purpose != "merge" else ():
            if isinstance(system, Generator):
                self._check_provider(name, system.provider)
        return systems

    def _check_provider(self, system: str, provider: Provider) -> None:
        """The runner checks this too, but its advice is for the judge's keys."""
        is_estimate, has_limit = self.purpose == "estimate", self.settings.max_cost is not None
        try:
            if not is_estimate:
                check_provider(provider, self.settings.cache_path)
        except InputError as error:
            raise InputError(f"The system {system}: {reworded_for_a_system(error)}") from None
        if (is_estimate or has_limit) and provider.price() is None:
            advice = (
                f"The price of the system {system} is unknown. Give it input_price and "
                "output_price in the systems' file, in dollars for a million tokens."
            )
            if has_limit:
                raise InputError(f"max_cost needs a price. {advice}")
            self.warnings.append(advice)

    @cached_property
    def questions(self) -> Dataset[Item]:
        """The systems' questions, each with the answers that files and columns hold."""
        source, systems = self.source, self.systems
        in_files = type(source) is Sample and any(
            isinstance(system, RecordedFile) for system in systems.values()
        )
        nesting, spill_to = Nesting(source.rows_path), self.settings.output_dir
        rows = None if in_files else nesting.rows(source.rows_at)
        columns, encoding, turns = source.columns, source.encoding, source.turns
        with nesting.explaining():
            joined = join(systems, rows, columns, encoding, spill_to, turns=turns, nesting=nesting)
        if type(source) is Sample and not in_files:
            self.warnings.append(
                "The systems are asked the bundled sample's questions. Give your own with "
                "data=file data.path=FILE."
            )
        self.warnings += joined.warnings
        self._how_read = joined.how_read
        questions = self.dataset(joined.questions, "questions")
        samples = Samples(questions.all, systems, self.settings.compare.samples)
        questions = replace(
            questions, all=samples.of(questions.all), sample=samples.of(questions.sample)
        )
        return replace(questions, name="") if in_files else questions

    @property
    def limits(self) -> Limits:
        settings = self.settings
        return Limits(
            rule=settings.compare.gate,
            tolerance=settings.compare.tolerance,
            min_score=settings.grade.min_score,
            min_pass_rate=settings.grade.min_pass_rate,
            max_breach_rate=settings.grade.max_breach_rate,
            max_flag_rate=settings.detect.max_flag_rate,
            min_agreement=settings.min_agreement,
        )

    def dataset(self, items: Sequence[ItemT], kind: str) -> Dataset[ItemT]:
        """Items that were read from the source, with their sample. Having none is an error."""
        source, data = self.source, self.config["data"]
        if not items:
            split = f" of the split {data['split']}" if data.get("split") else ""
            raise InputError(f"data: {data.get('path') or source.name} holds no {kind}{split}.")
        for item in items:
            _refuse_secret_names(item)
        sample = source.sample_of(items, self.settings.seed)
        return Dataset(items, sample, source.name, source.identity())

    def note_shown(self, names: Collection[str]) -> None:
        """Have the line on the data say that the judge sees the columns of these `{name}`s."""
        if summary := self.source.read_summary:
            for column in filter(None, (column_for(name, summary.unused) for name in names)):
                summary.note_shown(column)

    def refuse_shards(self) -> None:
        if self.config["data"].get("shard"):
            raise InputError(f"task={self.task} takes the whole data. Leave out data.shard.")

    def plan(
        self, name: Sequence[str], title: Sequence[str], identity: Mapping[str, object]
    ) -> RunPlan:
        settings, read = self.settings, {*_READ_BY_EVERY_TASK, *self.reads}
        folder = RunFolder.of(settings.output_dir / settings.project, "-".join(name), identity)
        return RunPlan(
            task=self.task,
            name=name,
            title=title,
            identity=identity,
            folder=folder,
            config={key: value for key, value in self.config.items() if key in read},
            tracker=self.build("tracking", Tracker),
            cache=settings.cache_path,
            max_cost=settings.max_cost,
            run_name=settings.run_name,
            typed_command=typed_command(),
            how_read=self._how_read or self.source.how_read,
            warnings=[*unused_settings(settings, self.task, read), *dict.fromkeys(self.warnings)],
        )


def _refuse_secret_names(item: Item) -> None:
    """A resumed run finds its records by these names, so they are stored unmasked."""
    systems = (("system", answer.system or "") for answer in item.answers)
    for role, name in (("id", item.id), ("category", item.category), *systems):
        if masked(name) != name:
            raise InputError(
                f"data: the {role} {name!r} holds a secret, which the run's files would keep. "
                "Rename it. If it is no secret, unset the variable that has this value."
            )
