"""Which run a command is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dualjudge.data import Shard
from dualjudge.runs import (
    RunFolder,
)
from dualjudge.runs.shards import shard_folder
from dualjudge.tasks.settings import Settings


@dataclass(frozen=True)
class RunPlan:
    """Making one writes nothing."""

    task: str
    settings: Settings
    config: Mapping[str, Any]
    name: Sequence[str]
    fingerprinted: Mapping[str, object]
    """All that can change the run's results, and nothing else."""
    known_folder: RunFolder | None = None

    @cached_property
    def folder(self) -> RunFolder:
        project = self.settings.output_dir / self.settings.project
        return self.known_folder or RunFolder.of(project, "-".join(self.name), self.fingerprinted)

    def part(self, shard: Shard) -> "RunPlan":
        return replace(
            self,
            name=(*self.name, f"shard {shard}"),
            fingerprinted={**self.fingerprinted, "shard": str(shard)},
            known_folder=shard_folder(self.folder, shard),
        )
