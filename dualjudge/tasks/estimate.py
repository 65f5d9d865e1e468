"""`task=estimate`: the calls, tokens and cost that `task=judge` would still take, with no call."""

from collections.abc import Sequence
from dataclasses import replace

from omegaconf import DictConfig

from dualjudge import background
from dualjudge.analysis import estimate_of
from dualjudge.data import Pair
from dualjudge.judging import Evaluator, Mode, PerCategory
from dualjudge.llm import Cached, Meter, Provider, Usage
from dualjudge.llm.budget import price_for_budget
from dualjudge.llm.rehearsal import LEAST, MOST, Extreme, Rehearsal
from dualjudge.report import Progress, Terminal
from dualjudge.runs import Ledger, unscored
from dualjudge.tasks.experiment import Experiment
from dualjudge.tasks.judge import records_so_far
from dualjudge.tasks.settings import build
from dualjudge.tasks.shared_rubrics import saved_rubrics
from dualjudge.tasks.task import Outcome, Task


class EstimateTask(Task):
    """It rehearses the run twice, with the real prompts and cache. It needs no key."""

    def run(self, cfg: DictConfig) -> Outcome:
        experiment = Experiment.of(cfg)
        provider, max_cost = experiment.provider, experiment.settings.max_cost
        price = provider.price() if max_cost is None else price_for_budget(provider)
        plan, meter, terminal = experiment.verdict_run(), Meter(), Terminal()
        plan.folder.check_format()
        Ledger(plan.folder.path, meter, price)  # It tells the meter what the run has used.
        waiting = unscored(experiment.sample, records_so_far(plan.folder, experiment).records)
        terminal.heading(*plan.name)

        def rehearse(extreme: Extreme, progress: Progress) -> Usage:
            mode = build(cfg, "mode", Mode)  # A fresh one, since a mode may keep what it was told.
            if isinstance(mode, PerCategory):
                mode.rubrics.update(saved_rubrics(plan.folder))
            cache, hits = experiment.settings.cache_path, Meter()
            rehearsal = Rehearsal(provider, extreme, once=cache is not None)
            judge: Provider = rehearsal
            if cache and cache.exists():
                judge = Cached(rehearsal, cache, hits, read_only=True)
            evaluator = replace(experiment.evaluator_on(judge), mode=mode)
            background.wait_for(_go_through(evaluator, experiment.peers, waiting, progress))
            return rehearsal.usage + hits.usage

        with Progress("Estimating", 2 * len(waiting), 0, "pair", transient=True) as progress:
            least, most = rehearse(LEAST, progress), rehearse(MOST, progress)
        estimate = estimate_of(least, most, meter.earlier, price, provider.may_think())
        terminal.estimate(estimate, len(waiting), len(experiment.sample), max_cost)
        return Outcome.DONE


async def _go_through(
    evaluator: Evaluator, peers: Sequence[Pair], pairs: Sequence[Pair], progress: Progress
) -> None:
    await evaluator.prepare(peers)
    for pair in pairs:
        await evaluator.judge(pair)
        progress.advance()
