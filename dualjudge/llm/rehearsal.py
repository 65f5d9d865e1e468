"""Going through a run with no judge, to count the calls and tokens that it would take."""

import json
from dataclasses import dataclass

from dualjudge.llm.metering import Usage, token_range
from dualjudge.llm.provider import Provider, Reply, Request, Schema, Wrapper

_FILLER = "some words "


@dataclass(frozen=True)
class Extreme:
    """One end of an estimate. Lengths are in characters."""

    most: bool
    reason_length: int
    thinking_tokens: int


LEAST = Extreme(most=False, reason_length=60, thinking_tokens=0)
MOST = Extreme(most=True, reason_length=500, thinking_tokens=2000)


class Rehearsal(Wrapper):
    """Counts each request, and returns a placeholder of the size that a reply would have.

    It never calls `inner`. With `once`, a request that comes again counts as cached.
    """

    def __init__(self, inner: Provider, extreme: Extreme, once: bool) -> None:
        super().__init__(inner)
        self.usage = Usage()
        self._extreme = extreme
        self._thinking = extreme.thinking_tokens if extreme.most and inner.may_think() else 0
        self._seen = set[int]() if once else None

    async def complete(self, request: Request) -> Reply:
        text = json.dumps(self._placeholder(request.schema or {}))
        key = hash((request.prompt, request.draw, request.attempt))
        if self._seen is None or key not in self._seen:
            tokens_in, tokens_out = (
                token_range(part)[self._extreme.most] for part in (request.prompt, text)
            )
            self.usage += Usage(1, 0, tokens_in, tokens_out + self._thinking)
        if self._seen is not None:
            self._seen.add(key)
        return Reply(text)

    def _placeholder(self, node: Schema, index: int = 0) -> object:
        most = self._extreme.most
        match node:
            case {"const": value}:
                return value
            case {"properties": properties}:
                return {key: self._placeholder(part, index) for key, part in properties.items()}
            case {"prefixItems": items}:
                return [self._placeholder(item, i) for i, item in enumerate(items)]
            case {"items": item}:
                count = node["maxItems" if most else "minItems"]
                return [self._placeholder(item, i) for i in range(count)]
            case {"minimum": bottom, "maximum": top}:
                # "Equal" throughout is consistent. "Extremely more" throughout is beyond repair,
                # and so has every rubric regenerated as often as it can be.
                return top if most else (bottom + top) / 2
            case {"maxLength": limit}:
                return _words(index, limit if most else limit // 3)
        return _words(index, self._extreme.reason_length)


def _words(index: int, length: int) -> str:
    return f"{index} {_FILLER * length}"[:length]
