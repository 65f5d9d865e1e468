"""The systems' answers in a run. Each is generated once, and saved in `answers/<system>.jsonl`."""

import asyncio
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote
from weakref import WeakValueDictionary

from dualjudge.analysis.answers import AnswerFigures, AnswerTally
from dualjudge.data.shapes.columns import first_named
from dualjudge.errors import InputError, JudgeError
from dualjudge.llm import Provider, Reply
from dualjudge.llm.middleware.cache import cost_at
from dualjudge.report import Notice
from dualjudge.runs import RunContext, RunFolder
from dualjudge.runs.record_log import RecordLog
from dualjudge.systems import Answer, Generator, Question, System
from dualjudge.systems.function import Function
from dualjudge.systems.generators import answer_of, reworded_for_a_system
from dualjudge.text import digest, name_key

FOLDER = "answers"

_KEPT_IN_AN_ESTIMATE = 1000  # Answers. A question's pairs come together, so few are needed again.


@dataclass(frozen=True, kw_only=True)
class _Asked:
    id: str
    question: str
    category: str


@dataclass(frozen=True, kw_only=True)
class SavedAnswer(Answer, _Asked):
    """A line of a system's file, which a later run can read as `file:`."""

    request_hash: str
    billed_tokens: tuple[float, float] | None = None
    """They give the answer's cost again, after a price was corrected."""


