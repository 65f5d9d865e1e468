"""The files of `task=calibrate`: judges' verdicts, a saved panel, and the rounds of labelling.

Each round is a run of its own. A run notes the pairs that it suggested and the labels that it had,
so a file that answers those suggestions brings the earlier labels with it, under any name.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from pydantic import TypeAdapter, ValidationError

from dualjudge.analysis.panel import PANEL, Opinion, Panel, Panelist
from dualjudge.data import Pair, Recorded, Winner, read_recorded
from dualjudge.errors import InputError, explain
from dualjudge.files import read_text
from dualjudge.judging import Record
from dualjudge.judging.records import SIDES
from dualjudge.report.render.tables import table_csv
from dualjudge.runs.folder import CONFIG, RECORDS, RESULTS, RunFolder
from dualjudge.runs.stored import StoredRun
from dualjudge.settings import Orders
from dualjudge.text import flattened

PANEL_FILE = "panel.json"
_VERDICT_FILES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".parquet")

LABEL_NEXT = "label_next.csv"
_ROUNDS = "label_rounds.json"


def read_judges(paths: Sequence[Path]) -> list[Panelist]:
    """One judge for each file of recorded verdicts, and one for each arm of each run folder."""
    judges = [judge for path in paths for each in _expanded(path) for judge in _judges_at(each)]
    name, count = Counter([PANEL, *(judge.name for judge in judges)]).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"calibrate.judges: two arms would be named {name!r}. Each judge needs its own name: "
            "leave one out, or rename its file."
        )
    return judges


def read_panel(path: Path) -> Panel:
    """`path` is the panel's file, or the folder of the run that saved it."""
    file = path / PANEL_FILE if path.is_dir() else path
    try:
        return TypeAdapter(Panel).validate_json(read_text(file))
    except ValidationError as error:
        raise InputError(f"{file} is not a saved panel: {explain(error)}.") from None


def _expanded(path: Path) -> list[Path]:
    """A folder that is not a run stands for the files of verdicts in it."""
    if not path.is_dir() or any((path / name).exists() for name in (RECORDS, RESULTS, CONFIG)):
        return [path]
    visible = sorted(file for file in path.iterdir() if not file.name.startswith((".", "~$")))
    files = [file for file in visible if file.suffix.lower() in _VERDICT_FILES and file.is_file()]
    if not files:
        raise InputError(
            f"calibrate.judges: {path} is not a run that has ended, and holds no file of verdicts."
        )
    return files


def _judges_at(path: Path) -> Iterator[Panelist]:
    if path.name in (RECORDS, RESULTS) and path.with_name(CONFIG).exists():
        path = path.parent
    if not path.is_dir():
        recorded = read_recorded(path)
        counts = {len(r.margins) if r.ordered else 2 for r in recorded.values()}
        orders: Orders = "both" if counts == {2} else "one" if counts == {1} else "adaptive"
        opinions = {id_: _opinion_in_file(row, orders) for id_, row in recorded.items()}
        yield Panelist(path.stem, opinions, orders)
        return
    run = StoredRun.at(path)
    if run.task != "judge":
        raise InputError(f"calibrate.judges: {path} is not a run of task=judge.")
    if not run.records:
        raise InputError(f"calibrate.judges: {path} has judged no pair. Finish that run first.")
    method = {k: v for k, v in run.settings.items() if k not in ("data", "seed", "shard")}
    by_arm: dict[str, dict[str, Opinion]] = {arm: {} for arm in run.arms}
    for record in run.records:  # Records are read from disk, so all arms share one pass.
        for arm, opinions in by_arm.items():
            opinions[record.id] = _opinion_in_run(record, arm)
    for arm, opinions in by_arm.items():
        key = {name: str(value) for name, value in flattened({**method, "arm": arm})}
        taught = run.review.labels.taught
        yield Panelist(f"{run.name}/{arm}", opinions, run.settings["orders"], key, taught)


def _opinion_in_file(row: Recorded, orders: Orders) -> Opinion:
    """If only some pairs have a second order, they may be the close ones, so none is audited."""
    readable = {side: m for side, m in zip(SIDES, row.margins, strict=False) if m is not None}
    margin = fmean(readable.values()) if len(readable) == len(row.margins) else None
    return Opinion(margin, readable if row.ordered and orders == "both" else {})


def _opinion_in_run(record: Record, arm: str) -> Opinion:
    verdict = record.verdicts.get(arm)
    orders = record.orders if record.audited else ()
    return Opinion(
        verdict.margin if verdict else None,
        {order.first: order.margins[arm] for order in orders if arm in order.margins},
        record.category,
        record.text_hash,
        record.columns,
        record.reference,
    )


@dataclass(frozen=True)
class LabellingRound:
    data: str
    """A hash of the data's identity, since another data set may use the same ids."""
    suggested: list[str]
    picked: dict[str, Winner]


def earlier_labels(
    answered: Collection[str], data: str, folders: Iterable[Path]
) -> dict[str, Winner]:
    """The labels of the rounds that suggested the `answered` pairs, among the runs in `folders`."""
    labels = dict[str, Winner]()
    for folder in sorted(folders):
        for earlier in RunFolder(folder).read_json(_ROUNDS, list[LabellingRound]) or ():
            if earlier.data == data and set(answered) <= set(earlier.suggested):
                labels |= earlier.picked
    return labels


def suggest(
    folder: RunFolder, pairs: Sequence[Pair], data: str, picked: Mapping[str, Winner]
) -> bool:
    """Write the pairs to label next. If a person has edited that file, keep it and return False."""
    path, copy = folder.path / LABEL_NEXT, folder.path / f".{LABEL_NEXT}"
    if path.exists() and not (copy.exists() and copy.read_bytes() == path.read_bytes()):
        return False
    if not pairs:
        path.unlink(missing_ok=True)
        return True
    rows = [{"category": p.category, **p.texts, "label": p.label, "record_id": p.id} for p in pairs]
    for file in (copy, path):
        folder.write(file.name, table_csv(rows))
    rounds = folder.read_json(_ROUNDS, list[LabellingRound]) or []
    this = LabellingRound(data, [pair.id for pair in pairs], dict(picked))
    if picked:
        folder.write_json(_ROUNDS, [*(r for r in rounds if r.suggested != this.suggested), this])
    return True
