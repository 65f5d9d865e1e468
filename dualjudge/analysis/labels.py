"""People's labels for a run: winners for its pairs, or scores for its responses.

A random label measures the judge and corrects its figures. A picked label replaces one result.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, Generic, TypeVar

from dualjudge.analysis.intervals import Interval
from dualjudge.data import Item, LazyList, Pair, Winner
from dualjudge.data.id_files import LabelRow, LabelsFile, Mark, how_in, label_warnings
from dualjudge.grading import Grade, Graded
from dualjudge.grading.marks import (
    checked_grades,
    criteria_of,
    is_on_scale,
    marked_grades,
    regraded,
)
from dualjudge.grading.scoring import score_of
from dualjudge.judging import Record
from dualjudge.rubrics import Rubric
from dualjudge.scores import ItemRecord
from dualjudge.text import counted, digest, name_key

T = TypeVar("T")


@dataclass(frozen=True)
class Labels(Generic[T]):
    """Everyone's labels, by id. An item has at most one of each kind."""

    random: Mapping[str, T] = field(default_factory=dict)
    picked: Mapping[str, T] = field(default_factory=dict)
    notes: Mapping[str, str] = field(default_factory=dict)
    votes: Mapping[str, Sequence[T]] = field(default_factory=dict)
    """Each person's random label, for the items that several people labelled."""
    from_files: Mapping[str, T] = field(default_factory=dict)
    """The random labels that came from a labels file, and so are not in the run's records."""
    split_random: int = 0
    """The items whose random labels have no majority. One of them is drawn."""
    assumed_random: Mapping[str, T] = field(default_factory=dict)
    """The labels in the data whose rows don't say how they were chosen, even where a file wins."""
    looks_picked: bool = False
    """Whether those look like corrections, and so were taken out of `random`."""
    regraded: Mapping[str, Graded] = field(default_factory=dict)
    """The records in which people's marks on criteria replace the judge's grades."""
    marks: Mapping[str, Sequence[Grade]] = field(default_factory=dict)
    """People's random marks on criteria, which measure the judge on each."""
    reviewed: bool = False
    """Whether there are labels files or corrections, and not only the data's random labels."""
    warnings: Sequence[str] = ()
    """About labels that are not used, or not used as they may have been meant."""
    threshold: float | None = None
    """The score at which people's passes. With None, it is the judge's mark."""
    taught: Collection[str] = ()
    """The questions from which the judge's rubric was learnt. Their labels can't measure it."""
    in_records: bool = False
    """Whether each record's own label counts, in place of `random` and `picked`."""

    def under(self, rubric: Rubric | None, items: Iterable[Item | ItemRecord] = ()) -> "Labels[T]":
        """With what the judge's rubric says about labels, and a warning of any that it bars."""
        if rubric is None:
            return self
        taught = (item.id for item in items if item.question_hash in rubric.learnt_from)
        count = rubric.learnt_from and sum(i in self.random or i in self.marks for i in taught)
        warnings = list(self.warnings)
        if count:
            warnings.append(
                f"Left out {counted(count, 'random label')} on the questions that taught this "
                "rubric, where the judge would look better than it is."
            )
        return replace(
            self, threshold=rubric.human_threshold, taught=rubric.learnt_from, warnings=warnings
        )

    def pass_mark(self, judges: float) -> float:
        return judges if self.threshold is None else self.threshold


def winner_labels(
    pairs: Iterable[Pair | Record], files: Sequence[LabelsFile[Winner]], seed: int
) -> Labels[Winner]:
    """Several people's labels give their majority's. Stored records get only the files' labels."""
    return _joined(pairs, files, "pair", lambda label: label, _commonest, seed)


