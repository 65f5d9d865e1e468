"""How consistent the judge was in weighing criteria."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from dualjudge.ahp import CR_LIMIT
from dualjudge.analysis.intervals import Interval, interval
from dualjudge.judging import Rubric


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


def rubrics_used(rubrics: Iterable[Rubric]) -> list[Rubric]:
    """Those that a judge weighed. One that a category shares counts once."""
    return list({r.category or i: r for i, r in enumerate(rubrics) if not r.by_hand}.values())


def consistency_of(rubrics: Iterable[Rubric]) -> Consistency | None:
    used = rubrics_used(rubrics)
    if not used:
        return None
    crs = [rubric.cr for rubric in used]
    counts = {
        "passed": sum(r.cr <= CR_LIMIT and not r.discarded_crs for r in used),
        "repaired": sum(r.cr > CR_LIMIT and r.consistent for r in used),
        "regenerated": sum(bool(r.discarded_crs) for r in used),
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
    )
