"""Rows from the Hugging Face Hub. Local files never come this way: `datasets` retypes them."""

import os
from collections.abc import Iterator

from dualjudge.data.readers import Row
from dualjudge.errors import InputError


def hub_rows(name: str, split: str) -> Iterator[Row]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    import datasets

    try:
        rows = datasets.load_dataset(name, split=split)
    except Exception as error:  # `datasets` raises its own errors, the Hub's and built-in ones.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Can't load {name} from the Hugging Face Hub ({cause}). "
            "Check the network, or point data.path at a copy."
        ) from None
    for number, values in enumerate(rows, start=1):
        yield Row(values, f"{name} ({split}), row {number}")
