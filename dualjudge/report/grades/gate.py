"""A grading run's gate, added to its report."""

from dataclasses import replace

from dualjudge.analysis import Counts
from dualjudge.analysis.grades.gate import GateCheck
from dualjudge.report.blocks import Notice, Report


def with_gate(report: Report, gate: GateCheck, counts: Counts) -> Report:
    outcome = "passed" if gate.passed else "failed" if gate.decided else "is undecided"
    answer, *rest = report.summary
    notices = list(report.notices)
    if counts.failed and gate.decided:  # The runner gives this advice only to an incomplete run.
        notices.append(Notice("The same command tries again what failed, and only that.", "advice"))
    return replace(
        report,
        summary=[answer, f"The gate {outcome}. {gate.reason}", *rest],
        notices=notices,
        results={**report.results, "gate": gate},
        metrics={**report.metrics, "gate_passed": int(gate.passed)},
        gate_failed=gate.failed,
    )
