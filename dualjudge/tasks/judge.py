"""`task=judge`: a verdict for every pair."""

from omegaconf import DictConfig

from dualjudge.analysis import summarise
from dualjudge.judging import PerCategory
from dualjudge.report import html, records_table, show_verdicts, tracked_metrics, verdicts_csv
from dualjudge.runs.stored import REPORTED
from dualjudge.tasks.experiment import Experiment
from dualjudge.tasks.run import start
from dualjudge.tasks.shared_rubrics import prepare_rubrics
from dualjudge.tasks.task import Outcome, Task


class JudgeTask(Task):
    def run(self, cfg: DictConfig) -> Outcome:
        experiment = Experiment.of(cfg)
        setup, sample = experiment.setup, experiment.sample
        arms = experiment.evaluator.aggregator.arms
        with start(experiment.verdict_run(), [setup.provider], setup.tracker) as run:
            log = experiment.records_so_far(run.folder)
            evaluator = experiment.evaluator.on(run.account.equip(setup.provider))
            records = run.record(
                sample,
                evaluator.judge,
                log,
                title="Judging",
                unit="pair",
                mended=evaluator.steps.mended.total,
                prepare=lambda: prepare_rubrics(evaluator, experiment.peers, run),
            )
            run.folder.write("verdicts.csv", verdicts_csv(sample, log.records))
            run.folder.write_json(REPORTED, [record.id for record in records])
            summary = summarise(sample, records, arms, setup.settings.orders)
            shared = evaluator.mode.rubrics if isinstance(evaluator.mode, PerCategory) else {}
            listing = html.judged_listing(
                sample, log.records, evaluator.aggregator, evaluator.steps.scales, shared
            )
            rubrics = [record.rubric for record in records if record.rubric and record.verdicts]
            return run.finish(
                figures=vars(summary),
                show=lambda terminal: show_verdicts(terminal, summary),
                page=html.pair_page(summary, rubrics, listing),
                metrics=tracked_metrics(summary),
                table=records_table(records, arms),
                complete=summary.counts.scored == summary.counts.total,
            )
