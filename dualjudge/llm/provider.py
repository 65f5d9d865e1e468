"""The interface of a judge model: `Provider`, its requests, replies, errors and identity."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

from dualjudge.data.messages import Conversation
from dualjudge.data.shapes.outgoing import Turn, text_turns
from dualjudge.errors import InputError, JudgeError
from dualjudge.masking import is_secret
from dualjudge.settings import attributes

Schema = Mapping[str, Any]

SCORE: Schema = {"type": "number", "minimum": 0, "maximum": 1}
"""The schema of a detector's reply. A user writes that prompt, and may ask for any format."""


@dataclass(frozen=True)
class Request:
    """One prompt. Two requests that are equal may share a reply."""

    prompt: str
    schema: Schema | None = None
    """A JSON Schema of the reply. The prompt describes it too, so a provider may ignore it."""
    draw: int = 0
    """Incremented to get an independent reply to the same prompt, as for new criteria."""
    attempt: int = 0
    """Incremented when a failed step is tried again, so that the cache has no reply for it."""
    shared: int = field(default=0, compare=False)
    """The length, in characters, of the prefix that other requests of this kind have too."""
    system: str | None = None
    """A system prompt. Only a system that is being compared has one, and never the judge."""
    messages: Conversation = ()
    """For a system that is asked a conversation: what `system` and `prompt` hold, turn by turn."""
    variant: str = ""
    """Keeps apart the cached answers of a system's versions and samples. It is never sent."""
    not_before: float | None = field(default=None, compare=False)
    """For a system: the time, in seconds since the epoch, before which a stored answer is too old.
    Only the reply to a request that has it is dated."""
    max_tokens: int | None = field(default=None, compare=False)
    """The longest reply that the budget covers, thinking included. None if there is no budget."""
    last_text: tuple[int, int] | None = field(default=None, compare=False)
    """Where the last response of a built-in prompt, or else its question, starts and ends. Only
    criteria and instructions follow, and the embedded judge asks its own questions instead."""
    criteria: Sequence[str] = field(default=(), compare=False)
    """Each criterion that the reply must score or weigh, as the prompt describes it."""
    faults: Sequence[str] = field(default=(), compare=False)
    """Those of `criteria` that count against a response. It changes only how a question is put."""

    def accepts(self, stored: "Reply") -> bool:
        return (stored.made_at or 0) >= (self.not_before or 0)

    def dated(self, reply: "Reply") -> "Reply":
        """The reply that has just arrived. A clock that was set back doesn't make it too old."""
        if self.not_before is None:
            return reply
        return replace(reply, made_at=max(time.time(), self.not_before))

    @property
    def turns(self) -> list[Turn]:
        """What a chat model is sent: each turn's role and text, ending with the user's."""
        if self.messages:
            return text_turns(self.messages)
        return [*([("system", self.system)] if self.system else []), ("user", self.prompt)]

    @property
    def kind(self) -> tuple[str, ...]:
        """The keys in the reply's schema. They identify the judging step of the request."""
        return tuple((self.schema or {}).get("properties", ()))


@dataclass(frozen=True)
class Reply:
    """The model's text, with its token counts and cost."""

    text: str
    cut_off: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars. None where the price is unknown."""
    cached: bool = False
    refusal: str | None = None
    """The service's stated cause, if the model or a safety filter declined to answer."""
    seconds: float | None = field(default=None, compare=False)
    """How long the call took, without start-up or the wait to be sent. None if it was not timed."""
    billed_tokens: tuple[float, float] | None = field(default=None, compare=False)
    """Input and output tokens, each weighted by its rate over the standard price, such as 0.5 in a
    batch. With these, the cost can be worked out again at a corrected price."""
    made_at: float | None = field(default=None, compare=False)
    """When a system gave it, in seconds since the epoch."""


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float
    listed: bool = field(default=False, compare=False)
    """Whether it comes from LiteLLM's list."""
    tier_factor: float = field(default=1.0, compare=False)
    """This price over the standard one, such as 0.5 in a batch."""

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (self.input * input_tokens + self.output * output_tokens) / 1e6


@dataclass(frozen=True)
class TokenLimits:
    """The range within which a budget chooses a call's token limit."""

    least: int = 1
    """The lowest that the service takes."""
    ample: int = 4000
    """More than nearly every reply needs."""
    most: int = 128_000
    """The longest reply that the model can write."""
    is_sent: bool = False
    """Whether the provider is known to pass the limit on. A user's own may not."""


class NotReady(InputError):
    """The provider lacks a key, or room for its model. Its cached replies can still be read."""


