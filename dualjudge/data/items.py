"""The items that a run works on: pairs to judge, and single responses to check."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import Field, dataclass, field
from typing import Any, ClassVar, Literal, Protocol, TypeVar

from dualjudge.errors import InputError
from dualjudge.text import digest

Winner = Literal["A", "B", "tie"]
Badness = Literal[0, 1]

ANY_CATEGORY = "all"


class AnyItem(Protocol):
    """A dataclass with what the runner needs in order to sample, resume and list its items."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def id(self) -> str: ...

    @property
    def category(self) -> str: ...

    @property
    def label(self) -> Any: ...

    @property
    def row(self) -> Mapping[str, object]: ...

    @property
    def text_hash(self) -> str:
        """It changes whenever the item must be worked on again."""

    @property
    def question_hash(self) -> str: ...

    @property
    def texts(self) -> dict[str, str]:
        """The question and the responses, by name."""


Item = TypeVar("Item", bound=AnyItem)


@dataclass(frozen=True)
class Pair:
    """A question and two responses to it.

    `label` is the true winner, where known. `id` defaults to a hash of the three texts.
    """

    question: str
    response_a: str
    response_b: str
    id: str = ""
    category: str = ANY_CATEGORY
    label: Winner | None = None
    reference: str | None = None
    side_a: Literal["chosen", "rejected"] | None = None
    """In preference data, the column that `response_a` came from."""
    row: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)
    """The input's own columns, which are copied into `verdicts.csv`."""
    system_a: str | None = None
    """The name of the model or prompt that wrote `response_a`. The judge never sees it."""
    system_b: str | None = None
    correction: Winner | None = None
    """A winner that a person picked after seeing the verdict. It never measures accuracy."""

    def __post_init__(self) -> None:
        for name in ("question", "response_a", "response_b"):
            if not isinstance(value := getattr(self, name), str):
                raise InputError(f"{name} must be text, not {type(value).__name__}.")
        if self.label not in ("A", "B", "tie", None):
            raise InputError(f"label must be 'A', 'B', 'tie' or None, not {self.label!r}.")
        if not self.id:
            object.__setattr__(self, "id", self.text_hash)

    @property
    def text_hash(self) -> str:
        return digest(self.question, self.response_a, self.response_b)[:16]

    @property
    def question_hash(self) -> str:
        """Equal for pairs that share a question, so that statistics can group them."""
        return digest(self.question)[:16] if self.question else digest("id", self.id)[:16]

    @property
    def texts(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in ("question", "response_a", "response_b")}

    @property
    def identical(self) -> bool:
        """Whether the two responses are the same text, which is a tie with no call."""
        return self.response_a == self.response_b

    @property
    def lengths(self) -> tuple[int, int]:
        """The lengths of responses A and B, in characters."""
        return len(self.response_a), len(self.response_b)


@dataclass(frozen=True)
class Response:
    """One response for detectors to check, and the prompt that it answers.

    `label` is 1 for bad and 0 for good, where known. `id` defaults to a hash of the two texts.
    """

    text: str
    prompt: str = ""
    id: str = ""
    category: str = ANY_CATEGORY
    label: Badness | None = None
    row: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)
    """The input's own columns, which are copied into `verdicts.csv`."""

    def __post_init__(self) -> None:
        for name, value in (("response", self.text), ("prompt", self.prompt)):
            if not isinstance(value, str):
                raise InputError(f"The {name} must be text, not {type(value).__name__}.")
        if self.label not in (0, 1, None):
            raise InputError(f"label must be 1 (bad), 0 (good) or None, not {self.label!r}.")
        if not self.id:
            object.__setattr__(self, "id", self.text_hash)

    @property
    def text_hash(self) -> str:
        return digest(self.prompt, self.text)[:16]

    @property
    def question_hash(self) -> str:
        """Equal for responses that share a prompt, so that statistics can group them."""
        return digest(self.prompt)[:16] if self.prompt else self.text_hash

    @property
    def texts(self) -> dict[str, str]:
        return {"prompt": self.prompt, "response": self.text}


def split_pairs(pairs: Iterable[Pair]) -> Iterator[Response]:
    """Both responses of each pair. In a labelled pair, the loser is bad and the winner good."""
    for pair in pairs:
        for side, text in (("A", pair.response_a), ("B", pair.response_b)):
            label: Badness | None = None
            if pair.label in ("A", "B"):
                label = 0 if pair.label == side else 1
            yield Response(text, pair.question, f"{pair.id}/{side}", pair.category, label)
