"""What every task builds from the config: the settings, the judge, the data and the tracker."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from omegaconf import DictConfig

from dualjudge.data import Item, Source
from dualjudge.errors import InputError
from dualjudge.llm import Provider
from dualjudge.runs import Tracker
from dualjudge.tasks.settings import Settings, build, resolved


@dataclass(frozen=True)
class Setup:
    settings: Settings
    config: Mapping[str, Any]
    """Resolved. It may hold a secret, so it is saved only through `without_secrets`."""
    provider: Provider
    source: Source
    tracker: Tracker

    @classmethod
    def of(cls, cfg: DictConfig) -> "Setup":
        config = resolved(cfg)
        return cls(
            Settings.of(config),
            config,
            build(cfg, "provider", Provider),
            build(cfg, "data", Source),
            build(cfg, "tracking", Tracker),
        )

    def some(self, items: list[Item], kind: str) -> list[Item]:
        """What was read from the source, unless that is nothing."""
        if not items:
            where = self.config["data"].get("path") or self.source.name
            split = self.config["data"].get("split")
            raise InputError(
                f"data: {where} holds no {kind}{f' of the split {split}' * bool(split)}."
            )
        return items
