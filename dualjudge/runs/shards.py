"""A shard is a run of its own, in a folder that is named after the whole run's."""

import glob
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from dualjudge.data import Item, Shard
from dualjudge.runs.folder import RunFolder
from dualjudge.runs.record_log import RecordLog
from dualjudge.runs.resuming import R, follow_data

_MARK = "-shard"


def shard_folder(whole: RunFolder, shard: Shard) -> RunFolder:
    return RunFolder(whole.path.with_name(f"{whole.path.name}{_MARK}{shard.number}of{shard.count}"))


def whole_folder(shard: Path) -> RunFolder:
    return RunFolder(shard.with_name(shard.name.rpartition(_MARK)[0]))


def shards_of(whole: RunFolder) -> Iterator[RunFolder]:
    pattern = f"{glob.escape(whole.path.name)}{_MARK}*of*"
    return map(RunFolder, sorted(whole.path.parent.glob(pattern)))


def take_over(
    whole: RunFolder,
    log: RecordLog[R],
    items: Iterable[Item],
    is_stale: Callable[[R, Item], bool] | None = None,
) -> None:
    """Add to `log` what the run's shards have and it lacks."""
    logs = [RecordLog(shard.path / log.path.name, log.kind) for shard in shards_of(whole)]
    for item in items if logs else ():
        for other in logs:
            lacks = item.id not in log or (item.id in log.failed and item.id not in other.failed)
            if lacks and item.id in other:
                follow_data(other, [item], is_stale)
                if item.id in other:
                    log.append(other[item.id])
