"""Getting a model from the Hugging Face Hub, without importing torch."""

import os
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from tqdm import tqdm

from dualjudge.errors import InputError

_WEIGHTS = "model.safetensors"


def find_on_hub(model: str) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if not isinstance(try_to_load_from_cache(model, "config.json"), str):
            hf_hub_download(model, "config.json")
    except Exception as error:  # The Hub's client raises its own errors, httpx's and built-in ones.
        raise InputError(
            f"provider.model: {model!r} is not a model's folder, and the Hugging Face Hub did not "
            f"serve it ({type(error).__name__}). Check the name and the network, and set HF_TOKEN "
            "if the model is gated."
        ) from None


@lru_cache(maxsize=1)  # The jobs of a sweep share a model.
def start_download(model: str) -> None:
    """Say what the user is about to wait for, and fetch the weights in the background."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def download() -> None:
        # Transformers waits for this download. If it fails, Transformers tries, and reports why.
        with suppress(Exception):
            hf_hub_download(model, _WEIGHTS)

    absent = False
    with suppress(ValueError):  # Loading reports a name that the Hub would refuse.
        absent = not Path(model).is_dir() and try_to_load_from_cache(model, _WEIGHTS) is None
    tqdm.write(f"{'Downloading and loading' if absent else 'Loading'} {model}", sys.stderr)
    if absent:
        threading.Thread(target=download, name="dualjudge-download", daemon=True).start()
