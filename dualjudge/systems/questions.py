"""A question, and a system's answer to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from dualjudge.data import ANY_CATEGORY
from dualjudge.text import digest


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What a system answered, or why it gave no answer."""

    response: str = ""
    status: Literal["ok", "failed", "missing"] = "ok"
    """`missing` is for a question that the system's file or column has no answer to."""
    error: str | None = None
    cut_off: bool = False
    """The model reached its token limit. The answer is judged as it stands."""
    cost: float | None = None
    """In US dollars, where known."""
    seconds: float | None = None


MISSING = Answer(status="missing")


@dataclass(frozen=True)
class Question:
    text: str
    id: str
    category: str = ANY_CATEGORY
    reference: str | None = None
    row: Mapping[str, object] = field(default_factory=dict, repr=False)
    """The input's own columns, which prompts and rubrics can name."""
    answers: Mapping[str, Answer] = field(default_factory=dict, repr=False)
    """The answers that exist already, in files and columns, by the system's name."""
    system_rows: Mapping[str, Mapping[str, object]] = field(default_factory=dict, repr=False)
    """The row of each system's own file, which may hold the context that it retrieved."""

    @property
    def label(self) -> None:
        return None

    @property
    def text_hash(self) -> str:
        return digest(self.text)[:16]

    @property
    def question_hash(self) -> str:
        return self.text_hash

    @property
    def texts(self) -> dict[str, str]:
        return {"question": self.text}