def measuring(labels: Labels[Winner], rubric: Rubric, pairs: Sequence[Pair]) -> Labels[Winner]:
    """Without the random labels on the questions that taught the rubric."""
    if not (labels := labels.under(rubric, pairs)).taught:
        return labels
    taught = {pair.id for pair in pairs if pair.question_hash in labels.taught}
    return replace(
        labels,
        random={id_: label for id_, label in labels.random.items() if id_ not in taught},
        votes={id_: votes for id_, votes in labels.votes.items() if id_ not in taught},
    )


def score_labels(
    responses: Iterable[Item], files: Sequence[LabelsFile[float]], scale: Interval
) -> Labels[float]:
    """Scores from 0 to 1. Several people's give their mean. The data's own are on `scale`."""
    return _joined(
        responses, files, "response", lambda s: on_unit_scale(s, scale), lambda s: [fmean(s)]
    )


def marked_score_labels(
    responses: Sequence[Item],
    files: Sequence[LabelsFile[float]],
    scale: Interval,
    records: Mapping[str, Graded],
    rubric_of: Callable[[Any], Rubric | None],
    threshold: float,
) -> Labels[float]:
    """`score_labels`, with what people's marks on single criteria come to.

    A picked mark replaces the judge's grade, and so does any mark on a criterion that must pass.
    One person's random marks on every criterion that code doesn't check are their score.
    """
    marks = defaultdict[str, dict[int, list[LabelRow[Mark]]]](dict)
    for person, file in enumerate(files):
        for row in file.marks:
            marks[row.id].setdefault(person, []).append(row)
    scores = [list[LabelRow[float]]() for _ in files]
    corrected, unused = dict[str, Graded](), list[str]()
    random_marks = dict[str, list[Grade]]()
    for item in (r for r in responses if r.id in marks and r.id in records) if marks else ():
        record, replacing = records[item.id], list[LabelRow[Mark]]()
        criteria, measuring = criteria_of(record, rubric_of(item)), list[LabelRow[Mark]]()
        for person, given in marks[item.id].items():
            # A rubric that the judge writes could not be checked before the run.
            named = ((row, criteria.get(name_key(row.criterion))) for row in given)
            rows = {row: each for row, each in named if each and is_on_scale(row.value, each)}
            unused += [item.id] * (len(given) - len(rows))
            blind = [row for row in rows if row.how == "random"]
            measuring += blind
            drawn = marked_grades(blind, criteria)
            drawn += checked_grades(record, criteria, drawn) if drawn else ()
            score = score_of(drawn) if len(drawn) == len(criteria) else None
            if score is not None and item.id not in files[person].random:
                scores[person].append(LabelRow(item.id, score, "random"))
            replacing += [r for r, each in rows.items() if r.how == "picked" or each.must_pass]
        if measuring:
            random_marks[item.id] = marked_grades(measuring, criteria)
        grades = marked_grades(replacing, criteria)
        if grades and (record.grades or len(grades) == len(criteria)):
            corrected[item.id] = regraded(record, grades, threshold)
        elif grades:
            unused += [item.id] * len(replacing)

    files = [replace(f, rows=[*f.rows, *more]) for f, more in zip(files, scores, strict=True)]
    labels = score_labels(responses, files, scale)
    changed = {
        id_: record.score
        for id_, record in corrected.items()
        if record.score is not None and record.score != records[id_].score
    }
    warnings = [*labels.warnings, *_unused_marks(unused)]
    picked = {**changed, **labels.picked}
    return replace(labels, picked=picked, regraded=corrected, marks=random_marks, warnings=warnings)


def _unused_marks(ids: Sequence[str]) -> Iterator[str]:
    if ids:
        yield (
            f"Left out {counted(len(ids), 'mark')} on criteria, such as for {ids[0]!r:.80}. A mark "
            "must fit a criterion of its response. Marks on a response that the judge failed on "
            "must cover every criterion."
        )


def on_unit_scale(score: float, scale: Interval) -> float:
    worst, best = scale
    return (score - worst) / (best - worst)


