"""What every task does around its own work: open a run, survive a stop, report, and track."""

import time
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import yaml

from dualjudge import background
from dualjudge.errors import RunStopped
from dualjudge.llm import Local, Metered, Provider
from dualjudge.report import Terminal, wording
from dualjudge.runs import RunFolder, TrackedRun, Tracker
from dualjudge.tasks.settings import Settings, without_secrets
from dualjudge.tasks.task import Outcome

_DEMONSTRATION = (
    "The embedded judge is a demonstration, not a strong judge. For verdicts to rely on,\n"
    "set OPENAI_API_KEY and add provider=openai to this command."
)


@dataclass(frozen=True)
class Session:
    settings: Settings
    config: Mapping[str, Any]
    """Resolved. It may hold a secret, so it is saved only through `without_secrets`."""
    provider: Provider
    judge: Metered
    """The provider with its cache, retries and meter."""
    tracker: Tracker
    terminal: Terminal = field(default_factory=Terminal)

    @contextmanager
    def run(self, parts: Sequence[str], fingerprinted: Mapping[str, object]) -> Iterator["Run"]:
        """Start or resume the run of these settings. `parts` name it, along with the model."""
        parts = [parts[0], PurePath(self.provider.model).name, *parts[1:]]
        project = self.settings.output_dir / self.settings.project
        folder = RunFolder.of(project, "-".join(parts), fingerprinted)
        with folder.held():
            self.terminal.heading(*parts)
            folder.write(
                "config.yaml",
                yaml.safe_dump(without_secrets(self.config), sort_keys=False, allow_unicode=True),
            )
            yield Run(self, folder, fingerprinted)


@dataclass
class Run:
    session: Session
    folder: RunFolder
    fingerprinted: Mapping[str, object]
    _started: float = field(default_factory=time.monotonic)
    _stop: RunStopped | KeyboardInterrupt | None = None

    def work(self, work: Coroutine[Any, Any, None]) -> None:
        """Do the work, or as much of it as comes before Ctrl-C or a fault that can't heal."""
        try:
            background.wait_for(work)
        except (RunStopped, KeyboardInterrupt) as stop:
            self._stop = stop

    def finish(
        self,
        *,
        figures: Mapping[str, object],
        show: Callable[[Terminal], None],
        metrics: Mapping[str, object],
        table: Sequence[Mapping[str, object]],
        complete: bool,
        advice: str = "",
    ) -> Outcome:
        """Write `figures` to `results.json`, show the run, and only then track it."""
        session, terminal = self.session, self.session.terminal
        results = self.folder.write_results(figures, session.judge.usage)
        show(terminal)
        terminal.fact("Calls", wording.usage(session.judge.usage))
        terminal.fact("Files", str(self.folder.path))
        self._track({**metrics, "usage": results["usage_total"]}, table, complete)
        if isinstance(self._stop, KeyboardInterrupt):
            terminal.say("Interrupted. The same command resumes the run.", "yellow")
            return Outcome.INTERRUPTED
        if self._stop:
            terminal.say(
                f"Stopped. {self._stop}\nWhat was judged is kept, and the run can be resumed.",
                "red",
            )
        elif not complete:
            terminal.say("The same command tries again what failed, and only that.", "yellow")
        elif advice:
            terminal.say(advice, wrap=False)
        elif isinstance(session.provider, Local) and "SmolLM" in session.provider.model:
            terminal.say(_DEMONSTRATION, "yellow")
        return Outcome.DONE if complete else Outcome.INCOMPLETE

    def _track(
        self, metrics: Mapping[str, object], table: Sequence[Mapping[str, object]], complete: bool
    ) -> None:
        session = self.session
        tracked = TrackedRun(
            output_dir=session.settings.output_dir,
            project=session.settings.project,
            folder=self.folder.path,
            params=without_secrets(self.fingerprinted),
            tags=without_secrets(_other_settings(session.config, self.fingerprinted)),
            metrics=metrics,
            table=table,
            finished=complete,
            seconds=time.monotonic() - self._started,
        )
        try:
            place = session.tracker.log(tracked)
        except Exception as error:  # Whatever it is, the run is safe in its folder.
            cause = without_secrets(str(error).strip().partition("\n")[0])
            place = f"not tracked: {cause:.300}\nThe files are whole. The same command logs them."
        if place:
            session.terminal.fact("MLflow", without_secrets(place))


def _other_settings(config: Mapping[str, Any], params: Mapping[str, Any]) -> dict[str, object]:
    others: dict[str, object] = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            others[key] = _other_settings(value, params.get(key, {}))
        elif key not in params and key != "_target_":
            others[key] = value
    return others
