"""Which items a page lists. However long the run, that takes a bounded space."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import TypeVar

from pydantic_core import to_json

from dualjudge.data import Item, Response, shuffled
from dualjudge.detectors import Check
from dualjudge.runs import AnyRecord, RecordLog
from dualjudge.text import clipped, counted

R = TypeVar("R", bound=AnyRecord)
Entry = dict[str, object]

MAX_ITEMS = 2000
MAX_BYTES = 16_000_000
_MAX_FAILED = 100
_LONGEST_TEXT = 20_000
_LONGEST_REMARK = 2000


def listing_of(
    items: Sequence[Item],
    records: RecordLog[R],
    entry_of: Callable[[Item, R], Entry],
    unit: str,
) -> Entry:
    """All that were reached, or else some that failed and a random sample of the others."""
    reached = {item.id: place for place, item in enumerate(items) if item.id in records}
    drawn = shuffled(reached, seed=0)
    failed = [id_ for id_ in drawn if id_ in records.failed]
    others = (id_ for id_ in drawn if id_ not in records.failed)
    entries: dict[str, Entry] = {}
    room = MAX_BYTES
    for id_ in chain(failed[:_MAX_FAILED], others, failed[_MAX_FAILED:]):
        entry = entry_of(items[reached[id_]], records[id_])
        encoded = to_json(entry)
        room -= len(encoded) + len("u003c") * encoded.count(b"<")
        if room < 0 or len(entries) == MAX_ITEMS:
            break
        entries[id_] = entry
    which = f"All {counted(len(entries), unit)} that the run reached."
    if len(entries) < len(reached):
        bad = sum(id_ in entries for id_ in failed)
        which = (
            f"The figures cover all {counted(len(reached), unit)}. This list holds "
            f"{len(entries) - bad:,} drawn at random from those with no error"
            f"{f', and {bad:,} of the {len(failed):,} with one' * bool(failed)}. "
            "verdicts.csv has every one."
        )
    return {"unit": unit, "which": which, "items": [entries[i] for i in reached if i in entries]}


def response_listing(responses: Sequence[Response], checks: RecordLog[Check]) -> Entry:
    return listing_of(responses, checks, _response_entry, "response")


def text(long: str) -> str:
    """A question or a response."""
    more = len(long) - _LONGEST_TEXT
    return long if more <= 0 else f"{long[:_LONGEST_TEXT]}\n\n… and {more:,} more characters."


def remark(long: str | None) -> str:
    """A name, a reason or an error."""
    return clipped(long or "", _LONGEST_REMARK)


def _response_entry(response: Response, check: Check) -> Entry:
    return {
        "id": remark(check.id),
        "category": remark(check.category),
        "label": check.label,
        "question": text(response.prompt or ""),
        "response": text(response.text),
        "outcome": "flagged" if check.flagged else "passed" if check.passed else "undecided",
        "detections": [
            {
                "name": remark(d.name),
                "type": d.type,
                "status": d.status,
                "flagged": d.flagged,
                "score": d.score if d.status == "ok" else None,
                "said": remark(d.error or d.reason),
            }
            for d in check.detections
        ],
    }
