import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from dualjudge import masking
from dualjudge.llm import Local, OpenAICompatible
from tests.support.commands import run_main, run_quickly
from tests.support.judge_server import JudgeServer
from tests.support.mlflow_stores import copy_empty_store
from tests.support.runs import Result, server_settings

SERVICES = ("OPENAI_", "ANTHROPIC_", "AZURE_", "GEMINI_", "GOOGLE_", "DASHSCOPE_", "OLLAMA_")
SERVICES += ("GROQ_", "MISTRAL_", "MOONSHOT_")
MEMORY_DISK = "/dev/shm"
IN_PARALLEL = "PYTEST_XDIST_WORKER" in os.environ

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

gc.set_threshold(50_000)  # As the command line does: the large libraries then import faster.

if IN_PARALLEL:
    # Each worker has one core. Threads of torch or NumPy would spin while they wait for another.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """Temporary folders go in memory, where fsync takes no time. --basetemp=DIR keeps them."""
    if config.option.basetemp or not os.access(MEMORY_DISK, os.W_OK):
        return
    disk = os.statvfs(MEMORY_DISK)
    if disk.f_bavail * disk.f_frsize > 4e9 and not disk.f_flag & os.ST_NOEXEC:
        config.option.basetemp = folder = tempfile.mkdtemp(prefix="pytest-", dir=MEMORY_DISK)
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the groups.
def pytest_collection_modifyitems(items):
    """Tests that share a costly set-up go to one worker. Groups are slow, so they go first."""
    for item in items:
        if item.get_closest_marker("xdist_group"):
            continue
        if item.get_closest_marker("embedded"):
            item.add_marker(pytest.mark.xdist_group("embedded"))
        elif "browser" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("browser"))
    if IN_PARALLEL:
        items.sort(key=lambda item: item.get_closest_marker("xdist_group") is None)
        # The fence's audit hook slows every later test in its process, so these tests go last.
        items.sort(key=lambda item: "fence" in item.fixturenames)


def pytest_collection_finish():
    gc.freeze()  # What has been imported stays, so the collector need not scan it again.


def pytest_unconfigure():
    gc.freeze()  # Or the interpreter spends seconds collecting as it exits.


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """An empty working folder, and none of the developer's own keys or servers."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(masking, "_known", masking._Known())
    monkeypatch.setenv("COLUMNS", "100")
    for name in list(os.environ):
        if name.startswith((*SERVICES, "MLFLOW_TRACKING", "FORCE_COLOR", "GITHUB_STEP_SUMMARY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")  # Tests import MLflow themselves.
    monkeypatch.setenv("MLFLOW_MODEL_CATALOG_URI", "")


@pytest.fixture(autouse=True)
def no_large_model(monkeypatch):
    """A test that forgets to name its judge must not download the default one."""
    default, engine = Local().model, Local.engine

    def small_engine(judge):
        assert judge.model != default, "Name a small model, or use the fake judge."
        return engine(judge)

    monkeypatch.setattr(Local, "engine", small_engine)


@pytest.fixture
def server():
    with JudgeServer() as server:
        yield server


@pytest.fixture
def provider(server):
    return OpenAICompatible(model="fake", base_url=server.url)


@pytest.fixture
def real_command(capsys):
    """Runs the command line in this process, with exactly the arguments given."""
    return lambda *arguments: Result(run_main(*arguments), *capsys.readouterr())


@pytest.fixture
def command(capsys):
    """The same, but quicker where the arguments are plain settings: see support/commands.py."""
    return lambda *arguments: Result(run_quickly(*arguments), *capsys.readouterr())


@pytest.fixture
def run(command, server):
    """`command`, against the fake judge and with no tracking unless the arguments ask for it."""

    def run(*arguments):
        return command(*server_settings(server, *arguments))

    return run


@pytest.fixture
def mlflow_store():
    """An empty store in `outputs`, which saves a tracked run the seconds of creating one."""
    copy_empty_store("outputs/mlflow.db")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """`datasets` takes a local folder of the data set's name in place of the Hub's repository."""
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return datasets


@pytest.fixture
def public_data():
    folder = os.environ.get("DUALJUDGE_TEST_DATA")
    if not folder:
        pytest.skip("DUALJUDGE_TEST_DATA names no folder with judgebench/ and llmbar/")
    return Path(folder)
