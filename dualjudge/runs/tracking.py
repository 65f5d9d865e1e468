"""Keeping runs in MLflow. The run's own files come first, and hold everything that is logged."""

import json
import logging
import math
import os
import re
import sqlite3
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable
from urllib.parse import quote, unquote

from filelock import FileLock
from pydantic import validate_call

from dualjudge.errors import InputError
from dualjudge.runs import saved_view
from dualjudge.text import digest, flattened

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

_FOLDER_TAG = "dualjudge.folder"
_TABLE = "records_table.json"
_STORE = "mlflow.db"
_SERVERS = ("http", "databricks")
# Without it, the UI opens an experiment on its traces, and there are none.
_OPENS_ON_RUNS = {"mlflow.experimentKind": "custom_model_development"}


@dataclass(frozen=True)
class TrackedRun:
    output_dir: Path
    project: str
    folder: Path
    params: Mapping[str, object]
    """The settings in the fingerprint. They never change, and MLflow's params can't."""
    tags: Mapping[str, object]
    """The other settings."""
    metrics: Mapping[str, Any]
    """Nested. Every number in it is logged, under its dotted path."""
    table: Sequence[Mapping[str, object]]
    finished: bool
    seconds: float
    """How long this invocation took."""


@runtime_checkable
class Tracker(Protocol):
    def log(self, run: TrackedRun) -> str | None:
        """Create or update the entry of this run folder. Returns where it is kept."""
        ...


class NoTracking(Tracker):
    def log(self, run: TrackedRun) -> None:
        return None


class MLflow(Tracker):
    """The store at `uri`, or with none a SQLite store in the output folder."""

    @validate_call
    def __init__(self, uri: str | None = None) -> None:
        if uri is not None and (
            uri.startswith("file:") or not re.match(r"[\w+]+://|databricks", uri)
        ):
            raise ValueError("uri must look like sqlite:///mlflow.db or http://host:5000")
        self.uri = uri
        self._making: subprocess.Popen[bytes] | None = None

    def get_ready(self, output_dir: Path) -> None:
        """A new store takes seconds to make, so another process makes it while the judge works."""
        if self.uri is None and not (output_dir / _STORE).exists():
            code = f"from {__name__} import make_store; import sys; make_store(sys.argv[1])"
            quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            self._making = subprocess.Popen([sys.executable, "-c", code, output_dir], **quiet)

    def log(self, run: TrackedRun) -> str:
        client_of = _client_class()
        if self._making:
            self._making.wait()  # If it failed, the store is made below.
        store = run.output_dir / _STORE
        uri = self.uri or _sqlite_uri(store)
        # Left to itself, a database keeps artifacts in ./mlruns. A server has a place of its own.
        artifacts = None if uri.startswith(_SERVERS) else _artifacts_uri(run.output_dir)
        # Two processes collide where they create the store, or an experiment, at once.
        lock = FileLock(run.output_dir / ".mlflow.lock")
        with lock:
            client = client_of(uri)
            if self.uri is None:
                _follow_move(run.output_dir)
            entry = _entry(client, run, artifacts)
        _update(client, entry, run)
        with lock:  # Else one that saw fewer runs could write last.
            _save_view(client, entry.info.experiment_id)
        return self.uri or str(store)

    def existing_database(self, output_dir: Path) -> str:
        """The URI to start a UI on. It may hold a password."""
        uri = self.uri or _sqlite_uri(output_dir / _STORE)
        if uri.startswith(_SERVERS):
            raise InputError(
                "tracking.uri is a server, which has its own UI. Open it in a browser."
            )
        if file := re.match(r"sqlite[\w+]*:///([^?]*)", uri):
            store = Path(unquote(file[1]))
            if not store.is_file():  # MLflow would make an empty one.
                raise InputError(
                    f"There is no MLflow store at {store}. Make a run first, or give the "
                    "output_dir or tracking.uri that your runs had."
                )
            if self.uri is None:
                with suppress(sqlite3.Error):  # The server says what is wrong with the file.
                    _follow_move(output_dir)
        return uri


def make_store(output_dir: str) -> None:
    """Under another name first, so that Ctrl-C can't leave half a store."""
    with TemporaryDirectory(prefix=".mlflow-", dir=output_dir) as folder:
        draft = Path(folder, _STORE)
        _client_class()(_sqlite_uri(draft)).get_experiment_by_name("Default")
        with suppress(FileExistsError):
            Path(output_dir, _STORE).hardlink_to(draft)


