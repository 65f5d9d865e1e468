"""The allowed values of some settings, here so that a wrong one is found before slow imports."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)

Orders = Literal["both", "one", "adaptive"]
ADAPTIVE_MARGIN = 0.25
References = Literal["none", "solve", "column"]

MaxWeight = Annotated[float, Field(ge=0, le=1)]
HalfLife = Annotated[float, Field(gt=0, allow_inf_nan=False)]

OnError = Annotated[Literal["pass", "flag"], ANY_CASE]
Threshold = Annotated[float, Field(gt=0, le=1)]
MAX_REPEATS = 100

Gate = Literal["not_worse", "better"]

MIN_LABELS = 20
"""The fewest labels with which a panel is fitted, or a win rate corrected."""
