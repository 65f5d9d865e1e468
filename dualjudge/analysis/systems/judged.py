"""From judged pairs to votes: one for each pair, and one for each of its criteria."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from dualjudge.ahp import Scale
from dualjudge.data import Pair
from dualjudge.data.votes import SCORES, Gap, VoteList, Votes
from dualjudge.judging import Record, Verdict, main_arm
from dualjudge.judging.records import SIGNS
from dualjudge.text import name_key

_WINS_KEPT = 10


@dataclass(frozen=True)
class Unanswered:
    """A comparison that could not be made, because one system or both gave no answer."""

    question_hash: str
    category: str
    system_a: str
    system_b: str
    missing: tuple[str, ...]
    """The names of the systems that gave no answer."""
    position: int = 0
    """How many of the pairs come before it. Only a run that may stop early needs this."""


@dataclass(frozen=True)
class JudgedPairs:
    votes: Votes
    criteria: Votes
    """A vote for each criterion of each pair. Its category is the criterion's name."""
    clearest_wins: Mapping[tuple[str, str], Sequence[tuple[float, int]]]
    """By winner and loser: the widest margins, each with the index of its pair."""
    with_rubric: Counter[tuple[str, str]]
    """For two systems, in either order: how many of their pairs were compared by criteria."""
    cascaded: bool
    """Whether a cascade judged them, which compares few pairs by criteria but the close ones."""


def judged_pairs(
    pairs: Sequence[Pair],
    records: Mapping[str, Record],
    scale: Scale,
    systems: Sequence[str] = (),
    unanswered: Sequence[Unanswered] = (),
) -> JudgedPairs:
    """Reads each pair and record once. `scale` is the one on which criteria were compared."""
    votes, on_criteria = VoteList(systems), VoteList(systems)
    spellings: dict[str, str] = {}
    wins = defaultdict[tuple[str, str], list[tuple[float, int]]](list)
    waiting = sorted(unanswered, key=lambda gap: gap.position)[::-1]
    with_rubric, cascaded = Counter[tuple[str, str]](), False
    for index, pair in enumerate(pairs):
        while waiting and waiting[-1].position <= index:
            _add_unanswered(votes, waiting.pop())
        record, a, b = records.get(pair.id), pair.system_a, pair.system_b
        question, category = pair.question_hash, pair.category
        if record is None or record.status != "ok":
            gap = Gap.FAILED if record else Gap.NOT_REACHED
            votes.add(a, b, question=question, category=category, gap=gap)
            continue
        verdict, label = record.verdicts[main_arm(record.verdicts)], SCORES[record.label]
        votes.add(a, b, SCORES[verdict.winner], question, category, pair.lengths, label)
        if not a or not b or a == b:
            continue
        cascaded |= record.stage is not None
        scores = list(_criterion_scores(record, scale))
        with_rubric.update([(a, b), (b, a)] if scores else [])
        for name, score in scores:
            on_criteria.add(a, b, score, question, spellings.setdefault(name_key(name), name))
        if verdict.winner != "tie":
            heap = wins[(a, b) if verdict.winner == "A" else (b, a)]
            push = heapq.heappush if len(heap) < _WINS_KEPT else heapq.heappushpop
            push(heap, (abs(verdict.margin), -index))
    while waiting:
        _add_unanswered(votes, waiting.pop())
    clearest = {names: [(margin, -i) for margin, i in heap] for names, heap in wins.items()}
    return JudgedPairs(votes.votes(), on_criteria.votes(), clearest, with_rubric, cascaded)


def _add_unanswered(votes: VoteList, comparison: Unanswered) -> None:
    a, b = comparison.system_a, comparison.system_b
    gap = Gap.NO_ANSWER_A if a in comparison.missing else Gap.NONE
    gap |= Gap.NO_ANSWER_B if b in comparison.missing else Gap.NONE
    votes.add(a, b, question=comparison.question_hash, category=comparison.category, gap=gap)


def _criterion_scores(record: Record, scale: Scale) -> Iterator[tuple[str, float]]:
    """A's score on each criterion, from the judge's answers in all the orders together."""
    leads = defaultdict[str, float](float)
    for order in record.orders:
        for comparison in order.comparisons:
            leads[comparison.criterion] += SIGNS[order.first] * (comparison.score - scale.middle)
    return ((name, SCORES[Verdict.of(lead).winner]) for name, lead in leads.items())
