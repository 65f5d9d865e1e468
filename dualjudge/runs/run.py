"""An open run: holding its folder, and publishing its report in every format."""

import logging
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import yaml
from tqdm import tqdm

from dualjudge.errors import RunStopped
from dualjudge.llm import Local, Meter, OverBudget, Provider, Session, Usage, highest_price
from dualjudge.llm.batch.batches import BatchesCancelled, BatchesOpen
from dualjudge.outcome import Outcome
from dualjudge.publications import Publication, Repeat, note_publication
from dualjudge.redaction import without_secrets
from dualjudge.report import Notice, Report, Terminal
from dualjudge.report.render.html import render_html
from dualjudge.report.render.markdown import render_markdown
from dualjudge.report.render.metrics import metrics_of, tracked_rows
from dualjudge.report.render.spreadsheet import render_csv
from dualjudge.report.sections import cost_section, settings_section
from dualjudge.runs.folder import COMMAND, CONFIG, PAGE, RunFolder, usage_fields
from dualjudge.runs.plan import RunPlan
from dualjudge.runs.record_log import RecordLog
from dualjudge.runs.repricing import Repricing
from dualjudge.runs.shards import mark_merged, shard_versions, shards_of
from dualjudge.runs.tracking import TrackedRun
from dualjudge.runs.usage_log import UsageLog, merge_usage
from dualjudge.text import printable

_log = logging.getLogger(__name__)

_TRY_AGAIN = "The same command tries again what failed, and only that."
_DEMONSTRATION = Notice(
    "The embedded judge is a demonstration, not a strong judge. For verdicts to rely on,\n"
    "set OPENAI_API_KEY and add provider=openai to this command."
)


@contextmanager
def open_run(
    plan: RunPlan,
    providers: Collection[Provider] = (),
    restore: Callable[[], None] = lambda: None,
) -> Iterator["Run"]:
    """Start or resume the run. `restore` is called once the folder is held, before any write."""
    for provider in providers:
        provider.check()
    is_new = not (plan.folder.path.exists() or (plan.cache and plan.cache.exists()))
    if plan.max_cost is not None and is_new:  # A resumed run may make no call, and need no price.
        highest_price(providers)  # It raises if a price is unknown.
    session = Session(plan.cache, plan.max_cost, plan.folder.path)
    session.batches.say = _say_of_batches
    for provider in providers:
        session.manage(provider)
    with plan.folder.held():
        restore()
        shards = shard_versions(plan.folder)
        for shard in shards_of(plan.folder):
            merge_usage(plan.folder.path, shard.path)
        price = partial(highest_price, providers) if session.budget else None
        run = Run(plan, providers, session, UsageLog(plan.folder.path, session.meter, price))
        announce(plan, run.terminal)
        config = yaml.safe_dump(without_secrets(plan.config), sort_keys=False, allow_unicode=True)
        plan.folder.write(CONFIG, config)
        if plan.command:
            plan.folder.write_json(COMMAND, plan.command)
        yield run
        mark_merged(plan.folder, shards)


def announce(plan: RunPlan, terminal: Terminal) -> None:
    """What the user should see before any call."""
    _show_heading(plan, terminal)
    for warning in plan.warnings:
        _log.warning(warning)


def _show_heading(plan: RunPlan, terminal: Terminal) -> None:
    terminal.heading(*plan.title)
    if plan.how_read:
        terminal.fact("Data", plan.how_read)


def _say_of_batches(message: str) -> None:
    tqdm.write(f"Batch   {printable(without_secrets(message))}", sys.stderr)  # Above the bar.