class Answers:
    """For any job on systems' answers. The job's hooks call those of the same name here."""

    def __init__(self, systems: Mapping[str, System]) -> None:
        self.systems = systems
        self.generators = {n: s for n, s in systems.items() if isinstance(s, Generator)}
        self._logs: dict[str, RecordLog[SavedAnswer]] = {}
        self._unsaved: dict[tuple[str, str], SavedAnswer] = {}
        self._failed_in_this_pass = set[tuple[str, str]]()
        self._reused = set[str]()
        """The systems with an answer from an earlier command."""
        self._locks: MutableMapping[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    @property
    def providers(self) -> dict[str, Provider]:
        """To add to the job's own."""
        return {f"system {name}": system.provider for name, system in self.generators.items()}

    def identity(self) -> dict[str, object]:
        return {name: system.identity() for name, system in self.systems.items()}

    def baseline(self, name: str | None) -> str:
        """The system of this name, or else the first."""
        if len(self.systems) < 2:
            raise InputError(
                "A comparison needs two systems or more, as in "
                "'compare.systems=[old.jsonl,new.jsonl]' or compare.systems=systems.yaml."
            )
        found = (own for own in self.systems if name is None or name_key(own) == name_key(name))
        if (baseline := next(found, None)) is None:
            raise InputError(
                f"compare.baseline: no system is named {name!r}. They are "
                f"{', '.join(self.systems):.300}."
            )
        return baseline

    def check(self, questions: Sequence[Question]) -> None:
        for name, generator in self.generators.items():
            try:
                generator.check(questions)
            except InputError as error:
                raise InputError(f"The system {name}: {error}") from None

    def restore(self, folder: RunFolder, related: Sequence[RunFolder]) -> None:
        """Open the saved answers. A whole run also takes those of its shards."""
        whole, *shards = related
        for name in self.generators:
            log = self._logs[name] = _log_in(folder, name)
            for other in (_log_in(shard, name) for shard in shards if folder == whole):
                for id_ in other:
                    if id_ not in log or (id_ in log.failed and id_ not in other.failed):
                        _append(log, other[id_])
            if len(log) > len(log.failed):
                self._reused.add(name)

    def start(self, context: RunContext, providers: Mapping[str, Provider]) -> None:
        self._providers, self._estimating = providers, bool(context.estimate)
        if context.folder and not self._logs:
            self._logs = {name: _log_in(context.folder, name) for name in self.generators}

    def prepare(self) -> None:
        """Within one pass over the items, an answer that failed is not asked for again."""
        self._failed_in_this_pass.clear()

    def finish(self) -> None:
        """Leave one line for each question in each file."""
        for log in filter(None, self._logs.values()):
            log.compact()

    def notices(self) -> list[Notice]:
        """An application may change in files that its fingerprint doesn't cover."""
        return [
            Notice(
                f"{name} was not called again for answers that it gave earlier, since its source "
                "is unchanged. If it reads other files, such as a prompt, list them in its "
                "`depends_on`. After any other change, give it a new `version`.",
                "advice",
            )
            for name in sorted(self._reused)
            if isinstance(self.generators[name].provider, Function)
        ]

    @property
    def is_loaded(self) -> bool:
        """Whether `known` has the saved answers to go by."""
        return len(self._logs) == len(self.generators)

    def known(self, question: Question, system: str) -> Answer | None:
        """The answer or its failure. None if the system has not been asked yet."""
        if system not in self.generators:
            return question.answers[system]
        return self._saved(question, system)

    def figures(self, questions: Sequence[Question]) -> dict[str, AnswerFigures]:
        """Of each system's answers to these questions, at today's prices."""
        tallies = {system: AnswerTally() for system in self.systems}
        prices = {name: system.provider.price() for name, system in self.generators.items()}
        for question in questions:  # Only once, since reading one reads every system's file.
            for system, tally in tallies.items():
                answer = self.known(question, system)
                if isinstance(answer, SavedAnswer) and answer.billed_tokens:
                    paid = Reply("", cost=answer.cost, billed_tokens=answer.billed_tokens)
                    answer = replace(answer, cost=cost_at(prices[system], paid))
                if answer:
                    tally.add(answer)
        return {system: tally.figures() for system, tally in tallies.items()}

    def models(self, question: Question) -> dict[str, str]:
        """Each system's model, where its definition or its row for this question names one."""
        models = {
            system: str(row[column])
            for system, row in question.system_rows.items()
            if (column := first_named(row, "model", "modelid", "modelname", "generator"))
        }
        for system, generator in self.generators.items():
            if not isinstance(generator.provider, Function):
                models[system] = generator.provider.model
        return models

    def input_hash(self, question: Question, system: str) -> str:
        """A hash of the recorded answer, or else of what the system will be asked."""
        if system not in self.generators:
            return digest(question.answers[system].response)[:16]
        request = self.generators[system].request(question)
        return digest(request.system, request.prompt)[:16]

    async def get(self, question: Question, system: str) -> Answer:
        """The answer, generated if need be. A failure is an answer whose `status` says so."""
        if system not in self.generators:
            return question.answers[system]
        key = (system, question.id)
        async with self._locks.setdefault(key, asyncio.Lock()):
            saved = self._saved(question, system)
            if saved and (saved.status == "ok" or key in self._failed_in_this_pass):
                return saved
            answer = await self._generate(question, system)
            if answer.status != "ok":
                self._failed_in_this_pass.add(key)
            self._save(system, answer)
            return answer

    async def _generate(self, question: Question, system: str) -> SavedAnswer:
        billed_tokens = None
        try:
            reply = await self._reply(question, system)
            answer, billed_tokens = answer_of(reply), reply.billed_tokens
        except JudgeError as error:
            answer = Answer(status="failed", error=reworded_for_a_system(error))
        if isinstance(self.generators[system].provider, Function):  # What it spends is unknown.
            answer, billed_tokens = replace(answer, cost=None), None
        return SavedAnswer(
            id=question.id,
            question=question.text,
            category=question.category,
            **vars(answer),
            request_hash=self.input_hash(question, system),
            billed_tokens=billed_tokens,
        )

    async def _reply(self, question: Question, system: str) -> Reply:
        provider = self._providers[f"system {system}"]
        request = self.generators[system].request(question)
        while (reply := await provider.complete(request)).cached and answer_of(reply).error:
            request = replace(request, attempt=request.attempt + 1)  # An earlier try's failure.
        if reply.cached:
            self._reused.add(system)
        elif self._estimating:  # Two equal placeholders would tie with no call.
            return replace(reply, text=f"{system} {reply.text}")
        return reply

    def _saved(self, question: Question, system: str) -> SavedAnswer | None:
        saved = self._unsaved.get((system, question.id))
        if saved is None and system in self._logs:
            saved = self._logs[system].get(question.id)
        return saved if saved and saved.request_hash == self.input_hash(question, system) else None

    def _save(self, system: str, answer: SavedAnswer) -> None:
        if system in self._logs and not self._estimating:
            _append(self._logs[system], answer)
            return
        self._unsaved[system, answer.id] = answer
        if self._estimating and len(self._unsaved) > _KEPT_IN_AN_ESTIMATE:
            del self._unsaved[next(iter(self._unsaved))]


def _log_in(folder: RunFolder, system: str) -> RecordLog[SavedAnswer]:
    """The file has the system's name, unless that would be a path or too long."""
    name = quote(system, safe=" ")
    name = name if name == system else f"{name[:100]}-{digest(system)[:8]}"
    return RecordLog(folder.path / FOLDER / f"{name}.jsonl", SavedAnswer)


def _append(log: RecordLog[SavedAnswer], answer: SavedAnswer) -> None:
    log.path.parent.mkdir(exist_ok=True)
    log.append(answer)
