"""The progress bar."""

import sys
from typing import NoReturn

from tqdm import tqdm


def progress_bar(total: int, done: int, unit: str) -> "tqdm[NoReturn]":
    """A bar on standard error. In a log file, it draws twice a minute at most."""
    return tqdm(
        total=total,
        initial=done,
        desc="Judging",
        unit=unit,
        dynamic_ncols=True,
        mininterval=0.1 if sys.stderr.isatty() else 30,
        maxinterval=30,
        disable=done == total,
    )