@dataclass
class Run:
    plan: RunPlan
    providers: Collection[Provider]
    session: Session
    usage_log: UsageLog
    stopped_by: RunStopped | KeyboardInterrupt | None = None
    terminal: Terminal = field(default_factory=Terminal)
    _started: float = field(default_factory=time.monotonic)

    @property
    def folder(self) -> RunFolder:
        return self.plan.folder

    def warn(self, message: str) -> None:
        self.terminal.notice(Notice(message))

    def reprice(self, records: RecordLog[Any]) -> None:
        """Bring the stored costs into line with today's prices. Call it before any call."""
        repricing = Repricing(self.folder, self.providers)
        self.usage_log.reprice(repricing)
        repricing.amend(records)
        repricing.save()

    def publish(self, report: Report, complete: bool, if_incomplete: str = _TRY_AGAIN) -> Outcome:
        """Write the run's files, show the report, and only then track the run."""
        self.usage_log.close()
        meter = self.session.meter
        with_details = partial(self._with_run_details, report, complete, if_incomplete)
        report = with_details(meter)
        self._write(report)
        self._show(report, self.terminal)
        place, tracked = self._track(report, complete)
        self._show_ending(report, place, self.terminal)
        # The meter of the next command, if that has no call to make.
        idle = replace(meter, usage=Usage(), earlier=meter.total)

        def show_again() -> None:
            terminal, again = Terminal(), with_details(idle)
            _show_heading(self.plan, terminal)
            self._show(again, terminal)
            self._show_ending(again, place, terminal)

        problems = [notice.text for notice in report.notices if notice.level != "advice"]
        repeat = Repeat(show_again, self.plan.warnings, usage_fields(idle.usage))
        note_publication(
            Publication(
                self.folder.path,
                answer=next(iter(report.summary), ""),
                problems=problems if tracked else [*problems, place],
                repeat=repeat if complete and tracked and not self.stopped_by else None,
            )
        )
        if isinstance(self.stopped_by, KeyboardInterrupt):
            return Outcome.INTERRUPTED
        if report.gate_failed:
            return Outcome.OVER_LIMIT
        return Outcome.DONE if complete else Outcome.INCOMPLETE

    def _show(self, report: Report, terminal: Terminal) -> None:
        terminal.show(replace(report, notices=()))
        terminal.fact("Files", str(self.folder.path))
        terminal.fact("Report", str(self.folder.path / PAGE))

    def _show_ending(self, report: Report, tracked_at: str, terminal: Terminal) -> None:
        if tracked_at:
            terminal.fact("MLflow", tracked_at)
        for notice in report.notices:
            terminal.notice(notice)

    def _with_run_details(
        self, report: Report, complete: bool, if_incomplete: str, meter: Meter
    ) -> Report:
        """Adds what only the run knows: its title, cost and settings, and how it ended."""
        plan, sections = self.plan, list(report.sections)
        if self.providers or meter.total.calls:
            sections.append(cost_section(meter, plan.max_cost, self.providers))
        sections.append(settings_section(without_secrets(plan.identity)))
        notices = list(report.notices)
        if any(isinstance(p, Local) and "SmolLM" in p.model for p in self.providers):
            notices.insert(0, _DEMONSTRATION)
        if isinstance(self.stopped_by, KeyboardInterrupt):
            notices.append(Notice("Interrupted. The same command resumes the run."))
        elif isinstance(self.stopped_by, BatchesOpen | BatchesCancelled):
            notices.append(Notice(str(self.stopped_by)))
        elif self.stopped_by:
            cause = without_secrets(str(self.stopped_by))
            text = f"Stopped. {cause}\nWhat was judged is kept, and the run can be resumed."
            notices.append(
                Notice(text, "warning" if isinstance(self.stopped_by, OverBudget) else "error")
            )
        elif not complete:
            notices.append(Notice(if_incomplete, "advice"))
        details: dict[str, Any] = {"title": plan.title, "command": plan.typed_command}
        return replace(report, sections=sections, notices=notices, **details)

    def _write(self, report: Report) -> None:
        plan, folder = self.plan, self.folder
        if report.listing:
            folder.write("verdicts.csv", render_csv(report.listing))
        about = without_secrets({"task": plan.task, "title": plan.name, "settings": plan.identity})
        figures = {**about, **report.results, "key_figures": report.key_figures}
        if report.gate_failed:
            figures["gate_failed"] = True
        folder.write_results(figures, self.session.meter)
        folder.write(PAGE, render_html(report))
        folder.write("summary.md", render_markdown(report))

    def _track(self, report: Report, complete: bool) -> tuple[str, bool]:
        """Where the run was logged and True, or why it was not and False."""
        plan = self.plan
        tracked = TrackedRun(
            output_dir=plan.output_dir,
            project=plan.project,
            folder=self.folder.path,
            params=without_secrets(plan.identity),
            tags=without_secrets(_other_settings(plan.config, plan.identity)),
            metrics={**metrics_of(report), "usage": asdict(self.session.meter.total)},
            table=tracked_rows(report.listing) if report.listing else [],
            finished=complete,
            seconds=time.monotonic() - self._started,
        )
        try:
            return without_secrets(plan.tracker.log(tracked) or ""), True
        except Exception as error:  # Whatever went wrong, the run is safe in its folder.
            cause = without_secrets(str(error).strip().partition("\n")[0])
            advice = "The files are whole. The same command logs them."
            return f"not tracked: {cause:.500}\n{advice}", False


def _other_settings(config: Mapping[str, Any], identity: Mapping[str, Any]) -> dict[str, object]:
    others: dict[str, object] = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            others[key] = _other_settings(value, identity.get(key, {}))
        elif key not in identity and key != "_target_":
            others[key] = value
    return others
