"""An open run: holding its folder, and publishing its report in every format."""

import logging
import os
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from tqdm import tqdm

from dualjudge.analysis import Counts
from dualjudge.analysis.gate import can_decide
from dualjudge.errors import RunStopped
from dualjudge.llm import Local, OverBudget, Provider, Session, highest_price
from dualjudge.llm.batch.batches import BatchesCancelled, BatchesOpen
from dualjudge.masking import masked, masked_values, without_secrets
from dualjudge.outcome import ExitStatus, Outcome
from dualjudge.report import Notice, Report, Terminal
from dualjudge.report.cost import cost_section
from dualjudge.report.history import PastResult, SinceLast
from dualjudge.report.render.html import render_html
from dualjudge.report.render.junit import render_junit
from dualjudge.report.render.markdown import render_markdown
from dualjudge.report.render.tables import metrics_of, render_csv, tracked_rows
from dualjudge.report.sections import settings_section
from dualjudge.runs.costs import Repricing, UsageLog, merge_usage
from dualjudge.runs.folder import CODE, COMMAND, CONFIG, PAGE, RunFolder
from dualjudge.runs.history import (
    History,
    data_hash_of,
    git_commit,
    open_history,
    series_of,
)
from dualjudge.runs.plan import RunPlan
from dualjudge.runs.records import RecordLog
from dualjudge.runs.shards import mark_merged, shard_versions, shards_of
from dualjudge.runs.tracking import TrackedRun
from dualjudge.text import printable

_log = logging.getLogger(__name__)

_JUNIT = "junit.xml"
_TRY_AGAIN = "The same command tries again what failed, and only that."
_SMALL_JUDGES = {
    "SmolLM3": "The embedded judge is small: polished wrong answers often fool it.",
    "SmolLM2": "This model is too small to judge: its verdicts are near chance.",
}
_STRONGER = "For a stronger judge, set OPENAI_API_KEY and add provider=openai to this command."


@contextmanager
def open_run(
    plan: RunPlan,
    providers: Collection[Provider] = (),
    restore: Callable[[], None] = lambda: None,
) -> Iterator["Run"]:
    """Start or resume the run. `restore` is called once the folder is held, before any write."""
    session = Session(plan.cache, plan.max_cost, plan.folder.path)
    for provider in providers:
        session.check(provider)
    is_new = not (plan.folder.path.exists() or (plan.cache and plan.cache.exists()))
    if plan.max_cost is not None and is_new:  # A resumed run may make no call, and need no price.
        highest_price(providers)  # It raises if a price is unknown.
    session.batches.say = _say_of_batches
    for provider in providers:
        session.manage(provider)
    with plan.folder.held():
        history = open_history(plan)
        restore()
        shards = shard_versions(plan.folder)
        for shard in shards_of(plan.folder):
            merge_usage(plan.folder.path, shard.path)
        price = partial(highest_price, providers) if session.budget else None
        usage_log = UsageLog(plan.folder.path, session.meter, price)
        run = Run(plan, providers, session, usage_log, history)
        announce(plan, run.terminal)
        config = yaml.safe_dump(without_secrets(plan.config), sort_keys=False, allow_unicode=True)
        plan.folder.write(CONFIG, config)
        if plan.command:
            plan.folder.write_json(COMMAND, plan.command)
        if plan.code:
            plan.folder.write_json(CODE, plan.code)
        yield run
        mark_merged(plan.folder, shards)


def announce(plan: RunPlan, terminal: Terminal) -> None:
    """What the user should see before any call."""
    terminal.heading(*plan.title)
    if plan.how_read:
        terminal.fact("Data", plan.how_read)
    for warning in plan.warnings:
        _log.warning(warning)


def _say_of_batches(message: str) -> None:
    tqdm.write(f"Batch   {printable(without_secrets(message))}", sys.stderr)  # Above the bar.


