"""What a pack flagged, for the whole run and for each detector. Errors never count as passes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from dualjudge.analysis.classification import Agreement, agreement_of
from dualjudge.analysis.intervals import Interval, interval, share
from dualjudge.analysis.metrics import Counts
from dualjudge.data import Response
from dualjudge.detectors import Check, Detection, Detector, LLMJudge, Pack


@dataclass(frozen=True)
class Flags:
    flagged: int
    passed: int
    flag_rate: float | None
    """Of those that were flagged or passed."""
    interval: Interval | None


@dataclass(frozen=True)
class Steadiness:
    """A judge that was asked the same thing several times."""

    repeats: int
    responses: int
    unanimous: int
    """Responses whose scores all fell on one side of the threshold."""
    rate: float
    interval: Interval | None
    deviation: float
    """The standard deviation of a response's scores, averaged over the responses."""


@dataclass(frozen=True)
class DetectorFigures(Flags):
    """Over the responses on which the detector gave a score."""

    type: str
    threshold: float | None
    errors: int
    skipped: int
    agreement: Agreement | None
    steadiness: Steadiness | None


@dataclass(frozen=True)
class Saved:
    """By not asking judges about what a cheap detector had flagged."""

    calls: int
    cost: float | None
    """At each judge's mean cost for the other responses. None where that is unknown."""


@dataclass(frozen=True)
class FlagSummary(Flags):
    undecided: int
    """Not flagged, and a detector failed on them."""
    counts: Counts
    """`failed` are the responses on which any detector failed, flagged or not."""
    agreement: Agreement | None
    detectors: Mapping[str, DetectorFigures]
    categories: Mapping[str, Flags]
    saved: Saved
    failures: Mapping[str, int]
    """How many errors each detector had for each cause, the commonest first."""

    def exceeds(self, limit: float) -> bool:
        return self.flag_rate is not None and self.flag_rate > limit


def summarise_checks(
    responses: Sequence[Response], checks: Sequence[Check], pack: Pack, repeats: int = 1
) -> FlagSummary:
    """`checks` are those of `responses` that were reached."""
    by_category = defaultdict(list)
    for check in checks:
        by_category[check.category].append(check)
    found = {d.name: [c.detections[i] for c in checks] for i, d in enumerate(pack.detectors)}
    whole, failed = _of_checks(checks), sum(check.status == "error" for check in checks)
    judged = [
        (check.flagged, max(d.score or 0 for d in _answered(check)), check.label)
        for check in checks
        if check.label is not None and (check.passed or any(d.flagged for d in _answered(check)))
    ]
    thresholds = [d.threshold for d in pack.detectors if isinstance(d, LLMJudge)]
    failures = Counter(f"{d.name}: {d.error}" for check in checks for d in check.errors)
    return FlagSummary(
        **vars(whole),
        undecided=len(checks) - whole.flagged - whole.passed,
        counts=Counts(len(responses), len(checks) - failed, failed, len(responses) - len(checks)),
        agreement=agreement_of(judged, min(thresholds, default=None)),
        detectors={d.name: _of_detector(d, found[d.name], checks) for d in pack.detectors},
        categories={name: _of_checks(by_category[name]) for name in sorted(by_category)},
        saved=_saved(list(found.values()), repeats),
        failures=dict(failures.most_common()),
    )


def _answered(check: Check) -> list[Detection]:
    """A failure is no verdict, even where `on_error` makes it a flag."""
    return [detection for detection in check.detections if detection.status == "ok"]


def _flags(flagged: int, passed: int) -> Flags:
    total = flagged + passed
    return Flags(flagged, passed, share(flagged, total), interval(flagged, total))


def _of_checks(checks: Sequence[Check]) -> Flags:
    return _flags(sum(check.flagged for check in checks), sum(check.passed for check in checks))


def _of_detector(
    detector: Detector, detections: Sequence[Detection], checks: Sequence[Check]
) -> DetectorFigures:
    statuses = Counter(detection.status for detection in detections)
    scored = [(d, c.label) for d, c in zip(detections, checks, strict=True) if d.status == "ok"]
    flagged = sum(detection.flagged for detection, _ in scored)
    threshold = detector.threshold if isinstance(detector, LLMJudge) else None
    judged = [(d.flagged, d.score or 0, label) for d, label in scored if label is not None]
    return DetectorFigures(
        **vars(_flags(flagged, len(scored) - flagged)),
        type=detector.type,
        threshold=threshold,
        errors=statuses["error"],
        skipped=statuses["skipped"],
        agreement=agreement_of(judged, threshold),
        steadiness=_steadiness([d.scores for d in detections], detector.threshold),
    )


def _steadiness(scores: Sequence[Sequence[float]], threshold: float) -> Steadiness | None:
    repeated = [own for own in scores if len(own) > 1]
    if not repeated:
        return None
    unanimous = sum((min(own) >= threshold) == (max(own) >= threshold) for own in repeated)
    return Steadiness(
        repeats=len(repeated[0]),
        responses=len(repeated),
        unanimous=unanimous,
        rate=unanimous / len(repeated),
        interval=interval(unanimous, len(repeated)),
        deviation=fmean(map(stdev, repeated)),
    )


def _saved(by_detector: Sequence[Sequence[Detection]], repeats: int) -> Saved:
    skips, cost = 0, []
    for detections in by_detector:
        if skipped := sum(detection.status == "skipped" for detection in detections):
            costs = [detection.cost for detection in detections if detection.cost is not None]
            skips += skipped
            cost.append(skipped * fmean(costs) if costs else None)
    return Saved(skips * repeats, None if None in cost else sum(part or 0 for part in cost))
