"""Which run a command belongs to, and what is saved about that command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dualjudge.data import Shard
from dualjudge.runs.folder import CODE, RunFolder
from dualjudge.runs.shards import shard_folder, shards_of, whole_folder
from dualjudge.runs.tracking import Tracker


@dataclass(frozen=True)
class Command:
    """How a shard was started, so that `task=collect` can build the same job to merge it."""

    working_folder: str
    config_folders: Sequence[str]
    overrides: Sequence[str]
    """Without those of the provider and the tracker, and any that could hold a secret."""
    identity_hash: str
    """Of the settings that the report needs. It tells whether they came out the same again."""


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    """Making a plan writes nothing."""

    task: str
    name: Sequence[str]
    title: Sequence[str]
    identity: Mapping[str, object]
    """The settings that can change the run's results."""
    folder: RunFolder
    """`<output_dir>/<project>/<name>-<fingerprint>`."""
    config: Mapping[str, Any]
    """All the settings. They may hold a secret, so they are saved through `without_secrets`."""
    tracker: Tracker
    cache: Path | None = None
    max_cost: float | None = None
    run_name: str | None = None
    """The user's name for this command's result, in the run's history."""
    command: Command | None = None
    code: str = ""
    """A hash of the user's own task and options, if there are any."""
    typed_command: str = ""
    """The command as the user would type it again, with no secret and no `labels`."""
    how_read: str = ""
    """One line on how the data was read."""
    warnings: Sequence[str] = ()

    @property
    def project(self) -> str:
        return self.folder.path.parent.name

    @property
    def output_dir(self) -> Path:
        return self.folder.path.parent.parent

    @property
    def run_id(self) -> str:
        return f"{self.project}/{self.folder.path.name}"

    @property
    def related_folders(self) -> list[RunFolder]:
        """The whole run and all of its shards."""
        whole = whole_folder(self.folder.path) if "shard" in self.identity else self.folder
        return [whole, *shards_of(whole)]

    @property
    def stored_code(self) -> set[str]:
        """The `code` that has run in the related folders."""
        return {code for folder in self.related_folders if (code := folder.read_json(CODE, str))}

    def of_shard(self, shard: Shard, command: Command | None) -> "RunPlan":
        return replace(
            self,
            name=(*self.name, f"shard {shard}"),
            title=(*self.title, f"shard {shard}"),
            identity={**self.identity, "shard": str(shard)},
            folder=shard_folder(self.folder, shard),
            command=command,
        )
