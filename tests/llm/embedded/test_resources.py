"""A model that is too large for the machine is refused before its weights are read or fetched."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from dualjudge.errors import InputError
from dualjudge.llm import Local
from tests.support.runs import data_file

pytestmark = pytest.mark.embedded


@pytest.fixture
def resources(monkeypatch):
    """On a machine with no GPU, in a container of 8 GB."""
    from dualjudge.llm.embedded import resources

    Path("own").write_text("0::/\n")
    Path("memory.max").write_text("8000000000\n")
    monkeypatch.setattr(resources, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(resources, "_GROUPS", Path())
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=64e9))
    monkeypatch.setattr("torch.accelerator.current_accelerator", lambda check_available: None)
    return resources


def model_of(billions, file="model.safetensors", dtype="bfloat16"):
    """The weights are a sparse file, which takes no space."""
    Path("model").mkdir()
    Path("model/config.json").write_text(json.dumps({"dtype": dtype}))
    with Path("model", file).open("wb") as weights:
        weights.truncate(int(billions * 2e9))
    return "model"


@pytest.mark.parametrize(("billions", "int8"), [(0.4, False), (3, True)])
@pytest.mark.parametrize("saved", [{}, {"file": "pytorch_model.bin"}, {"dtype": None}])
def test_only_a_large_model_is_quantized_unasked(resources, billions, int8, saved):
    assert resources.place(model_of(billions, **saved), "auto", "auto").int8 is int8


@pytest.mark.parametrize(
    ("own", "limit"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/docker/1", "memory/memory.limit_in_bytes")],
)
def test_a_jobs_or_an_older_containers_limit_counts(resources, own, limit):
    Path("own").write_text(f"2:cpu:/\n{own}\n")
    Path(limit).parent.mkdir()
    Path(limit).write_text("4000000000\n")
    with pytest.raises(InputError, match=r"there is 4\.0 GB"):
        resources.place(model_of(3), "auto", "auto")


def test_a_downloaded_model_loads_with_no_network(monkeypatch):
    import huggingface_hub

    from dualjudge.llm.embedded.model import load

    name, looked_up = "HuggingFaceTB/SmolLM2-135M-Instruct", []
    Local(name, dtype="float32").engine()
    load.cache_clear()
    huggingface_hub.close_session()
    monkeypatch.setattr("socket.getaddrinfo", lambda *host, **_: looked_up.append(host) or 1 / 0)
    Local(name, dtype="float32").engine()
    assert not looked_up


@pytest.mark.usefixtures("resources")
def test_too_little_memory_is_refused_with_the_other_judges_named(command):
    result = command(f"provider.model={model_of(8)}", "data.max_samples=1", "tracking=none")
    said = " ".join(result.err.split())
    assert result.status == 1
    assert "needs 13.4 GB of memory, and there is 8.0 GB" in said
    assert "provider=openai" in said
    assert "provider.model=HuggingFaceTB/SmolLM2-360M-Instruct" in said


@pytest.mark.usefixtures("resources")
def test_the_refusal_comes_before_any_system_is_asked(command):
    Path("app.py").write_text("def answer(question):\n    open('asked', 'w')\n    return '4'\n")
    Path("systems.yaml").write_text("old: {call: 'app:answer'}\nnew: {call: 'app:answer'}")
    settings = "task=compare", "compare.systems=systems.yaml", "tracking=none"
    result = command(
        *settings, *data_file([{"question": "2 + 2?"}]), f"provider.model={model_of(8)}"
    )
    assert (result.status, Path("asked").exists()) == (1, False)
    assert "GB of memory" in " ".join(result.err.split())


def test_a_download_is_announced_with_its_size_or_refused(resources, monkeypatch, capsys):
    name = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hub").resolve()))
    disk = SimpleNamespace(free=9e9)
    monkeypatch.setattr("shutil.disk_usage", lambda _: disk)

    monkeypatch.setattr("dualjudge.llm.embedded.model.Model", lambda *_: 1 / 0)
    with pytest.raises(InputError, match="division by zero"):
        Local(name).engine()
    assert capsys.readouterr().err.startswith(f"Downloading {name} (3.4 GB)")

    disk.free = 1e9
    with pytest.raises(InputError, match=r"needs 3\.4 GB of free disk space"):
        resources.place(name, "auto", "auto")
    assert not list(Path("hub").rglob("*.safetensors"))

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="not fully downloaded"):
        resources.place(name, "auto", "auto")
