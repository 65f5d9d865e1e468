"""Pairs as the page's script reads them, with all that it needs to weigh them again."""

import json
from collections.abc import Mapping, Sequence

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
)
from dualjudge.report.html.listing import Entry, listing_of, remark, text
from dualjudge.runs import RecordLog

_MAX_RUBRICS_TO_DOWNLOAD = 1000


def pair_listing(pairs: Sequence[Pair], records: RecordLog[Record], arms: Sequence[str]) -> Entry:
    """With verdicts alone."""
    listing = listing_of(pairs, records, lambda pair, record: _entry(pair, record, arms), "pair")
    return {**listing, "arms": arms}


def judged_listing(
    pairs: Sequence[Pair],
    records: RecordLog[Record],
    aggregator: Aggregator,
    scales: Scales,
    shared: Mapping[str, Rubric],
) -> Entry:
    """With the judge's reasons too. `shared` are the rubrics of category mode."""

    def entry(pair: Pair, record: Record) -> Entry:
        rubric = record.rubric and _rubric(record, record.rubric, scales)
        if rubric and record.rubric and type(aggregator) is Dual:
            rubric["alpha"] = aggregator.fuzzy_share(record.rubric.cr)
        return {**_entry(pair, record, aggregator.arms), "rubric": rubric}

    downloadable = 0 < len(shared) <= _MAX_RUBRICS_TO_DOWNLOAD
    return {
        **listing_of(pairs, records, entry, "pair"),
        "arms": aggregator.arms,
        "scales": {"comparison": str(scales.comparison), "scoring": str(scales.scoring)},
        # The script knows these aggregators' arithmetic, and no subclass's.
        "reweighable": type(aggregator) in (Crisp, Fuzzy, Dual),
        "criteriaFile": json.loads(format_criteria(shared)) if downloadable else None,
    }


def _entry(pair: Pair, record: Record, arms: Sequence[str]) -> Entry:
    """Margins are lists in the order of `arms`."""
    verdicts, reference = record.verdicts, record.reference
    return {
        "id": remark(record.id),
        "category": remark(record.category),
        "label": record.label,
        "error": remark(record.error),
        "question": text(pair.question),
        "responses": [text(pair.response_a), text(pair.response_b)],
        "lengths": pair.lengths,
        "reference": reference and {"text": text(reference.text), "solved": reference.solved},
        "margins": [verdicts[arm].margin if arm in verdicts else None for arm in arms],
        "probability": record.verdict.probability if verdicts else None,
        "orders": [_order(order, arms) for order in record.orders],
    }


def _order(order: Order, arms: Sequence[str]) -> Entry:
    direct = order.direct
    return {
        "first": order.first,
        "margins": [order.margins.get(arm) for arm in arms],
        "said": [[c.score, c.confidence, remark(c.reason)] for c in order.comparisons],
        "direct": direct and [direct.first, direct.second, remark(direct.reason)],
    }


def _rubric(record: Record, rubric: Rubric, scales: Scales) -> Entry:
    """A criterion's `leads` are A's margins on it alone: crisp and fuzzy, in each order."""

    def leads(place: int) -> list[list[float]]:
        alone = Rubric(rubric.criteria[place : place + 1], (1,), (1,))
        found = []
        for order in record.orders if record.verdicts else ():
            evidence = Evidence(scales, alone, order.comparisons[place : place + 1], None)
            sign = 1 if order.first == "A" else -1
            found.append([sign * evidence.crisp, sign * evidence.fuzzy])
        return found

    return {
        "category": rubric.category,
        "cr": None if rubric.by_hand else rubric.cr,
        "edits": len(rubric.edits),
        "consistent": rubric.consistent,
        "criteria": [
            {
                "name": remark(criterion.name),
                "description": remark(criterion.description),
                "weight": rubric.weights[place],
                "fuzzyWeight": rubric.fuzzy_weights[place],
                "leads": leads(place),
            }
            for place, criterion in enumerate(rubric.criteria)
        ],
    }
