"""Judging many pairs, and going on from the records that a run has already."""

from collections.abc import Awaitable, Callable, Mapping, MutableMapping, Sequence
from dataclasses import replace

from dualjudge.data import Pair
from dualjudge.judging import Evaluator, Record
from dualjudge.llm import Equipped
from dualjudge.runs.loop import for_each, in_rounds


async def judge_pairs(
    pairs: Sequence[Pair],
    evaluator: Evaluator,
    judge: Equipped,
    prepare: Callable[[], Awaitable[None]],
    keep: Callable[[int, Record], None],
) -> None:
    """Hand `keep` each pair's place and record. A failed pair may come again, with a later one."""

    async def attempt(places: Sequence[int]) -> list[int]:
        failed = []

        async def judge_one(place: int) -> None:
            record = await evaluator.judge(pairs[place])
            keep(place, record)
            if record.status == "failed":
                failed.append(place)

        await prepare()
        await for_each(places, judge_one, judge)
        return failed

    def hopeful() -> bool:
        """Another round costs money, so it takes evidence that this judge's faults do pass."""
        return bool(judge.retrying.recovered or evaluator.steps.mended.total())

    await in_rounds(range(len(pairs)), attempt, hopeful)


def follow_data(records: MutableMapping[str, Record], pairs: Sequence[Pair]) -> None:
    """Forget the verdicts of pairs that changed, and take labels from the data as it is now."""
    for pair in pairs:
        record = records.get(pair.id)
        if record is None:
            continue
        shares_rubric = record.rubric is not None and record.rubric.category is not None
        if record.text_hash != pair.text_hash or (
            shares_rubric and record.category != pair.category
        ):
            del records[pair.id]
        else:
            records[pair.id] = replace(record, label=pair.label, category=pair.category)


def unscored(pairs: Sequence[Pair], records: Mapping[str, Record]) -> list[Pair]:
    """Those that failed come last, so that they can't hold up those that were never tried."""
    untried = [pair for pair in pairs if pair.id not in records]
    return untried + [p for p in pairs if p.id in records and records[p.id].status == "failed"]
