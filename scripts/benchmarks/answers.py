"""A fake judge that answers at once, at random but the same way for the same prompt."""

import json
import random
from itertools import combinations

from dualjudge.llm import Provider, Reply, Request, Schema

_NAMES = ("Correctness", "Reasoning", "Clarity", "Completeness", "Format")
_REASON = "The first response checks each step, and the second skips a case that matters. " * 2
RUBRIC = {"criteria": [{"name": n, "description": _REASON[:80], "weight": 1} for n in _NAMES]}


def step_of(schema: Schema | None) -> str:
    """The last key of its reply."""
    return str([*(schema or {}).get("properties", ["direct"])][-1])


def answer(prompt: str, schema: Schema | None) -> str:
    """Weights stay near equal, so that some need repair and none a new rubric."""
    rng = random.Random(prompt)

    def rated(low: int, high: int) -> dict[str, object]:
        return {"score": rng.randint(low, high), "confidence": rng.randint(5, 10) / 10}

    found: object
    match step_of(schema):
        case "criteria":
            found = {"criteria": [{"name": name, "description": _REASON[:80]} for name in _NAMES]}
        case "comparisons":
            pairs = combinations(_NAMES, 2)
            found = {"comparisons": [{"first": a, "second": b, **rated(4, 7)} for a, b in pairs]}
        case "confidence":
            found = {"reason": _REASON, **rated(4, 7)}
        case "judgments":
            found = {
                "judgments": [{"criterion": n, "reason": _REASON, **rated(1, 9)} for n in _NAMES]
            }
        case "grades":
            found = {
                "grades": [
                    {"criterion": n, "reason": _REASON, "score": rng.randint(0, 1)} for n in _NAMES
                ]
            }
        case _:
            found = {
                "reason": _REASON,
                "score_a": rng.randint(1, 10),
                "score_b": rng.randint(1, 10),
            }
    return json.dumps(found)


class Instant(Provider):
    """In the same process, so that only DualJudge's own work is timed."""

    model = "instant"
    concurrency = 16

    def __init__(self, **others_settings: object) -> None:
        pass

    async def complete(self, request: Request) -> Reply:
        return Reply(answer(request.prompt, request.schema), cost=0.0)


INSTANT = "provider._target_=scripts.benchmarks.answers.Instant"
