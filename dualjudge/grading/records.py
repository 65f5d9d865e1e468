"""What is stored about a graded response."""

from dataclasses import dataclass
from typing import Literal

from dualjudge.records import ItemRecord


@dataclass(frozen=True)
class Grade:
    """The judge's answer on one criterion."""

    criterion: str
    score: float | Literal["n/a"]
    """On the criterion's own scale: 0 or 1, or a level. The embedded judge gives a mean of them."""
    value: float | None
    """The score mapped to 0 to 1. None where the criterion does not apply."""
    weight: float
    failed: bool = False
    """The criterion is not fully met. For a fault, which has a negative weight, it is present."""
    must_pass: bool = False
    reason: str = ""
    description: str = ""


@dataclass(frozen=True)
class Graded(ItemRecord):
    """A response's grades. If the judge failed, `error` says why, and there is no score."""

    label: float | None  # type: ignore[assignment]
    """A person's score, as the data gives it."""
    score: float | None = None
    """At most 1, and it can be negative. None too where no positive criterion applies."""
    passed: bool | None = None
    grades: tuple[Grade, ...] = ()
    system: str | None = None
    cr: float | None = None
    """The consistency ratio of the judge's weights. None where a person gave the weights."""
    row_hash: str = ""
    raw_reply: str | None = None
    """The judge's last reply, where it could not be read."""
    refused: bool = False

    @property
    def shortfalls(self) -> list[Grade]:
        """The criteria that it failed: those that must pass first, then by the points lost."""

        def points_lost(grade: Grade) -> float:
            return max(grade.weight, 0) - grade.weight * (grade.value or 0)

        failed = (grade for grade in self.grades if grade.failed)
        return sorted(failed, key=lambda grade: (not grade.must_pass, -points_lost(grade)))

    @property
    def reason(self) -> str:
        """The judge's reason on the criterion that it failed worst. Empty if it failed none."""
        return next((f"{g.criterion}: {g.reason}".rstrip(": ") for g in self.shortfalls), "")