def _client_class() -> "type[MlflowClient]":
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # Its own 7 take minutes.
    from mlflow import MlflowClient

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    return MlflowClient


def _sqlite_uri(store: Path) -> str:
    return f"sqlite:///{quote(store.resolve().as_posix(), safe='/: ')}"


def _artifacts_uri(output_dir: Path) -> str:
    return (output_dir.resolve() / "mlartifacts").as_uri()


def _follow_move(output_dir: Path) -> None:
    """MLflow keeps absolute paths, and has no call to change them when the folder has moved."""
    artifacts = _artifacts_uri(output_dir)
    with closing(sqlite3.connect(output_dir / _STORE, timeout=60)) as db, db:
        moved = db.execute(
            "SELECT DISTINCT artifact_location FROM experiments "
            "WHERE artifact_location LIKE 'file:%/mlartifacts' AND artifact_location != ?",
            [artifacts],
        )
        for (old,) in moved.fetchall():
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                db.execute(
                    f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [old, artifacts]
                )


def _entry(client: "MlflowClient", run: TrackedRun, artifacts: str | None) -> "Run":
    from mlflow.exceptions import MlflowException

    experiment = client.get_experiment_by_name(run.project)
    if experiment is None:
        try:
            experiment_id = client.create_experiment(run.project, artifacts, _OPENS_ON_RUNS)
        except MlflowException:
            # Another machine may have just made it.
            if not (experiment := client.get_experiment_by_name(run.project)):
                raise
            experiment_id = experiment.experiment_id
    else:
        experiment_id = experiment.experiment_id
        if experiment.lifecycle_stage == "deleted":  # Its name stays taken.
            client.restore_experiment(experiment_id)
    name = run.folder.name
    if found := client.search_runs([experiment_id], f"tags.`{_FOLDER_TAG}` = '{name}'"):
        return found[0]
    started = int((time.time() - run.seconds) * 1000)
    return client.create_run(experiment_id, started, {_FOLDER_TAG: name}, name)


def _update(client: "MlflowClient", entry: "Run", run: TrackedRun) -> None:
    from mlflow.entities import Metric, Param, RunTag

    run_id, now = entry.info.run_id, int(time.time() * 1000)
    # A metric can't be deleted. NaN keeps one that no longer has a value from showing its last.
    metrics = dict.fromkeys(entry.data.metrics, math.nan)
    metrics.update((k, v) for k, v in flattened(run.metrics, _key) if isinstance(v, int | float))
    client.log_batch(
        run_id,
        metrics=[Metric(key, value, now, step=0) for key, value in metrics.items()],
        # The UI would plot "None" against "not logged" as a setting that differs.
        params=[Param(key, str(v)) for key, v in flattened(run.params, _key) if v is not None],
        tags=[RunTag(key, str(value)) for key, value in flattened(run.tags, _key)],
    )
    for path in sorted(run.folder.glob("[!.]*.*")):
        client.log_artifact(run_id, str(path))
    if run.table:
        # `log_table` appends, so this writes the file that it would, and the tag that marks it.
        rows = [list(row.values()) for row in run.table]
        client.log_dict(run_id, {"columns": list(run.table[0]), "data": rows}, _TABLE)
        client.set_tag(
            run_id, "mlflow.loggedArtifacts", json.dumps([{"path": _TABLE, "type": "table"}])
        )
    # So that the UI's duration is the time spent working, and not the wait before a resume.
    ended = (entry.info.end_time or entry.info.start_time) + int(run.seconds * 1000)
    client.set_terminated(run_id, "FINISHED" if run.finished else "FAILED", ended)


def _save_view(client: "MlflowClient", experiment_id: str) -> None:
    rows = [
        saved_view.Row(run.info.run_name or "", run.data.params, run.data.tags, run.data.metrics)
        for run in client.search_runs([experiment_id], max_results=100)  # The table's first page.
    ]
    client.set_experiment_tag(experiment_id, saved_view.TAG, saved_view.comparing(rows))


def _key(name: str) -> str:
    """A name that MLflow takes. Users' text may not be one, and two must not become the same."""
    safe = re.sub(r"[^\w -]", "_", name)[:80]
    return safe if safe == name else f"{safe}_{digest(name)[:6]}"
