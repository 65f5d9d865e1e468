"""Where a model runs and in what precision, and whether this machine has room for it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from dualjudge.errors import InputError
from dualjudge.llm.embedded.files import folder_of, size_on_disk, size_on_hub
from dualjudge.llm.provider import NotReady

SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

_GB = 1e9
_LARGEST_IN_FLOATS = 4 * _GB  # On a processor, larger weights are quantized.
_WORKING_MEMORY = 0.6  # The key-value caches and activations, as a share of the parameters' count.
_LIBRARIES = 0.6 * _GB

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # In cgroups v2 and v1.


@dataclass(frozen=True)
class Placement:
    folder: Path
    """Where the model's files are, or will be once they are downloaded."""
    downloads: bool
    notice: str
    """What the user is about to wait for."""
    device: torch.device
    dtype: torch.dtype
    int8: bool
    """Whether the linear layers are 8-bit integers, and only the rest is in `dtype`."""


def place(name: str, device: str, dtype: str) -> Placement:
    """Resolve `auto`, or raise NotReady where there is no room. It downloads no weights."""
    folder = folder_of(name)
    size, missing = size_on_disk(folder), 0
    is_whole = size and (folder / "tokenizer_config.json").is_file()
    if downloads := not (is_whole or folder == Path(name)):
        size, missing = size_on_hub(name, revision=folder.name)
    settings = json.loads((folder / "config.json").read_bytes())
    stored = getattr(torch, settings.get("dtype") or settings.get("torch_dtype") or "bfloat16")
    parameters = size / stored.itemsize

    target = _best_device(parameters, dtype) if device == "auto" else torch.device(device)
    floats = _best_dtype(target) if dtype in ("auto", "int8") else getattr(torch, dtype)
    is_large = parameters * floats.itemsize > _LARGEST_IN_FLOATS
    int8 = dtype == "int8" or (dtype == "auto" and target.type == "cpu" and is_large)
    if int8 and target.type != "cpu":
        raise InputError("provider.dtype=int8 runs only with provider.device=cpu.")

    if target.type == "cpu":
        needed = parameters * ((1 if int8 else floats.itemsize) + _WORKING_MEMORY) + _LIBRARIES
        _require(name, needed, _memory(), "memory")
    _require(name, missing, shutil.disk_usage(folder).free, f"free disk space in {folder}")
    download = f"Downloading {name} ({missing / _GB:.1f} GB). It is kept for later runs."
    notice = download if missing else f"Loading {name}"
    return Placement(folder, downloads, notice, target, floats, int8)


@contextmanager
def explaining_errors(name: str, device: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # A missing device alone can raise four kinds of error.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Can't load {name} on provider.device={device}: {cause}") from error


def _memory() -> int:
    """All of it, since the system makes room by swapping. A container or a Slurm job has less."""
    limits = [psutil.virtual_memory().total]
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.is_file() else ():
        _, controller, path = line.split(":", 2)
        if file := _LIMIT_FILES.get(controller):
            group = Path(path.lstrip("/"))
            files = (_GROUPS / controller / each / file for each in (group, *group.parents))
            texts = (each.read_text().strip() for each in files if each.is_file())
            limits += map(int, filter(str.isdigit, texts))
    return min(limits)


def _require(name: str, needed: float, present: float, what: str) -> None:
    if needed > present:
        raise NotReady(
            f"{name} needs {needed / _GB:.1f} GB of {what}, and there is {present / _GB:.1f} GB. "
            "Use a hosted judge, such as provider=openai. To only try the commands, "
            f"provider.model={SMALL_MODEL} needs 2.5 GB, but its verdicts are near chance."
        )


def _best_device(parameters: float, dtype: str) -> torch.device:
    """A GPU, if there is one and the model fits in it."""
    gpu = torch.accelerator.current_accelerator(check_available=True)
    if gpu is None or dtype == "int8":
        return torch.device("cpu")
    floats = _best_dtype(gpu) if dtype == "auto" else getattr(torch, dtype)
    is_apple = gpu.type == "mps"
    free = (
        torch.mps.recommended_max_memory() if is_apple else torch.accelerator.get_memory_info()[0]
    )
    return gpu if parameters * (floats.itemsize + _WORKING_MEMORY) < free else torch.device("cpu")


def _best_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type != "cpu" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32