class CallError(JudgeError):
    """A failed call. If the service charged for it anyway, `billed` holds the token counts."""

    def __init__(self, message: str, *, billed: Reply | None = None) -> None:
        super().__init__(message)
        self.billed = billed


class AmbiguousRefusal(CallError):
    """A refusal that may apply to this prompt only, or to every call. A test call shows which."""


class LimitRefused(CallError):
    """The service refused the request's `max_tokens`, and may take a lower one."""


class TransientError(CallError):
    """A temporary failure, such as a dropped connection. The call is retried."""

    def __init__(
        self, message: str, retry_after: float = 0.0, *, billed: Reply | None = None
    ) -> None:
        super().__init__(message, billed=billed)
        self.retry_after = retry_after  # Seconds.


class Overloaded(TransientError):
    """The service is rate-limited or busy. The call is retried, and concurrency is lowered."""


class NoResponse(TransientError):
    """The call timed out, or its connection dropped. The service may still charge for it."""


class Unreachable(TransientError):
    """No connection could be made. The run stops unless a retry connects within seconds."""


@runtime_checkable
class Provider(Protocol):
    """A judge model. Subclass it, set `model`, and write `complete`."""

    model: str
    concurrency: int = 1

    def identity(self) -> Mapping[str, object]:
        """The settings that can change a reply, without secrets. They key caches and runs."""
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
        self._identity = inner.identity()  # Read once, since a provider's attributes may change.

    def identity(self) -> Mapping[str, object]:
        return self._identity

    def check(self) -> None:
        self.inner.check()

    def price(self) -> Price | None:
        return self.inner.price()

    def may_think(self) -> bool:
        return self.inner.may_think()


class ServiceInfo:
    """What a provider may tell beyond `Provider`. These defaults are for one that tells nothing.

    The methods are not part of `Provider`, since a user's class need not inherit from that.
    """

    def highest_price(self, request: Request) -> Price | None:
        """The highest rates that this call can be billed at. None means that `price` holds."""
        return None

    def hidden_markup(self) -> float:
        """The factor by which the account's own settings may raise `highest_price`."""
        return 1

    def token_limits(self) -> TokenLimits:
        return TokenLimits()

    def output_limit(self) -> int | None:
        """The most tokens that a call can write, thinking included, if the user set a limit."""
        return None

    def price_note(self) -> str | None:
        """Where the price comes from, how old it is, and any known change to it."""
        return None

    def notes(self) -> list[str]:
        """Warnings about the calls made so far."""
        return []

    def patience(self) -> float | None:
        """Seconds for which the service may be busy before a run stops, if longer than usual."""
        return None

    def is_vendors_model(self) -> bool:
        """Whether its settings name one model, which the user can't replace behind them."""
        return False

    def caches_prefix(self, request: Request) -> bool:
        """Whether the call pays to write its prefix to a cache, if it is the first to send it."""
        return False


def service_info(provider: Provider) -> ServiceInfo:
    """The `ServiceInfo` of a provider, or of the one that it wraps."""
    while isinstance(provider, Wrapper) and not isinstance(provider, ServiceInfo):
        provider = provider.inner
    return provider if isinstance(provider, ServiceInfo) else ServiceInfo()


class NoProvider(Provider):
    """Takes a model's place where no call is made, as in a merge. It needs no key or address."""

    def __init__(self, model: str = "none") -> None:
        self.model = model

    async def complete(self, request: Request) -> Reply:
        raise RuntimeError("This run has no judge, and makes no call.")


@dataclass(frozen=True)
class IdentityFields:
    """Which settings of a built-in provider go into its identity. Each is in exactly one list.

    The identity is hashed into cache keys and run fingerprints. If it changes for the same
    settings, users pay for their replies again. If it omits one that affects replies, they get
    stale replies.
    """

    included: tuple[str, ...]
    """Settings that affect replies. One that is None is left out."""
    excluded: tuple[str, ...]
    """Settings that don't affect replies, such as keys, prices and limits on speed."""
    included_if_changed: Mapping[str, object] = field(default_factory=dict)
    """New settings that affect replies, each with the value that behaves as before it existed."""

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.included, *self.excluded, *self.included_if_changed)

    def including(self, *names: str) -> "IdentityFields":
        return replace(self, included=(*self.included, *names))

    def values_of(self, provider: object) -> dict[str, object]:
        """The listed values. A user's subclass also gets all of its own public attributes."""
        present = attributes(provider, without=self.excluded)
        values = {name: value for name, value in present.items() if name in self.included}
        for name, neutral in self.included_if_changed.items():
            if getattr(provider, name) != neutral:
                values[name] = present.get(name)
        if not type(provider).__module__.startswith("dualjudge."):
            values |= attributes(provider, without=self.names)
        return values
