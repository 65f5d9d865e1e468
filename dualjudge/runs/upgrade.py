"""What earlier releases stored, brought up to today's form as it is read."""

import json
from pathlib import Path
from typing import Any

import yaml

from dualjudge.data import Item, Pair
from dualjudge.judging import Record
from dualjudge.scores import ItemRecord

_RENAMED_FIELDS = {"answer_hash": "answers_hash"}  # In 0.1.0, on a graded system's record.


def upgraded_record(line: bytes) -> bytes:
    """A line of `records.jsonl`."""
    if not any(f'"{name}"'.encode() in line for name in _RENAMED_FIELDS):
        return line
    stored = json.loads(line)
    renamed = {new: stored[old] for old, new in _RENAMED_FIELDS.items() if old in stored}
    return json.dumps({**renamed, **stored}).encode()


def fields_from_item(record: ItemRecord, item: Item) -> dict[str, Any]:
    """What a stored record may lack, and only its item can tell. `record.about` gives the rest."""
    # The first release showed the judge identical responses too, and did not mark their records.
    if isinstance(record, Record) and isinstance(item, Pair) and not record.answers_hash:
        is_tie = record.verdicts and item.identical and not record.checks_hash
        return {"identical": True} if is_tie else {}
    return {}


def earlier_labels_files(config: Path) -> list[Path]:
    """The `labels=` in a run's `config.yaml`. Earlier releases kept no more of its labels."""
    try:
        earlier = yaml.safe_load(config.read_bytes())["labels"] or []
    except (OSError, yaml.YAMLError, TypeError, KeyError):
        return []
    names = earlier if isinstance(earlier, list) else [earlier]
    return [Path(str(name)).expanduser() for name in names]


def upgraded_results(results: dict[str, Any]) -> dict[str, Any]:
    """The contents of a `results.json`, with the fields that this version would have written."""
    task, gate = results.get("task"), results.get("gate")
    if task == "detect" and not results.get("key_figures"):
        rate = {"value": results.get("flag_rate"), "interval": results.get("interval")}
        results = {**results, "key_figures": [{"label": "Flag rate", **rate}]}
    if task == "grade" and isinstance(gate, dict):
        results = {**results, "gate": {"rule": "", **gate}}
    if results.get("gate_failed") and not gate:  # A detect run stored no more of its gate.
        results = {**results, "gate": {"rule": "max_flag_rate", "passed": False, "reason": ""}}
    return results
