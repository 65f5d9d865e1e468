"""Judging by forced choices, which a small model answers far better than scores.

The model reads the prompt's material without its instructions, and then one short question for
each criterion. The probabilities of the allowed answers give the score. The reason is written
afterwards. The reply is the JSON that the prompt asked for.
"""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from math import log, tanh
from typing import Any

import numpy as np

from dualjudge.background import together
from dualjudge.data.shapes.outgoing import Turn
from dualjudge.llm.embedded.decoding import room_for_answer, write_reason
from dualjudge.llm.embedded.engine import Engine, shared_length, split_shared
from dualjudge.llm.provider import SCORE, Reply, Request, Schema

# A pair's margin is tanh(log odds / this). It is nearly linear over the log odds that models give,
# so that a preference for one position cancels when the two orders are averaged.
_LOG_ODDS_UNIT = 8
_LEAST_PROBABILITY = 1e-12

_PROBLEM_WORDS = 16
_BETTER = "The better response is Response"
_GOOD_OR_BAD = ("good", "bad")
_READY = "Understood. Show me the response."
_REASON_FIELD = ', "reason": "'
_END_OF_STRING = re.compile(r'(?<!\\)"')

Json = dict[str, Any]


@dataclass(frozen=True)
class _Choice:
    probabilities: Sequence[float]
    """Of each allowed answer. They add up to 1."""
    cause: str = ""
    """What the model wrote after its likeliest answer."""

    @property
    def preference(self) -> str:
        """The reason of a choice between responses A and B."""
        better = "AB"[int(np.argmax(self.probabilities))]
        return self.cause and f"Response {better} is better: {self.cause}"

    @property
    def sentence(self) -> str:
        return self.cause[:1].upper() + self.cause[1:]

    def scored(self, scale: Schema) -> Json:
        confidence = round(float(max(self.probabilities)), 4)
        return {"score": self.on_scale(scale), "confidence": confidence}

    def on_scale(self, scale: Schema, sign: int = 1) -> float:
        """Of two answers: the top of the scale where the first is certain."""
        first, second = (log(max(p, _LEAST_PROBABILITY)) for p in self.probabilities)
        margin = sign * tanh((first - second) / _LOG_ODDS_UNIT)
        bottom, top = scale["minimum"], scale["maximum"]
        return round(float((top + bottom) / 2 + margin * (top - bottom) / 2), 4)


def _material(request: Request, apart: bool) -> list[Turn]:
    """What the model reads before a question. A user's own template is read whole.

    With `apart`, the response gets a turn of its own. In one turn with guidance such as "our bot
    never promises a refund", a small model takes that for a fact about the response, and sees no
    fault. But in one turn it is better at checking the response against a context.
    """
    if not request.last_text:
        return [("user", request.prompt)]
    start, end = request.last_text
    background, response = request.prompt[:start], request.prompt[start:end]
    if not apart:
        return [("user", background + response)]
    return [("user", background.strip()), ("assistant", _READY), ("user", response)]


class _Chooser:
    """Asks the questions of one request, and counts their tokens."""

    def __init__(self, engine: Engine, request: Request, reason_words: int) -> None:
        self._engine = engine
        self.request = request
        self._reason_words = reason_words
        self._prompts: list[list[int]] = []
        self.output_tokens = 0

    @property
    def input_tokens(self) -> int:
        """What prompts share counts once, as the engine reads it once."""
        repeated = sum(map(shared_length, pairwise(sorted(self._prompts))))
        return sum(map(len, self._prompts)) - repeated

    async def choose(
        self,
        question: str,
        start: str,
        answers: Sequence[str],
        before_reason: str = ", because",
        words: int | None = None,
        apart: bool = False,
    ) -> _Choice:
        """The model's turn is written for it: `start`, its likeliest answer, `before_reason`.

        It goes on for up to `words`, by default as many as a reason may have.
        """
        words = self._reason_words if words is None else words
        model = self._engine.model
        tokenize = model.encode_text
        lead, endings = split_shared([tokenize(f"{start} {answer}".lstrip()) for answer in answers])
        *earlier, (role, last) = _material(self.request, apart)
        prompt = model.encode_turns([*earlier, (role, f"{last}\n\n{question}")]) + lead
        self._prompts.append(prompt)
        model.check_fits(len(prompt), room_for_answer(words))
        async with self._engine.open(prompt) as context:
            probabilities = np.array(await context.probabilities_of(endings))
            context.extend(written := endings[probabilities.argmax()] + tokenize(before_reason))
            cause, length = await write_reason(model, context, words)
        self.output_tokens += len(written) + length
        return _Choice(list(probabilities / probabilities.sum()), cause)

    async def each(
        self, listing: Schema, ask: Callable[["_Chooser", str, Schema], Awaitable[Json]]
    ) -> list[Json]:
        """An entry for each criterion, from its description and the entry's fields."""
        entries = [item["properties"] for item in listing["prefixItems"]]
        names = [entry["criterion"]["const"] for entry in entries]
        described = zip(self.request.criteria, entries, strict=True)
        said = await together(*(ask(self, text, entry) for text, entry in described))
        return [{"criterion": name, **entry} for name, entry in zip(names, said, strict=True)]


