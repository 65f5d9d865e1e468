"""A finished run, run again: if nothing has changed, its summary is printed and nothing is redone.

A command that finishes saves its summary, with a hash of all that the summary depends on. On any
difference, and on any doubt, the next command takes the ordinary path.
"""

import glob
import hashlib
import io
import json
import logging
import os
import shutil
import sqlite3
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import yaml
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dualjudge.cli import file_states
from dualjudge.cli.arguments import Arguments
from dualjudge.cli.catalog import CONF, PACKAGE
from dualjudge.cli.file_states import Unknowable, state_of
from dualjudge.publications import Publication

# Whatever goes wrong here, the ordinary path does the work or reports the cause.
_DOUBTS = (
    *(Unknowable, OSError, ValueError, TypeError, LookupError, RuntimeError),
    *(sqlite3.Error, yaml.YAMLError, OmegaConfBaseException),
)
_NOT_INPUTS = ("output_dir", "python_path", "project")


@dataclass(frozen=True)
class Saved:
    status: int
    folders: Sequence[str]
    answer: str
    problems: Sequence[str]
    summary: str
    warnings: Sequence[str]
    usages: Sequence[Mapping[str, object]]
    """For each folder, the `usage` of a command that makes no call."""
    inputs: str
    outputs: str = ""


@dataclass(frozen=True)
class FinishedRun:
    file: Path
    inputs: str
    """A hash, taken before the task runs, so that a file that is edited meanwhile counts as new."""
    tracked: bool

    @classmethod
    def of(cls, cfg: DictConfig, arguments: Arguments) -> "FinishedRun | None":
        """None for a command that depends on something whose changes can't be seen."""
        with suppress(*_DOUBTS):
            config: Any = OmegaConf.to_container(cfg, resolve=True, throw_on_missing=True)
            if _is_all_on_disk(config):
                file = Path(str(config["output_dir"]), ".finished", f"{_hash(config)[:32]}.json")
                tracked = config["tracking"]["_target_"].endswith(".MLflow")
                inputs = _hash(arguments.command_words, arguments.environment, *_inputs(config))
                return cls(file.expanduser(), inputs, tracked)
        return None

    def show_again(self) -> Saved | None:
        """Print the saved summary, if it still holds."""
        try:
            saved = Saved(**json.loads(self.file.read_bytes()))
            if saved.inputs != self.inputs or saved.outputs != self._outputs(saved):
                return None
            changed = list(map(_set_usage, saved.folders, saved.usages))
            if any(changed):
                self._write(saved)
        except _DOUBTS:
            return None
        for warning in saved.warnings:
            logging.getLogger(__name__).warning(warning)
        print(saved.summary, end="")
        return saved

    def save(self, status: int, published: Sequence[Publication]) -> None:
        repeats = [run.repeat for run in published if run.repeat]
        if len(repeats) < len(published):
            return
        with redirect_stdout(_Recording(sys.stdout.isatty())) as summary:
            for repeat in repeats:
                repeat.show()
        saved = Saved(
            status=status,
            folders=[str(run.folder) for run in published],
            answer=published[-1].answer,
            problems=published[-1].problems,
            summary=summary.getvalue(),
            warnings=[warning for repeat in repeats for warning in repeat.warnings],
            usages=[repeat.usage for repeat in repeats],
            inputs=self.inputs,
        )
        with suppress(*_DOUBTS):
            if all(map(_is_all_scored, saved.folders)):
                self._write(saved)

    def _write(self, saved: Saved) -> None:
        text = json.dumps(asdict(replace(saved, outputs=self._outputs(saved))))
        self.file.parent.mkdir(exist_ok=True)
        self.file.write_text(text, "utf-8")

    def _outputs(self, saved: Saved) -> str:
        runs = [Path(folder) for folder in saved.folders]
        if any((run / "batches").exists() for run in runs):  # A service may still hold a batch.
            raise Unknowable
        with_shards = [p for run in runs for p in run.parent.glob(f"{glob.escape(run.name)}*")]
        entries = [file_states.mlflow_entry(run) for run in runs if self.tracked]
        return _hash(state_of(with_shards), entries)


def _is_all_on_disk(config: Mapping[str, Any]) -> bool:
    """A user's own class may read anything, and the Hub or another store may change unseen."""
    if config["task"]["_target_"].endswith(".CollectTask"):  # It reads every run of the project.
        return False
    nodes = (node for node in config.values() if isinstance(node, Mapping))
    built_in = all(
        str(node.get("_target_", "dualjudge.")).startswith("dualjudge.") for node in nodes
    )
    source = config["data"]["_target_"].rpartition(".")[2]
    local = source == "Sample" or (source in ("File", "JudgeBench") and config["data"]["path"])
    return bool(built_in and local and not config["tracking"].get("uri"))


def _inputs(config: Mapping[str, Any]) -> list[object]:
    settings = [value for key, value in config.items() if key not in _NOT_INPUTS]
    return [
        state_of([PACKAGE, CONF, *file_states.paths_named_in([*settings, "api_config.json"])]),
        file_states.installed_packages(),
        str(HydraConfig.get().overrides.task),  # Some warnings depend on what was typed.
        [sys.executable, Path.cwd(), sys.stdout.isatty(), shutil.get_terminal_size().columns],
        date.today(),  # A listed price can lapse.
    ]


def _is_all_scored(folder: str) -> bool:
    """A gate allows a few failures, which the same command should try again."""
    counts = json.loads(Path(folder, "results.json").read_bytes()).get("counts", {})
    return bool(counts.get("scored") == counts.get("total"))


def _set_usage(folder: str, usage: Mapping[str, object]) -> bool:
    """`usage` in results.json is that of the last command. Returns whether it had to change."""
    path = Path(folder, "results.json")
    results = json.loads(path.read_bytes())
    if results["usage"] == usage:
        return False
    draft = path.with_name(f".results.{os.getpid()}")
    text = json.dumps({**results, "usage": usage}, indent=2, ensure_ascii=False)
    draft.write_text(f"{text}\n", "utf-8")
    draft.replace(path)
    return True


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


class _Recording(io.StringIO):
    """Keeps the colours and the wrapping that a terminal would get."""

    def __init__(self, is_terminal: bool) -> None:
        super().__init__()
        self._is_terminal = is_terminal

    def isatty(self) -> bool:
        return self._is_terminal
