"""What a run of `task=judge` leaves once its records are there, however they came."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dualjudge.analysis import summarise
from dualjudge.data import Pair
from dualjudge.judging import Aggregator, Orders, Record, Rubric, Scales
from dualjudge.report import html, records_table, show_verdicts, tracked_metrics, verdicts_csv
from dualjudge.runs import RecordLog, reached
from dualjudge.runs.stored import REPORTED
from dualjudge.tasks.run import Run
from dualjudge.tasks.task import Outcome


def is_stale(record: Record, pair: Pair) -> bool:
    """Whether the judge would be shown something else now, though the pair's text is the same."""
    shared = record.rubric and record.rubric.category
    given = record.reference and not record.reference.solved
    moved = bool(shared) and record.category != pair.category
    return moved or bool(given and record.reference and record.reference.text != pair.reference)


@dataclass(frozen=True)
class Verdicts:
    pairs: Sequence[Pair]
    log: RecordLog[Record]
    aggregator: Aggregator
    scales: Scales
    orders: Orders
    shared_rubrics: Mapping[str, Rubric]

    def publish(self, run: Run) -> Outcome:
        pairs, log, arms = self.pairs, self.log, self.aggregator.arms
        ids, records = reached(pairs, log)
        run.folder.write("verdicts.csv", verdicts_csv(pairs, log))
        run.folder.write_json(REPORTED, ids)
        summary = summarise(pairs, records, arms, self.orders)
        listing = html.judged_listing(pairs, log, self.aggregator, self.scales, self.shared_rubrics)
        return run.finish(
            figures=vars(summary),
            show=lambda terminal: show_verdicts(terminal, summary),
            page=html.pair_page(summary, listing),
            metrics=tracked_metrics(summary),
            table=records_table(records, arms),
            complete=summary.counts.scored == summary.counts.total,
        )
