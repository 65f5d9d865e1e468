"""The state of what a command reads and writes, taken quickly and with no slow import.

Two states that are equal mean that nothing has changed. They may differ though nothing has.
"""

import os
import sqlite3
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

import yaml

State = dict[str, list[int]]
"""The size, times and inode of each file, by its path."""

_MAX_FILES = 5_000
_MAX_YAML_BYTES = 200_000

_MLFLOW_ENTRY = """
    SELECT run_uuid, runs.lifecycle_stage, experiments.lifecycle_stage, end_time
    FROM runs JOIN experiments USING (experiment_id) JOIN tags USING (run_uuid)
    WHERE experiments.name = ? AND tags.key = 'dualjudge.folder' AND tags.value = ?
"""


class Unknowable(Exception):
    """A change could go unnoticed, or looking for one would take too long."""


def state_of(paths: Iterable[Path]) -> State:
    """Of these files, and of the files in these folders. A path that doesn't exist is left out."""
    state: State = {}
    for path in paths:
        for file in _files_in(path):
            about = file.stat()
            if not stat.S_ISREG(about.st_mode) or len(state) > _MAX_FILES:
                raise Unknowable
            state[str(file)] = [about.st_size, about.st_mtime_ns, about.st_ctime_ns, about.st_ino]
    return state


def paths_named_in(settings: object) -> set[Path]:
    """Every text in `settings` that is a path, and the same for each YAML file among them."""
    found, waiting = set[Path](), [(Path(), text) for text in _texts(settings)]
    while waiting:
        folder, text = waiting.pop()
        for path in {folder / os.path.expanduser(text), Path(text)}:  # noqa: PTH111
            # Unlike Path's own, these functions accept any text.
            if text and os.path.exists(path) and path.resolve() not in found:  # noqa: PTH110
                found.add(path.resolve())
                if path.suffix.lower() in (".yaml", ".yml"):
                    waiting += ((path.parent, inner) for inner in _texts_of_yaml(path))
    return found


def installed_packages() -> list[int]:
    """Installing, upgrading or removing a package changes the time of its folder."""
    folders = (Path(entry) for entry in sys.path if entry.endswith("-packages"))
    return [folder.stat().st_mtime_ns for folder in folders if folder.exists()]


def mlflow_entry(run: Path) -> list[object]:
    """What the default store holds for this run. Importing MLflow to ask it takes seconds."""
    output_dir = run.resolve().parents[1]
    store = f"{(output_dir / 'mlflow.db').as_uri()}?mode=ro"
    with closing(sqlite3.connect(store, uri=True, timeout=1)) as database:
        rows = database.execute(_MLFLOW_ENTRY, (run.parent.name, run.name)).fetchall()
    if not rows:
        raise Unknowable
    return [rows, state_of(output_dir / "mlartifacts" / row[0] for row in rows)]


def _files_in(path: Path) -> Iterator[Path]:
    if path.is_dir():
        for inner in sorted(path.iterdir()):
            if inner.name not in ("__pycache__", ".lock"):
                yield from _files_in(inner)
    elif path.exists():
        yield path


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(inner)
    elif value is not None:
        yield str(value)  # A file may be named 2024.


def _texts_of_yaml(path: Path) -> list[str]:
    if not path.is_file() or path.stat().st_size > _MAX_YAML_BYTES:
        raise Unknowable
    tokens = yaml.scan(path.read_bytes(), yaml.SafeLoader)
    texts = [token.value for token in tokens if isinstance(token, yaml.ScalarToken)]
    if any(
        text.strip().lower() == "call" for text in texts
    ):  # A user's function may read anything.
        raise Unknowable
    return texts
