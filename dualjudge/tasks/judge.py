"""`task=judge`: a verdict for every pair."""

from omegaconf import DictConfig

from dualjudge.analysis import summarise
from dualjudge.judging import Record
from dualjudge.report import Progress, records_table, tracked_metrics, verdicts_csv
from dualjudge.runs import RecordLog, RunFolder, follow_data, judge_pairs, unscored
from dualjudge.tasks.experiment import Experiment
from dualjudge.tasks.run import Run, start
from dualjudge.tasks.shared_rubrics import prepare_rubrics
from dualjudge.tasks.task import Outcome, Task


class JudgeTask(Task):
    def run(self, cfg: DictConfig) -> Outcome:
        experiment = Experiment.of(cfg)
        sample, arms = experiment.sample, experiment.evaluator.aggregator.arms
        with start(experiment.verdict_run(), experiment.provider, experiment.tracker) as run:
            log = records_so_far(run.folder, experiment)
            run.work(_judge(experiment, run, log))
            log.compact()
            run.folder.write("verdicts.csv", verdicts_csv(sample, log.records))
            records = [log.records[pair.id] for pair in sample if pair.id in log.records]
            summary = summarise(sample, records, arms, experiment.settings.orders)
            return run.finish(
                figures=vars(summary),
                show=lambda terminal: terminal.summary(summary),
                metrics=tracked_metrics(summary),
                table=records_table(records, arms),
                complete=summary.counts.scored == summary.counts.total,
            )


def records_so_far(folder: RunFolder, experiment: Experiment) -> RecordLog[Record]:
    log = RecordLog(folder.path / "records.jsonl", Record)
    follow_data(log.records, experiment.pairs)
    return log


async def _judge(experiment: Experiment, run: Run, log: RecordLog[Record]) -> None:
    evaluator, peers = experiment.evaluator_on(run.judge), experiment.peers
    total, waiting = len(experiment.sample), unscored(experiment.sample, log.records)
    with Progress("Judging", total, total - len(waiting), "pair") as progress:
        progress.show_spend(run.judge.meter, experiment.settings.max_cost)

        def keep(place: int, record: Record) -> None:
            log.append(record)
            progress.ended(place, failed=record.status == "failed")

        await judge_pairs(
            waiting, evaluator, run.judge, lambda: prepare_rubrics(evaluator, peers, run), keep
        )
