"""The two scales that a judge answers on."""

from typing import Literal

from pydantic import validate_call

from dualjudge.ahp import Scale


class Scales:
    """`scoring` is for direct scores, and `comparison` for one thing against another."""

    @validate_call
    def __init__(
        self, scoring: Literal["1-10", "1-5"] = "1-10", comparison: Literal["1-9", "1-5"] = "1-9"
    ) -> None:
        self.scoring = Scale.parse(scoring)
        self.comparison = Scale.parse(comparison)
