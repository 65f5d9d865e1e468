"""What every task builds from the config: the settings, the judge, the data and the tracker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from omegaconf import DictConfig

from dualjudge.data import Item, Pair, Shard, Source
from dualjudge.errors import InputError
from dualjudge.llm import Provider
from dualjudge.runs import Tracker
from dualjudge.tasks.plan import RunPlan
from dualjudge.tasks.settings import Settings, build, resolved

_CALLING = {"provider", "cache", "max_cost"}
_JUDGING = {"scale", "mode", "method", "aggregator", "prompts"}
_JUDGING |= {"orders", "adaptive_margin", "reference"}
# Of the keys that not every task reads, those that each one does.
_OWN_KEYS = {
    "judge": _CALLING | _JUDGING,
    "criteria": _CALLING | _JUDGING,
    "detect": _CALLING | {"detect"},
    "calibrate": {"calibrate"},
    "collect": {"collect"},
}


@dataclass(frozen=True)
class Setup:
    task: str
    settings: Settings
    config: Mapping[str, Any]
    """Resolved. It may hold a secret, so it is saved only through `without_secrets`."""
    provider: Provider
    source: Source
    tracker: Tracker

    @classmethod
    def of(cls, cfg: DictConfig, task: str) -> "Setup":
        config = resolved(cfg)
        settings = Settings.of(config)
        for owner, key in (("detect", "pack"), ("calibrate", "judges")):
            if task != owner and getattr(getattr(settings, owner), key):
                raise InputError(f"{owner}.{key} goes with task={owner}. Add that too.")
        if config["data"].get("shard") and task not in ("judge", "detect"):
            raise InputError(f"task={task} takes the whole data. Leave out data.shard.")
        return cls(
            task,
            settings,
            config,
            build(cfg, "provider", Provider),
            build(cfg, "data", Source),
            build(cfg, "tracking", Tracker),
        )

    def plan(self, name: Sequence[str], fingerprinted: Mapping[str, object]) -> RunPlan:
        """The run of this task. Its config leaves out the keys that only other tasks read."""
        others = set.union(*_OWN_KEYS.values()) - _OWN_KEYS[self.task]
        config = {key: value for key, value in self.config.items() if key not in others}
        whole = RunPlan(self.task, self.settings, config, name, fingerprinted)
        return whole.part(Shard.parse(self.source.shard)) if self.source.shard else whole

    def pairs(self) -> Sequence[Pair]:
        return self.some(self.source.pairs(self.settings.seed, self.settings.output_dir), "pairs")

    def some(self, items: Sequence[Item], kind: str) -> Sequence[Item]:
        """What was read from the source, unless that is nothing."""
        if not items:
            where = self.config["data"].get("path") or self.source.name
            split = self.config["data"].get("split")
            raise InputError(
                f"data: {where} holds no {kind}{f' of the split {split}' * bool(split)}."
            )
        return items
