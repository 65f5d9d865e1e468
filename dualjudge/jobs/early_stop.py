"""`compare.stop=decided`: the questions in stages, until each system's standing is settled."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice

from dualjudge.analysis.systems import Stopping
from dualjudge.data import select
from dualjudge.data.votes import SCORES
from dualjudge.judging import Record
from dualjudge.systems import Question
from dualjudge.systems.matchups import Matchup
from dualjudge.text import digest

# The stages don't depend on concurrency, so a command stops at the same question on any machine.
_SMALLEST_STAGE = 8  # Questions.
_GROWTH = 0.1  # A later stage adds this share of the questions so far.


def in_random_order(questions: Sequence[Question], seed: int) -> Sequence[Question]:
    """Rows that ask the same question stay together, since they are one observation."""
    keys = [digest("stop", seed, question.question_hash) for question in questions]
    return select(questions, sorted(range(len(keys)), key=keys.__getitem__))


def needed_stages(
    matchups: Sequence[Matchup], baseline: str, stored: Mapping[str, Record]
) -> Iterator[list[int]]:
    """The indexes of each stage's matchups. Their records are read before the next is planned."""
    stopping, asked, interrupted = Stopping(), 0, False
    unsettled = {name for matchup in matchups for name in matchup.systems} - {baseline}
    by_question = groupby(range(len(matchups)), lambda index: matchups[index].question_hash)
    questions = (list(indexes) for _, indexes in by_question)
    while unsettled:
        size = max(_SMALLEST_STAGE, int(_GROWTH * asked))
        stage = [
            [index for index in indexes if unsettled.intersection(matchups[index].systems)]
            for indexes in islice(questions, size)
        ]
        if not stage:
            return
        yield [index for indexes in stage for index in indexes]
        asked += size
        for of_question in (select(matchups, indexes) for indexes in stage):
            interrupted |= any(not m.unanswered and m.id not in stored for m in of_question)
            if interrupted:  # All that follows is still to be judged.
                break
            for system, scores in _scores(of_question, baseline, stored).items():
                stopping.add(system, *scores)
        unsettled = {name for name in unsettled if not stopping.settled(name)}


def _scores(
    matchups: Sequence[Matchup], baseline: str, stored: Mapping[str, Record]
) -> dict[str, list[float | None]]:
    """Each system's scores against the baseline. None is a pair with no verdict."""
    scores = defaultdict[str, list[float | None]](list)
    for matchup in matchups:
        (a, b), record = matchup.systems, stored.get(matchup.id)
        score = SCORES[record.verdict.winner] if record and record.verdicts else None
        if b == baseline:
            scores[a].append(score)
        elif a == baseline:
            scores[b].append(None if score is None else 1 - score)
    return scores
