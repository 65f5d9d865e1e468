"""`task=judge`: a verdict for every pair."""

from collections.abc import Sequence
from dataclasses import replace

from omegaconf import DictConfig

from dualjudge.analysis import summarise
from dualjudge.data import Pair, spread_sample
from dualjudge.judging import Record
from dualjudge.report import progress_bar, records_table, tracked_metrics
from dualjudge.runs import RecordLog, for_each
from dualjudge.tasks.experiment import Experiment, name_of
from dualjudge.tasks.session import Run
from dualjudge.tasks.shared_rubrics import prepare_rubrics
from dualjudge.tasks.task import Outcome, Task


class JudgeTask(Task):
    def run(self, cfg: DictConfig) -> Outcome:
        experiment = Experiment.of(cfg)
        session, source, evaluator = experiment.session, experiment.source, experiment.evaluator
        sample = spread_sample(experiment.pairs, source.max_samples, evaluator.seed)
        scales, arms = evaluator.steps.scales, evaluator.aggregator.arms
        name = [
            source.name,
            f"s{scales.scoring.top}c{scales.comparison.top}",
            *map(name_of, (evaluator.mode, evaluator.method, evaluator.aggregator)),
        ]
        with session.run(name, experiment.verdict_settings()) as run:
            log = RecordLog(run.folder.path / "records.jsonl", Record)
            _follow_data(log, experiment.pairs)
            run.work(_judge(experiment, run, sample, log))
            log.compact()
            records = [log.records[pair.id] for pair in sample if pair.id in log.records]
            summary = summarise(sample, records, arms, evaluator.orders)
            return run.finish(
                figures=vars(summary),
                show=lambda terminal: terminal.summary(summary),
                metrics=tracked_metrics(summary),
                table=records_table(records, arms),
                complete=summary.counts.scored == summary.counts.total,
            )


def _follow_data(log: RecordLog[Record], pairs: Sequence[Pair]) -> None:
    """Forget the verdicts of pairs that changed, and take labels from the data as it is now."""
    for pair in pairs:
        record = log.records.get(pair.id)
        if record is None:
            continue
        shares_rubric = record.rubric is not None and record.rubric.category is not None
        if record.text_hash != pair.text_hash or (
            shares_rubric and record.category != pair.category
        ):
            del log.records[pair.id]
        else:
            log.records[pair.id] = replace(record, label=pair.label, category=pair.category)


async def _judge(
    experiment: Experiment, run: Run, sample: Sequence[Pair], log: RecordLog[Record]
) -> None:
    done = {id_ for id_, record in log.records.items() if record.status == "ok"}
    waiting = [pair for pair in sample if pair.id not in done]
    categories = {pair.category for pair in sample}
    peers = [pair for pair in experiment.pairs if pair.category in categories]
    with progress_bar(len(sample), len(sample) - len(waiting), unit="pair") as bar:

        async def judge(pair: Pair) -> None:
            log.append(await experiment.evaluator.judge(pair))
            bar.update()

        await prepare_rubrics(experiment.evaluator, peers, run)
        await for_each(waiting, judge, experiment.session.judge.concurrency)
