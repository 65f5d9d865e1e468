"""Judged pairs one by one: their rows in a spreadsheet and in MLflow, and on a page."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from dualjudge.data import Pair
from dualjudge.judging import (
    Aggregator,
    Crisp,
    Dual,
    Evidence,
    Fuzzy,
    Order,
    Record,
    Rubric,
    Scales,
    format_criteria,
    main_arm,
)
from dualjudge.judging.records import SIGNS
from dualjudge.report.listing import NOT_REACHED, Listing, Row, long_text, remark

_MAX_RUBRICS_TO_DOWNLOAD = 1000
_SWAPPED = "(Shown swapped: the judge's A is B, and its B is A.) "


@dataclass(frozen=True)
class PairListing(Listing[Pair, Record]):
    """Pairs with each arm's verdict."""

    view = "pair"

    unit: str = "pair"
    arms: Sequence[str] = ()
    arm_labels: Sequence[str] = ()
    """Shorter names for the arms on the page, if they need any."""

    def result_columns(self) -> list[str]:
        sides = ["side_a"] if any(pair.side_a for pair in self.items) else []
        return ["winner", "margin", "reason", "status", "error", *sides]

    def result_cells(self, item: Pair, record: Record | None) -> Row:
        cells: Row = {"status": NOT_REACHED, "side_a": item.side_a}
        if record:
            cells |= {"status": record.status, "error": record.error}
        if record and record.status == "ok":
            verdict = record.verdict
            margin = "0" if verdict.winner == "tie" else f"{verdict.margin:.4g}"
            cells |= {"winner": verdict.winner, "margin": margin, "reason": _main_reason(record)}
        return cells

    def tracked_row(self, record: Record) -> Row:
        row: Row = {"id": record.id, "category": record.category, "label": record.label}
        for arm in reversed(self.arms):
            verdict = record.verdicts.get(arm)
            row[arm] = verdict and verdict.winner
            row[f"{arm}_margin"] = verdict and round(verdict.margin, 4)
        row["cr"] = record.rubric and round(record.rubric.cr, 4)
        row["criteria"] = record.rubric and ", ".join(c.name for c in record.rubric.criteria)
        return {**row, "status": record.status, "error": record.error}

    def page_entry(self, item: Pair, record: Record) -> Row:
        """Margins are lists in the order of `arms`."""
        verdicts, reference = record.verdicts, record.reference
        return {
            "id": remark(record.id),
            "category": remark(record.category),
            "label": record.label,
            "error": remark(record.error),
            "rawReply": long_text(record.raw_reply or ""),
            "identical": record.identical,
            "question": long_text(item.question),
            "responses": [long_text(item.response_a), long_text(item.response_b)],
            "lengths": item.lengths,
            "reference": reference
            and {"text": long_text(reference.text), "solved": reference.solved},
            "margins": [verdicts[arm].margin if arm in verdicts else None for arm in self.arms],
            "probability": record.verdict.probability if verdicts else None,
            "orders": [self._order_entry(order) for order in record.orders],
        }

    def page_context(self) -> Row:
        arms = self.arm_labels or self.arms
        return {"arms": arms, "main": arms.index(main_arm(arms))}

    def _order_entry(self, order: Order) -> Row:
        direct = order.direct
        return {
            "first": order.first,
            "margins": [order.margins.get(arm) for arm in self.arms],
            "said": [[c.score, c.confidence, remark(c.reason)] for c in order.comparisons],
            "direct": direct and [direct.first, direct.second, remark(direct.reason)],
        }


@dataclass(frozen=True, kw_only=True)
class JudgedPairListing(PairListing):
    """Pairs with their rubrics too, which lets the page try other weights."""

    aggregator: Aggregator
    scales: Scales
    shared_rubrics: Mapping[str, Rubric] = field(default_factory=dict)
    """By category, in `mode=category`."""

    def page_entry(self, item: Pair, record: Record) -> Row:
        rubric = record.rubric and self._rubric_entry(record, record.rubric)
        return {**super().page_entry(item, record), "rubric": rubric}

    def page_context(self) -> Row:
        shared = self.shared_rubrics
        downloadable = 0 < len(shared) <= _MAX_RUBRICS_TO_DOWNLOAD
        return {
            **super().page_context(),
            "scales": {k: str(getattr(self.scales, k)) for k in ("comparison", "scoring")},
            # The page's script knows the arithmetic of these aggregators, but not of a subclass.
            "reweighable": type(self.aggregator) in (Crisp, Fuzzy, Dual),
            "criteriaFile": json.loads(format_criteria(shared)) if downloadable else None,
        }

    def _rubric_entry(self, record: Record, rubric: Rubric) -> Row:
        criteria = [
            {
                "name": remark(criterion.name),
                "description": remark(criterion.description),
                "weight": rubric.weights[index],
                "fuzzyWeight": rubric.fuzzy_weights[index],
                "leads": self._leads(record, rubric, index),
            }
            for index, criterion in enumerate(rubric.criteria)
        ]
        entry: Row = {
            "category": rubric.category,
            "cr": None if rubric.by_hand else rubric.cr,
            "edits": len(rubric.edits),
            "consistent": rubric.consistent,
            "criteria": criteria,
        }
        if type(self.aggregator) is Dual:
            entry["alpha"] = self.aggregator.fuzzy_share(rubric.cr)
        return entry

    def _leads(self, record: Record, rubric: Rubric, index: int) -> list[list[float]]:
        """A's crisp and fuzzy margins on one criterion alone, in each order."""
        alone = Rubric(rubric.criteria[index : index + 1], (1,), (1,))
        leads = []
        for order in record.orders if record.verdicts else ():
            evidence = Evidence(self.scales, alone, order.comparisons[index : index + 1], None)
            leads.append([SIGNS[order.first] * evidence.crisp, SIGNS[order.first] * evidence.fuzzy])
        return leads


@dataclass(frozen=True)
class PairsToLabel(Listing[Pair, Record]):
    """Pairs for a person to label, so with no verdict."""

    def input_cells(self, item: Pair) -> Mapping[str, object]:
        return {"category": item.category, **item.texts, "label": item.label}

    def result_columns(self) -> list[str]:
        return []


def _main_reason(record: Record) -> str:
    """The judge's own words, from an answer that agrees with the verdict if there is one."""
    if record.identical:
        return "The responses are identical."
    toward, main = SIGNS[record.verdict.winner], main_arm(record.verdicts)
    reasons = []
    for order in record.orders:
        prefix = _SWAPPED if order.first == "B" else ""
        for arm, reason in (
            ("fuzzy", _criterion_reason(record, order, toward)),
            ("direct", order.direct.reason.strip() if order.direct else ""),
        ):
            if reason:
                agrees = toward * order.margins.get(arm, order.margins.get(main, 0)) > 0
                reasons.append(((agrees, order.first == "A"), prefix + reason))
    return max(reasons, key=lambda ranked: ranked[0])[1] if reasons else ""


def _criterion_reason(record: Record, order: Order, toward: int) -> str:
    """The reason on the heaviest criterion where the winner did at least as well as on average."""
    if record.rubric is None or not order.comparisons:
        return ""
    sign = toward * SIGNS[order.first]
    average = fmean(sign * comparison.score for comparison in order.comparisons)
    strong = [
        (weight, f"{comparison.criterion}: {comparison.reason.strip()}")
        for weight, comparison in zip(record.rubric.weights, order.comparisons, strict=True)
        if comparison.reason.strip() and sign * comparison.score >= average - 1e-9
    ]
    return max(strong, key=lambda weighed: weighed[0])[1] if strong else ""