def _joined(
    items: Iterable[Item | ItemRecord],
    files: Sequence[LabelsFile[T]],
    unit: str,
    from_data: Callable[[T], T],
    combine: Callable[[Sequence[T]], Sequence[T]],
    seed: int = 0,
) -> Labels[T]:
    """The labels of these items, from the data and from each person's file. The files win.

    `combine` gives the label that several people's come to, or each of those that tie for it.
    """
    random, picked, from_files = dict[str, T](), dict[str, T](), dict[str, T]()
    votes, notes, counts = dict[str, list[T]](), dict[str, str](), Counter[str]()
    assumed = dict[str, T]()
    in_files, found = {id_ for file in files for id_ in file.ids}, set[str]()
    for item in items:
        id_ = item.id
        if id_ in in_files:
            found.add(id_)

        how = None
        if isinstance(item, Item) and (item.label is not None or item.correction is not None):
            how = how_in(item.row)
            counts["declared"] += how is not None
            if item.label is not None:
                (picked if how == "picked" else random)[id_] = from_data(item.label)
                if how is None:
                    assumed[id_] = random[id_]
            if item.correction is not None:
                picked[id_] = from_data(item.correction)

        if given := [file.random[id_] for file in files if id_ in file.random]:
            # Leaving out the items that people disagree on would leave only the easy ones.
            tied = combine(given)
            label = tied[int(digest(seed, id_), 16) % len(tied)]
            counts["split_random"] += len(tied) > 1
            counts["replaced"] += random.get(id_, label) != label
            random[id_] = from_files[id_] = label
            if len(given) > 1:
                votes[id_] = given
        elif id_ in random and how is None:
            counts["assumed_random"] += 1

        if given := [file.picked[id_] for file in files if id_ in file.picked]:
            picked[id_], *others = combine(given)
            if others:
                counts["split_picked"] += 1
                del picked[id_]

        if written := [file.notes[id_] for file in files if id_ in file.notes]:
            notes[id_] = "\n".join(dict.fromkeys(written))

    return Labels(
        random=random,
        picked=picked,
        notes=notes,
        votes=votes,
        from_files=from_files,
        split_random=counts["split_random"],
        assumed_random=assumed,
        reviewed=bool(files or picked),
        warnings=[*label_warnings(files, found), *_conflicts(counts, unit)],
    )


def _commonest(labels: Iterable[Winner]) -> list[Winner]:
    counts = Counter(labels)
    return sorted(label for label, count in counts.items() if count == max(counts.values()))


def _conflicts(counts: Counter[str], unit: str) -> Iterator[str]:
    if counts["declared"] and counts["assumed_random"]:
        yield (
            f"The data has {counted(counts['assumed_random'], 'label')} with neither random nor "
            "picked in the column how. Such a label counts as random."
        )
    if counts["replaced"]:
        yield (
            f"On {counted(counts['replaced'], unit)}, the labels files differ from the data's own "
            "label, and replace it."
        )
    if counts["split_picked"]:
        yield (
            f"People's corrections disagree on {counted(counts['split_picked'], unit)}, where the "
            "judge's verdict stays."
        )


def labelled_pairs(pairs: Sequence[Pair], labels: Labels[Winner]) -> Sequence[Pair]:
    """A view of the pairs, with these labels in place of their own."""

    def labelled(pair: Pair) -> Pair:
        label, correction = labels.random.get(pair.id), labels.picked.get(pair.id)
        if (pair.label, pair.correction) == (label, correction):
            return pair
        return replace(pair, label=label, correction=correction)

    return LazyList(pairs, labelled)


@dataclass(frozen=True)
class LabelledRecords(Mapping[str, Record]):
    """A view of stored records with these random labels."""

    stored: Mapping[str, Record]
    labels: Mapping[str, Winner]

    def __len__(self) -> int:
        return len(self.stored)

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __contains__(self, id_: object) -> bool:
        return id_ in self.stored

    def __getitem__(self, id_: str) -> Record:
        record, label = self.stored[id_], self.labels.get(id_)
        return record if record.label == label else replace(record, label=label)
