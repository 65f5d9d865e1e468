"""`certify` in a run, and the certificate's file, which only the judge that earned it can use."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from dualjudge.analysis.agreement import ItemVerdict
from dualjudge.analysis.certificate import Coverage, Cut, coverage_of
from dualjudge.errors import InputError
from dualjudge.files import read_text, replace_file
from dualjudge.llm.provider import NoProvider
from dualjudge.report import Notice, Report
from dualjudge.report.certificate import with_coverage
from dualjudge.report.wording import listed
from dualjudge.runs import RunFolder
from dualjudge.spec import NO_JUDGE, JudgeSpec
from dualjudge.text import digest
from dualjudge.user_code import code_hash

CERTIFICATE = "certificate.json"

_OWN_RUBRICS = (
    "In mode=category the judge writes other criteria for other data, so a certificate holds for "
    "one run alone. To keep one, give the criteria in a file."
)
_MERGED = "A merge saves no certificate. To get the file, run the command with no data.shard."


@dataclass(frozen=True)
class Certificate:
    """This judge's verdicts within `cut` agree with people at least as often as `target`."""

    target: Annotated[float, Field(gt=0, lt=1)]
    cut: Cut
    judge: Mapping[str, str]
    """A hash of each setting that can change a verdict."""

    def save(self, path: Path | str) -> None:
        replace_file(Path(path).expanduser(), [to_json(self, indent=2), b"\n"])

    @classmethod
    def read(cls, path: Path) -> "Certificate":
        try:
            found = TypeAdapter(cls).validate_json(read_text(path))
        except ValidationError:
            raise InputError(f"certify: {path} is not the {CERTIFICATE} of a run.") from None
        cut = found.cut
        if not (cut.min_sureness > 0 and cut.shows(found.target)):
            raise InputError(f"certify: the labels in {path} don't support it. Earn it again.")
        return found


@dataclass(frozen=True)
class Certified(Coverage):
    certificate: Certificate | None
    """For later runs of the same judge. None where it does not hold, or can't be kept."""


@dataclass(frozen=True)
class Certifier:
    """What `certify` asks of a run: to earn a certificate, or to apply an `earlier` one."""

    target: float
    judge: Mapping[str, str]
    earlier: Certificate | None = None
    why_not_kept: str = ""

    @classmethod
    def for_pairs(cls, certify: object, spec: JudgeSpec) -> "Certifier":
        return cls._of(certify, spec, spec.evaluator().identity(), spec.aggregator.uses_rubric)

    @classmethod
    def for_grades(cls, certify: object, spec: JudgeSpec, threshold: float) -> "Certifier":
        identity = {**spec.grader().identity(), "threshold": float(threshold)}
        if (rubric := spec.mode.shown_rubric) and rubric.human_threshold not in (None, threshold):
            identity["human_threshold"] = rubric.human_threshold
        return cls._of(certify, spec, identity, uses_rubric=True)

    @classmethod
    def _of(
        cls, certify: object, spec: JudgeSpec, identity: Mapping[str, object], uses_rubric: bool
    ) -> "Certifier":
        """Raises InputError for a wrong target, or for another judge's certificate."""
        judge = {name: digest(value)[:16] for name, value in identity.items() if name != "seed"}
        if code := code_hash(map(type, (spec.mode, spec.method, spec.aggregator))):
            judge["code"] = code
        mode, why_not_kept = spec.mode, ""
        is_shared = uses_rubric and mode.category_rubrics() is not None and not mode.given_rubric
        if is_shared and mode.uses_judge():
            why_not_kept = _OWN_RUBRICS
        if is_merge := isinstance(spec.provider, NoProvider) and spec.provider is not NO_JUDGE:
            why_not_kept = _MERGED
        if isinstance(certify, float) and 0 < certify < 1:
            return cls(certify, judge, None, why_not_kept)
        if isinstance(certify, str | Path):
            certify = Certificate.read(Path(certify).expanduser())
        if not isinstance(certify, Certificate):
            raise InputError(
                "certify must be an agreement over 0 and under 1, such as 0.85, or a certificate, "
                f"not {certify!r:.60}."
            )
        if not is_merge:  # Each shard has checked it.
            _check_same_judge(certify.judge, judge, why_not_kept)
        return cls(certify.target, judge, certify)

    def applied_to(self, verdicts: Sequence[ItemVerdict]) -> Certified:
        found = coverage_of(verdicts, self.target, self.earlier.cut if self.earlier else None)
        certificate = None
        if found.holds and found.cut and not self.why_not_kept:
            certificate = self.earlier or Certificate(self.target, found.cut, self.judge)
        return Certified(**vars(found), certificate=certificate)


def _check_same_judge(earned: Mapping[str, str], now: Mapping[str, str], obstacle: str) -> None:
    if obstacle:
        raise InputError(f"certify: {obstacle}")
    if changed := [name for name in {**earned, **now} if earned.get(name) != now.get(name)]:
        raise InputError(
            f"certify: another judge earned this certificate. It differs in its {listed(changed)}. "
            "Use that judge's settings, or certify this one on random labels."
        )


def with_certificate(
    report: Report,
    certifier: Certifier | None,
    verdicts: Iterable[ItemVerdict],
    labelled: Collection[str],
    folder: RunFolder | None,
) -> Report:
    """`labelled` have a random label. With no `certifier`, the verdicts are not read."""
    if certifier is None:
        return report
    found = certifier.applied_to(list(verdicts))
    report = with_coverage(report, found, labelled, is_earlier=bool(certifier.earlier))
    if certifier.earlier or not folder:
        return report
    path, advice = folder.path / CERTIFICATE, certifier.why_not_kept
    if found.certificate:
        found.certificate.save(path)
        setting = shlex.quote(f'certify="{path}"')
        advice = f"On later runs of this judge, the certificate needs no labels:\n{setting}"
    elif not found.holds:
        path.unlink(missing_ok=True)  # Fewer labels may have earned one that these don't support.
        return report
    return replace(report, notices=[*report.notices, Notice(advice, "advice")])
