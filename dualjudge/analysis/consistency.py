"""How consistent the judge was in weighing criteria."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from dualjudge.ahp import CR_LIMIT
from dualjudge.analysis.intervals import Interval, interval
from dualjudge.judging import Rubric

CR_BIN = 0.05
CR_BINS = 12


@dataclass(frozen=True, slots=True)
class Weighing:
    """How the weighing of one rubric went."""

    cr: float
    cr_repaired: float
    consistent: bool
    regenerated: bool
    category: str | None

    @classmethod
    def of(cls, rubric: Rubric) -> "Weighing | None":
        """None where no judge weighed it."""
        regenerated = bool(rubric.discarded_crs)
        own = cls(rubric.cr, rubric.cr_repaired, rubric.consistent, regenerated, rubric.category)
        return None if rubric.by_hand else own


@dataclass(frozen=True)
class Consistency:
    """CR before repair over the rubrics that were used, and the shares of them that needed help."""

    rubrics: int
    mean: float
    median: float
    p95: float
    mean_repaired: float
    passed: float
    """Passed as first drawn, with no edit."""
    repaired: float
    """Passed after edits."""
    regenerated: float
    """Drawn more than once. Such a rubric may be repaired or inconsistent too."""
    inconsistent: float
    """Never passed, and was used all the same."""
    intervals: Mapping[str, Interval | None] = field(default_factory=dict)
    """Of those four shares, by name."""
    bins: Sequence[int] = ()
    """How many have a CR up to 0.05, up to 0.10, and so on. The last bin is open above."""
    bins_repaired: Sequence[int] = ()


def consistency_of(rubrics: Iterable[Rubric | Weighing | None]) -> Consistency | None:
    """A rubric that a category shares counts once, however many pairs it served."""
    weighed = (Weighing.of(r) if isinstance(r, Rubric) else r for r in rubrics)
    used = list({w.category or i: w for i, w in enumerate(weighed) if w}.values())
    if not used:
        return None
    crs = [rubric.cr for rubric in used]
    counts = {
        "passed": sum(r.cr <= CR_LIMIT and not r.regenerated for r in used),
        "repaired": sum(r.cr > CR_LIMIT and r.consistent for r in used),
        "regenerated": sum(r.regenerated for r in used),
        "inconsistent": sum(not r.consistent for r in used),
    }
    return Consistency(
        rubrics=len(used),
        mean=fmean(crs),
        median=float(np.median(crs)),
        p95=float(np.percentile(crs, 95)),
        mean_repaired=fmean(r.cr_repaired for r in used),
        **{name: count / len(used) for name, count in counts.items()},
        intervals={name: interval(count, len(used)) for name, count in counts.items()},
        bins=_binned(crs),
        bins_repaired=_binned(r.cr_repaired for r in used),
    )


def _binned(crs: Iterable[float]) -> list[int]:
    """A bin holds its upper edge, so that the limit itself passes."""
    counts = Counter(min(CR_BINS, max(1, math.ceil(round(cr / CR_BIN, 9)))) for cr in crs)
    return [counts[place + 1] for place in range(CR_BINS)]