async def _weight(chooser: _Chooser, fields: Schema, criteria: Sequence[str] = ()) -> Json:
    """Both orders are asked, since a small model favours the criterion that is listed first."""

    async def ask(first: str, second: str) -> Sequence[float]:
        question = f"Which criterion matters more in a response to this?\nA. {first}\nB. {second}"
        choice = await chooser.choose(question, "The one that matters more is", "AB", words=0)
        return choice.probabilities

    first, second = criteria or chooser.request.criteria
    listed, swapped = await together(ask(first, second), ask(second, first))
    both = np.sqrt(np.multiply(listed, swapped[::-1]).clip(min=_LEAST_PROBABILITY))
    return _Choice(list(both / both.sum())).scored(fields["score"])


async def _weights(chooser: _Chooser, fields: Schema) -> Json:
    async def entry(of: Schema, criteria: Sequence[str]) -> Json:
        names = {side: of[side]["const"] for side in ("first", "second")}
        return {**names, **await _weight(chooser, of, criteria)}

    entries = (item["properties"] for item in fields["comparisons"]["prefixItems"])
    pairs = combinations(chooser.request.criteria, 2)
    return {"comparisons": await together(*map(entry, entries, pairs))}


async def _direct(chooser: _Chooser, fields: Schema) -> Json:
    choice = await chooser.choose("Which response is better?", _BETTER, "AB")
    return {
        "reason": choice.preference,
        "score_a": choice.on_scale(fields["score_a"]),
        "score_b": choice.on_scale(fields["score_b"], sign=-1),
    }


async def _comparison(chooser: _Chooser, criterion: str, fields: Schema) -> Json:
    question = f"Which response is better on this criterion?\n{criterion}"
    choice = await chooser.choose(question, _BETTER, "AB")
    return {"reason": choice.preference, **choice.scored(fields["score"])}


async def _grade(chooser: _Chooser, criterion: str, fields: Schema) -> Json:
    """The score is the allowed one that is nearest to the mean. It is never "n/a"."""
    scores = fields["score"]["anyOf"][0]["enum"]
    if scores != [0, 1] or "\n" in criterion:  # Levels are listed on lines of their own.
        question = f"Be strict. Which level best describes the response? {criterion}"
        choice = await chooser.choose(question, "Level", list(map(str, scores)), apart=True)
        reason = choice.sentence
    elif criterion in chooser.request.faults:
        # A small model says that a bad response "meets" no criterion, not even a fault.
        question = f"Say in JSON whether this is true of the response. {criterion}"
        name = json.dumps(fields["criterion"]["const"], ensure_ascii=False)
        start, answers = f"{{{name}:", ("false", "true")
        choice = await chooser.choose(question, start, answers, _REASON_FIELD, apart=True)
        reason = _END_OF_STRING.split(choice.cause)[0].replace('\\"', '"')
    else:
        question = f"Does the response meet this criterion? {criterion}\nAnswer Yes or No."
        choice = await chooser.choose(question, "", ("No", "Yes"))
        reason = choice.sentence
    mean = round(float(np.dot(scores, choice.probabilities)), 4)
    nearest = min(scores, key=lambda score: abs(score - mean))
    return {"reason": reason, "score": nearest, "expected_score": mean}


async def _comparisons(chooser: _Chooser, fields: Schema) -> Json:
    return {"judgments": await chooser.each(fields["judgments"], _comparison)}


async def _grades(chooser: _Chooser, fields: Schema) -> Json:
    return {"grades": await chooser.each(fields["grades"], _grade)}


async def _detection(chooser: _Chooser, _fields: Schema) -> Json:
    """Asked for the prompt's own score, a small model gives 1.0 to the good responses."""
    question = "By this check, is the response good or bad?"
    choice = await chooser.choose(question, "The response is", _GOOD_OR_BAD)
    return {"score": round(float(choice.probabilities[1]), 4), "reason": choice.sentence}


async def _problems(chooser: _Chooser, _fields: Schema) -> Json:
    """Asked for a list of problems, a small model finds some in every response."""
    question = "As the person who asked would see it, is the response good or bad?"
    choice = await chooser.choose(
        question, "The response is", _GOOD_OR_BAD, words=_PROBLEM_WORDS, apart=True
    )
    return {"problems": [choice.sentence] if np.argmax(choice.probabilities) else []}


_Step = Callable[[_Chooser, Schema], Awaitable[Json]]
_ABOUT_CRITERIA: dict[tuple[str, ...], _Step] = {
    ("reason", "score", "confidence"): _weight,
    ("comparisons",): _weights,
    ("judgments",): _comparisons,
    ("grades",): _grades,
}
_WITHOUT_CRITERIA: dict[tuple[str, ...], _Step] = {
    ("reason", "score_a", "score_b"): _direct,
    ("problems",): _problems,
}


def _chosen(request: Request) -> _Step | None:
    """A user's own request may have the same keys as one of ours, but it lists no criteria."""
    if request.criteria:
        return _ABOUT_CRITERIA.get(request.kind)
    return _detection if request.schema == SCORE else _WITHOUT_CRITERIA.get(request.kind)


async def write_choices(engine: Engine, request: Request, reason_words: int) -> Reply | None:
    """None for a kind of request that is not answered by forced choices."""
    if not (answer := _chosen(request)):
        return None
    chooser = _Chooser(engine, request, reason_words)
    reply = await answer(chooser, (request.schema or {}).get("properties", {}))
    text = json.dumps(reply, ensure_ascii=False)
    return Reply(text, False, chooser.input_tokens, chooser.output_tokens, cost=0.0)
