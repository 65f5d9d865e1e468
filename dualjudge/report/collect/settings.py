"""What the tables of runs share: the settings that tell runs apart, and some cells."""

from collections.abc import Mapping, Sequence

from dualjudge.report.blocks import Link
from dualjudge.report.wording import MISSING
from dualjudge.text import clipped


def differing_settings(runs: Sequence[Mapping[str, str]]) -> list[str]:
    """A setting that only some runs have is included only if no other tells those runs apart."""

    def distinct_runs(keys: Sequence[str]) -> int:
        return len({tuple(map(settings.get, keys)) for settings in runs})

    keys = list(dict.fromkeys(key for settings in runs for key in settings))
    chosen = [k for k in keys if k != "data.path" and len({s[k] for s in runs if k in s}) > 1]
    for key in keys:
        if distinct_runs([*chosen, key]) > distinct_runs(chosen):
            chosen.append(key)
    return [key for key in keys if key in chosen]


def setting_title(key: str) -> str:
    return key.removesuffix(".name")


def setting_cell(settings: Mapping[str, str], key: str) -> str:
    return clipped(settings.get(key, MISSING), 60)


def scored_cell(scored: int, total: int) -> str:
    """Not "26/26", which beside an accuracy reads as 26 right."""
    return f"{scored:,}" if scored == total else f"{scored:,}, {total - scored:,} missing"


def run_link(text: str, pages: Mapping[str, str], run: str) -> str:
    """`pages` has the path of each run's report, by the name of the run's folder."""
    return Link(text, path=pages[run]) if run in pages else text
