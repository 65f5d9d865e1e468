"""Keeping the wait for the embedded model short, and saying what it is for."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tqdm import tqdm

_WEIGHTS = "model.safetensors"
_announced = set[str]()  # The jobs of a sweep share a model.


@contextmanager
def loading(model: str) -> Iterator[None]:
    """Import torch and load `model` inside this. Its weights are downloaded meanwhile."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def download() -> None:
        # Transformers waits for this download. If it fails, Transformers tries, and reports why.
        with suppress(Exception):
            hf_hub_download(model, _WEIGHTS)

    absent = not Path(model).is_dir() and try_to_load_from_cache(model, _WEIGHTS) is None
    if model not in _announced:
        _announced.add(model)
        tqdm.write(f"{'Downloading and loading' if absent else 'Loading'} {model}", sys.stderr)
    if absent:
        threading.Thread(target=download, name="dualjudge-download", daemon=True).start()
    yield
