"""Where a model's files are, and how large its weights are. It imports no torch."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Any

from dualjudge.errors import InputError
from dualjudge.llm.provider import NotReady

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # In the order that Transformers prefers.


def folder_of(model: str) -> Path:
    """Where its files are, or will be. A model that is in the cache stays at that revision."""
    if Path(model, "config.json").is_file():
        return Path(model)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if not isinstance(config := try_to_load_from_cache(model, "config.json"), str):
            config = hf_hub_download(model, "config.json")
    except Exception as error:  # The Hub's client raises its own errors, httpx's and built-in ones.
        raise InputError(
            f"provider.model: {model!r} is not a model's folder, and the Hugging Face Hub did not "
            f"serve it ({type(error).__name__}). Check the name and the network, and set HF_TOKEN "
            "if the model is gated."
        ) from None
    return Path(config).parent


def size_on_disk(folder: Path) -> int:
    """Of the weights, in bytes. It is 0 unless all of them are there."""
    for whole in _WEIGHTS:
        index, names = folder / f"{whole}.index.json", {whole}
        if index.is_file():
            names = set(json.loads(index.read_bytes())["weight_map"].values())
        if all((folder / name).is_file() for name in names):
            return sum((folder / name).stat().st_size for name in names)
    return 0


def size_on_hub(name: str, revision: str) -> tuple[int, int]:
    """In bytes: all the weights, and those that are still to be downloaded."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import DryRunError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    list_files = partial(snapshot_download, name, revision=revision, dry_run=True)
    patterns = (whole.replace(".", "*.") for whole in _WEIGHTS)
    try:
        with disable_progress_bars():  # Its bar would reach 100% before the download starts.
            listed: Any = next(filter(None, (list_files(allow_patterns=p) for p in patterns)), [])
    except DryRunError:
        raise NotReady(
            f"{name} is not fully downloaded, and the Hugging Face Hub can't be reached. "
            "Check the network, and run the command again."
        ) from None
    sizes = {file.filename: file.file_size or 0 for file in listed}
    return sum(sizes.values()), sum(sizes[file.filename] for file in listed if file.will_download)