@dataclass
class Run:
    plan: RunPlan
    providers: Collection[Provider]
    session: Session
    usage_log: UsageLog
    history: History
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
        repricing.amend(self.folder.earlier_records(records.kind))
        repricing.save()

    def publish(self, report: Report, complete: bool, if_incomplete: str = _TRY_AGAIN) -> Outcome:
        """Write the run's files, show the report, and only then track the run."""
        self.usage_log.close()
        report = self._with_run_details(report, complete, if_incomplete)
        gate = report.gate
        complete = gate.decided if gate else complete  # A gate allows for some failures.
        result, is_new = self._result(report, complete)
        since = self.history.compared(result, report)
        report = since.added_to(report)
        self._write(report, since)
        if is_new:
            corrected = report.listing.corrected.values() if report.listing else ()
            self.history.keep(result, since.outcomes, corrected)
        self.terminal.show(replace(report, notices=()))
        self.terminal.fact("Files", str(self.folder.path))
        self.terminal.fact("Report", str(self.folder.path / PAGE))
        place, tracked = self._track(report, result, complete and not (gate and self.stopped_by))
        if place:
            self.terminal.fact("MLflow", place)
        for notice in report.notices:
            self.terminal.notice(notice)

        interrupted = isinstance(self.stopped_by, KeyboardInterrupt)
        if gate and gate.failed and not interrupted:
            status = ExitStatus.GATE_FAILED
        else:
            status = ExitStatus.DONE if complete and not interrupted else ExitStatus.INCOMPLETE
        problems = [notice.text for notice in report.notices if notice.level != "advice"]
        return Outcome(
            status,
            self.folder.path,
            answer=next(iter(report.summary), ""),
            problems=problems if tracked else [*problems, place],
            interrupted=interrupted,
        )

    def _with_run_details(self, report: Report, complete: bool, if_incomplete: str) -> Report:
        """Adds what only the run knows: its title, cost and settings, its gate and its ending."""
        plan, meter, sections = self.plan, self.session.meter, list(report.sections)
        if self.providers or meter.total.calls:
            sections.append(cost_section(meter, plan.max_cost, self.providers))
        sections.append(settings_section(without_secrets(plan.identity)))
        notices = list(report.notices)
        for family, weakness in _SMALL_JUDGES.items():
            if any(isinstance(p, Local) and family in p.model for p in self.providers):
                notices.insert(0, Notice(f"{weakness}\n{_STRONGER}"))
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
        if report.gate:
            details["summary"] = [*report.summary[:1], report.gate.sentence, *report.summary[1:]]
        return replace(report, sections=sections, notices=notices, **details)

    def _result(self, report: Report, complete: bool) -> tuple[PastResult, bool]:
        """The report's line in the history, and whether to add it. An unfinished run adds none."""
        counts, data_hash = _counts_of(report), data_hash_of(self.folder, report.results)
        result = PastResult(
            id=self.history.next_id(data_hash),
            time=datetime.now(timezone.utc),
            commit=git_commit(),
            run_name=self.plan.run_name,
            key_figures=report.key_figures,
            gate=report.gate,
            complete=complete,
            scored=counts.scored if counts else 0,
            max_samples=self.plan.config.get("data", {}).get("max_samples"),
            data_hash=data_hash,
            series=series_of(self.plan),
        )
        if self.stopped_by or not (complete or (counts and can_decide(counts))):
            return result, False
        repeated = self.history.repeated_by(result)
        return repeated or result, not repeated

    def _write(self, report: Report, since: SinceLast) -> None:
        plan, folder = self.plan, self.folder
        if report.listing:
            folder.write("verdicts.csv", render_csv(report.listing))
        about = without_secrets({"task": plan.task, "title": plan.name, "settings": plan.identity})
        figures = {
            **about,
            "gate": report.gate,
            **report.results,
            "key_figures": report.key_figures,
        }
        if report.gate and report.gate.failed:
            figures["gate_failed"] = True
        folder.write_results(figures, self.session.meter)
        folder.write(PAGE, render_html(report))
        if report.gate:
            notes = {id_: f"Failing since {r.when}." for id_, r in since.failing_since.items()}
            folder.write(_JUNIT, render_junit(report, report.gate, notes))
        else:
            (folder.path / _JUNIT).unlink(missing_ok=True)
        folder.write("summary.md", summary := render_markdown(report))
        _add_to_job_summary(summary)

    def _track(self, report: Report, result: PastResult, complete: bool) -> tuple[str, bool]:
        """Where the run was logged and True, or why it was not and False."""
        plan = self.plan
        tracked = TrackedRun(
            output_dir=plan.output_dir,
            project=plan.project,
            folder=self.folder.path,
            params=without_secrets(plan.identity),
            tags=without_secrets(_other_settings(plan.config, plan.identity)),
            metrics={**metrics_of(report), "usage": asdict(self.session.meter.total)},
            table=masked_values(tracked_rows(report.listing)) if report.listing else [],
            finished=complete,
            seconds=time.monotonic() - self._started,
            result=result.number,
            commit=result.commit,
        )
        try:
            return without_secrets(plan.tracker.log(tracked) or ""), True
        except Exception as error:  # Whatever went wrong, the run is safe in its folder.
            cause = without_secrets(str(error).strip().partition("\n")[0], strictly=True)
            advice = "The files are whole. The same command logs them."
            return f"not tracked: {cause:.500}\n{advice}", False


def _counts_of(report: Report) -> Counts | None:
    if not (listing := report.listing):
        return None
    total, reached, failed = len(listing.items), len(listing.records), len(listing.failed)
    return Counts(total, reached - failed, failed, total - reached)


def _add_to_job_summary(markdown: str) -> None:
    """GitHub Actions shows the file that this variable names on the job's page."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(f"{masked(markdown)}\n")
        except OSError as error:
            _log.warning("Can't write to GITHUB_STEP_SUMMARY, %s: %s.", path, error.strerror)


def _other_settings(config: Mapping[str, Any], identity: Mapping[str, Any]) -> dict[str, object]:
    others: dict[str, object] = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            others[key] = _other_settings(value, identity.get(key, {}))
        elif key not in identity and key != "_target_":
            others[key] = value
    return others
