"""Scales of whole numbers, and what a score on one means."""

from dataclasses import dataclass

MAX_RATIO = 9.0


@dataclass(frozen=True)
class Scale:
    """The scores from `bottom` to `top`. Fractions are allowed."""

    bottom: int
    top: int

    @classmethod
    def parse(cls, name: str) -> "Scale":
        """The scale with a name such as `1-9`."""
        bottom, top = name.split("-")
        return cls(int(bottom), int(top))

    def __str__(self) -> str:
        return f"{self.bottom}-{self.top}"

    def __contains__(self, score: float) -> bool:
        return self.bottom <= score <= self.top

    @property
    def middle(self) -> float:
        return (self.bottom + self.top) / 2

    def ratio(self, score: float) -> float:
        """How many times a comparison prefers its first item: 1 at the middle, 9 at the top."""
        if score not in self:
            raise ValueError(f"{score} is not on the scale {self}")
        return float(MAX_RATIO ** ((score - self.middle) / (self.top - self.middle)))

    def margin(self, first: float, second: float) -> float:
        """The lead of one direct score over another, from -1 to 1."""
        return (first - second) / (self.top - self.bottom)
