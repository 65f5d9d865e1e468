"""What every judge model looks like to the rest of DualJudge."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from dualjudge.arguments import attributes, is_secret
from dualjudge.errors import JudgeError

Schema = Mapping[str, Any]

SCORE: Schema = {"type": "number", "minimum": 0, "maximum": 1}
"""A detector's reply. Its prompt is a user's own, and may ask for the number in any format."""


@dataclass(frozen=True)
class Request:
    """One prompt. Two requests that are equal may share a reply."""

    prompt: str
    schema: Schema | None = None
    """A JSON Schema of the reply. The prompt describes it too, so a provider may ignore it."""
    draw: int = 0
    """Raised to get an independent answer to the same prompt, as when criteria are regenerated."""
    attempt: int = 0
    """Raised when a step that failed is tried again."""
    shared: int = field(default=0, compare=False)
    """How many characters at the prompt's start other requests of this kind begin with too."""

    @property
    def kind(self) -> tuple[str, ...]:
        """The keys of its reply, which tell one step's requests from another's."""
        return tuple((self.schema or {}).get("properties", ()))


@dataclass(frozen=True)
class Reply:
    """What the model wrote, and what that took."""

    text: str
    cut_off: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars. None where the price is unknown."""
    cached: bool = False
    refusal: str | None = None
    """Where the model or a safety filter declined to answer, the cause that the service gave."""


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (self.input * input_tokens + self.output * output_tokens) / 1e6


class CallError(JudgeError):
    """A call that failed. Where it is `billed` all the same, that holds its tokens."""

    def __init__(self, message: str, *, billed: Reply | None = None) -> None:
        super().__init__(message)
        self.billed = billed


class MayRecur(CallError):
    """A refusal that may be of this prompt alone, or of every call. A test call tells which."""


class TransientError(CallError):
    """A fault that may pass, such as a dropped line. The call is worth making again."""

    def __init__(
        self, message: str, retry_after: float = 0.0, *, billed: Reply | None = None
    ) -> None:
        super().__init__(message, billed=billed)
        self.retry_after = retry_after  # Seconds.


class Overloaded(TransientError):
    """The service pushes back, as with a rate limit. Fewer calls then go out at once."""


class Unreachable(TransientError):
    """No connection could be made. Unless that passes in seconds, the run stops."""


@runtime_checkable
class Provider(Protocol):
    """A judge model. Subclass it, set `model`, and write `complete`."""

    model: str
    concurrency: int = 1

    def identity(self) -> Mapping[str, object]:
        """Whatever can change a reply, and no secret. It keys the cache and the run folder."""
        settings = attributes(self, without=("concurrency", "timeout"))
        public = {name: value for name, value in settings.items() if not is_secret(name)}
        return {"type": type(self).__name__, "model": self.model, **public}

    def check(self) -> None:
        """Raise InputError if calls can't work, as when a key is missing. It makes no call."""
        return

    def price(self) -> Price | None:
        """What tokens cost, or None where that is unknown. It makes no call."""
        return None

    def may_think(self) -> bool:
        """Whether the model may spend output tokens on reasoning before it answers."""
        return False

    async def complete(self, request: Request) -> Reply:
        """Raise TransientError to be retried, JudgeError to fail the pair, RunStopped to stop."""
        ...


class Wrapper(Provider):
    """A provider that adds one behaviour to another."""

    def __init__(self, inner: Provider) -> None:
        self.inner = inner
        self.model = inner.model
        self.concurrency = inner.concurrency
        self._identity = inner.identity()  # Read once, in case the provider keeps a changing state.

    def identity(self) -> Mapping[str, object]:
        return self._identity

    def check(self) -> None:
        self.inner.check()

    def price(self) -> Price | None:
        return self.inner.price()

    def may_think(self) -> bool:
        return self.inner.may_think()
