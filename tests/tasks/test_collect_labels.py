"""People's labels in the table of `task=collect`, and of a sweep."""

from pathlib import Path

import pytest

from dualjudge.data import Pair
from tests.support.runs import data_file, rows
from tests.tasks.test_collect import table
from tests.tasks.test_review import QUICK, UNLABELLED, labels_file

COLLECT = ("task=collect", "tracking=none")


def figures(result, column):
    return sorted(float(row[column]) for row in table(result) if row[column])


def test_one_review_ranks_every_judge(run, command, server):
    data = data_file(UNLABELLED[:10])
    run(*data, *QUICK)
    server.script = lambda call: '{"score_a": 9, "score_b": 2}'
    run(*data, *QUICK, "provider.model=biased")
    assert "add labels=labels.csv to this command" in " ".join(command(*COLLECT).out.split())

    labels = labels_file({index: "AB"[index % 2] for index in range(8)})
    result = command(*COLLECT, labels)
    assert (figures(result, "accuracy"), result.err) == ([0.5, 1], "")
    swept = run("-m", *data, *QUICK, "provider.model=fake,biased", labels)
    assert "Run 1 is the most accurate of 2 runs" in swept.out
    assert figures(command(*COLLECT), "accuracy") == [0.5, 1]

    result = command(*COLLECT, labels_file({1: "A"}, "picked"))
    assert (figures(result, "accuracy"), figures(result, "a_wins")) == ([0.5, 1], [0.6, 1])
    assert "no run of task=judge" in command(*COLLECT, labels_file({99: "A"})).err


@pytest.mark.parametrize(("how", "a_wins"), [("picked", 0.9), (None, 0.5)])
def test_corrections_in_the_data_measure_no_accuracy(run, command, how, a_wins):
    corrections = {index: {"label": "A", "how": how} for index in (1, 3, 5, 7)}
    run(*data_file([row | corrections.get(i, {}) for i, row in enumerate(UNLABELLED[:10])]), *QUICK)
    result = command(*COLLECT)
    assert (figures(result, "accuracy"), figures(result, "a_wins")) == ([], [a_wins])


def test_a_label_reaches_only_the_runs_that_judged_its_texts(run, command):
    first = run(*data_file(UNLABELLED[:2]), *QUICK)
    other = [row | {"question": "Another?"} for row in UNLABELLED[:2]]
    run(*data_file(other, "other.jsonl"), *QUICK)
    result = command(*COLLECT, labels_file({0: "A"}))
    assert (figures(result, "accuracy"), "differ between runs" in result.out) == ([], True)
    text_hash = first.records["p0"]["text_hash"]
    Path("labels.csv").write_text(f"id,label,how,text_hash\np0,A,random,{text_hash}")
    assert figures(command(*COLLECT, "labels=labels.csv"), "accuracy") == [1]


def test_a_cheaper_run_that_may_be_much_worse_comes_with_a_caution(run, server):
    server.script = lambda call: '{"score_a": 9, "score_b": 2}'
    result = run("-m", *data_file(rows(4)), "aggregator=direct", "orders=one,both")
    assert "Run 1 takes the fewest tokens" in result.out
    assert "before you switch" not in result.out
    server.script = lambda call: None
    assert "before you switch" in run("task=collect", labels_file({0: "tie", 1: "tie"})).out


def test_collect_is_never_replayed_as_the_run_that_it_merged(run, command):
    run("-m", *data_file(rows(4)), *QUICK, "data.shard=1/2,2/2")
    command(*COLLECT)
    assert "default · collect" in command(*COLLECT).out


def test_a_sweep_says_which_jobs_share_a_row(run):
    result = run("-m", *data_file(rows(4)), *QUICK, "data.max_samples=4,2")
    assert "Jobs 0, 1 share a run" in result.out


def test_labels_that_taught_the_rubric_count_in_no_merge_and_no_table(run, command, server):
    server.script = lambda call: '{"score_a": 9, "score_b": 2}'  # Wrong on the odd pairs.
    taught = " ".join(Pair(row["question"], "a", "b").question_hash for row in rows(10)[1:8:2])
    Path("guide.yaml").write_text(f'guidance: Be fair.\nlearnt_from: "{taught}"')
    run("-m", *data_file(rows(10)), *QUICK, "mode.guidance=guide.yaml", "data.shard=1/2,2/2")
    Path("guide.yaml").unlink()
    merged = command(*COLLECT)
    assert "Left out 4 random labels" in merged.out
    assert "right on 5 of 6 labelled pairs" in merged.out
    labelled = command(*COLLECT, labels_file({0: "B", 1: "A"}))
    assert figures(labelled, "accuracy") == [4 / 6]


def test_labels_that_taught_one_judges_rubric_count_in_no_panel(run, command, server):
    server.script = lambda call: '{"score_a": 9, "score_b": 2}'  # Wrong on the odd pairs.
    taught = " ".join(Pair(row["question"], "a", "b").question_hash for row in rows(10)[0:8:2])
    Path("guide.yaml").write_text(f'guidance: Be fair.\nlearnt_from: "{taught}"')
    data = data_file(rows(10))
    judges = run(*data, *QUICK).folder, run(*data, *QUICK, "mode.guidance=guide.yaml").folder
    setting = f"calibrate.judges=[{','.join(map(str, judges))}]"
    result = command("task=calibrate", setting, *data, "tracking=none")
    assert "Left out 4 random labels" in result.out
    labelled = [id_ for id_, record in result.records.items() if record["label"]]
    assert labelled == ["p1", "p3", "p5", "p7", "p8", "p9"]
    assert result.results["arms"]["panel"]["accuracy"] == pytest.approx(1 / 6)
    assert not (result.folder / "label_next.csv").exists()
