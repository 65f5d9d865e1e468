"""Rows from the Hugging Face Hub.

Local text files never go through `datasets`, because it alters their values: `007` becomes 7.
"""

import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import accumulate, chain, islice
from pathlib import Path

from dualjudge.data.readers import limits, read_rows
from dualjudge.data.readers.rows import Row
from dualjudge.errors import InputError

_log = logging.getLogger("dualjudge.data")


def hub_rows(name: str, split: str | None, subset: str | None, advice: str) -> Iterator[Row]:
    """`split` may be None if the data set has only one. `advice` ends the error message."""
    try:
        yield from limits.within_limits(_rows(name, split, subset), name)
    except InputError:
        raise
    except Exception as error:  # `datasets` raises its own errors, the Hub's and built-in ones.
        cause = " ".join(str(error).strip().splitlines()[:2])  # Line 2 lists valid names.
        raise InputError(
            f"Can't load {name} from the Hugging Face Hub ({cause:.500}). {advice}"
        ) from None


def _rows(name: str, split: str | None, subset: str | None) -> Iterator[Row]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    import datasets

    builder = datasets.load_dataset_builder(name, subset)  # It downloads none of the data.
    files = builder.config.data_files or {}
    split = split or _only_split(name, list(files or builder.info.splits))
    if Path(name).is_dir():
        _log.warning(f"{name} is a local folder, so it is read in place of the Hub's data set.")
    rows: Iterable[Mapping[str, object]]
    if Path(name).is_dir() and builder.name in ("csv", "json"):
        whole, part = _row_range(name, split, files)
        from_files = chain.from_iterable(read_rows(Path(file)) for file in files[whole])
        rows, features = (row.values for row in islice(from_files, *part)), builder.info.features
    elif not Path(builder.cache_dir).is_dir() and _is_huge(chain.from_iterable(files.values())):
        whole, part = _row_range(name, split, files)
        if part[1] is None and _is_huge(files[whole]):
            limits.check(limits.MAX_BYTES + 1, limits.MAX_BYTES, "bytes", name, _take_a_part(whole))
        stream = builder.as_streaming_dataset(whole)
        rows, features = islice(stream, *part), stream.features
    else:
        if listed := (builder.info.splits or {}).get(split):
            limits.check(listed.num_examples, limits.MAX_ROWS, "rows", name, _take_a_part(split))
        loaded = datasets.load_dataset(name, subset, split=split)
        limits.check(len(loaded), limits.MAX_ROWS, "rows", name, _take_a_part(split))
        rows, features = loaded, loaded.features
    # A ClassLabel is stored as an index, which could be mistaken for the label 1 or 2.
    classes = {
        c: f.names for c, f in (features or {}).items() if isinstance(f, datasets.ClassLabel)
    }
    for number, row in enumerate(rows, start=1):
        labels = {column: _class_name(row.get(column), names) for column, names in classes.items()}
        yield Row({**row, **labels}, f"{name} ({split}), row {number}")


def _only_split(name: str, splits: list[str]) -> str:
    if len(splits) > 1:
        raise InputError(
            f"data.split: {name} has the splits {', '.join(map(str, splits)):.300}. "
            "Choose one with data.split=NAME."
        )
    return str(splits[0])


def _row_range(
    name: str, split: str, splits: Collection[str]
) -> tuple[str, tuple[int, int | None]]:
    """The split's name, and its first and last rows, from a text such as `train[:1000]`."""
    found = re.fullmatch(r"([^\[]+)(?:\[(\d*):(\d*)\])?", split)
    if not found or found[1] not in splits:
        raise InputError(
            f"data.split: {name} is read row by row, so give one of its splits "
            f"({', '.join(map(str, splits)):.300}), whole or by row numbers, as in train[:10000]."
        )
    return found[1], (int(found[2] or 0), int(found[3]) if found[3] else None)


def _is_huge(files: Iterable[str]) -> bool:
    """`load_dataset` downloads all the files of all splits, whichever part is asked for."""
    from datasets.utils.file_utils import xgetsize

    return any(total > limits.MAX_BYTES for total in accumulate(map(xgetsize, files)))


def _take_a_part(split: str) -> str:
    return f"""Take a part, as in 'data.split="{split}[:10000]"'."""


def _class_name(value: object, names: list[str]) -> object:
    if not re.fullmatch(r"-?\d+", str(value)) or value in names:
        return value
    index = int(str(value))
    return None if index < 0 else names[index]
