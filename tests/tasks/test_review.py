"""People's labels, joined to a judge run by `labels=` or written in its data."""

import random
from pathlib import Path

import pytest

from dualjudge.analysis.labels import Labels
from dualjudge.analysis.review import review_of
from dualjudge.judging import Record, Verdict
from tests.support.runs import data_file, rows

QUICK = ("aggregator=direct", "orders=one")
UNLABELLED = [{**row, "label": None} for row in rows(40)]  # The judge says A in the even ones.


def labels_file(labels, how="random", name="labels.csv"):
    lines = [f"p{index},{label},{how},Seen" for index, label in labels.items()]
    Path(name).write_text("\n".join(["id,label,how,note", *lines]))
    return f"labels={name}"


@pytest.fixture
def judge(run):
    return lambda *settings, data=UNLABELLED: run(*data_file(data), *QUICK, *settings)


def test_following_the_advice_measures_the_judge_and_corrects_the_win_rate(judge, server):
    first = judge()
    assert "label 20 pairs in the review queue" in first.out
    few = judge(labels_file({0: "A", 1: "A"}))
    assert "A's win rate is 50.0%" in few.out
    assert "label 18 more pairs" in few.out
    assert few.results["corrected_win_rate"] is None

    result = judge(labels_file(dict.fromkeys(range(24), "A")))
    assert (result.status, result.folder, len(server.calls)) == (0, first.folder, 40)
    arm = result.results["arms"]["direct"]
    assert (arm["labelled"], arm["accuracy"], arm["wins"]["A"]) == (24, 0.5, 20)
    assert result.results["corrected_win_rate"]["estimate"] == 1
    assert "\n\nCorrected by 24 random labels, A wins 100.0%" in result.out
    assert "Missing" not in result.out


@pytest.mark.parametrize("place", ["file", "data"])
def test_a_picked_label_replaces_a_verdict_and_measures_nothing(judge, place):
    picked = dict.fromkeys(range(1, 30, 2), "A") | {0: "A"}
    if place == "file":
        result = judge(labels_file(picked, "picked"))
    else:
        data = [{**row, "label": picked.get(i), "How": "Picked"} for i, row in enumerate(rows(40))]
        result = judge(data=data)
    arm, review = result.results["arms"]["direct"], result.results["review"]
    assert (arm["wins"], arm["a_against_b"]) == ({"A": 35, "B": 5, "tie": 0}, "better")
    assert (arm["accuracy"], arm["picked"], review["overruled"]) == (None, 16, 15)
    assert "count 16 picked labels in place of the judge's verdict (15 changed)" in result.out
    stored = result.records["p1"]
    assert (stored["verdicts"]["direct"]["winner"], stored["label"]) == ("B", None)


def test_a_sparse_label_column_of_corrections_gets_advice(judge):
    data = [{**row, "label": "A" if i % 2 and i < 30 else None} for i, row in enumerate(rows(40))]
    result = judge(data=data)
    assert "They look like corrections" in result.out
    assert "A's win rate is 50.0%" in result.out
    assert "worse than chance" not in result.out + (result.folder / "report.html").read_text(
        "utf-8"
    )
    assert "worse than chance" in judge(data=[{**row, "how": "random"} for row in data]).out


def test_corrections_in_the_data_stay_out_of_the_figures_of_random_labels(judge, command):
    """People say A in 8 pairs where the judge says B. The queue's 40 pairs have 4 of those."""
    wrong = (1, 3, 5, 7, 41, 43, 45, 47)
    queue = labels_file({i: "A" if i in wrong else "AB"[i % 2] for i in range(40)})
    data = [{**row, "label": None} for row in rows(80)]
    clean = judge(queue, data=data).results
    corrected = [row | {"label": "A" if i in wrong else None} for i, row in enumerate(data)]
    result = judge(queue, data=corrected)
    assert result.results["arms"]["direct"]["accuracy"] == 0.9
    assert result.results["corrected_win_rate"] == clean["corrected_win_rate"]
    assert "They look like corrections" in result.out
    assert "90.0%" in command("task=collect", "tracking=none").out


def test_several_peoples_agreement_is_the_ceiling(judge):
    right = {index: "AB"[index % 2] for index in range(10)}
    labels_file(right | {0: "B", 1: "A"}, name="one.csv")
    labels_file(right | {0: "B", 11: "B"}, name="two.csv")
    result = judge("labels=[one.csv,two.csv]")
    found = result.results["review"]["agreement"]
    assert (found["pairs"], found["people"], found["judge"]) == (10, 0.9, 0.85)
    assert "agree with each other on 90.0%, which is the ceiling" in result.out
    assert result.results["arms"]["direct"]["labelled"] == 11
    assert judge("labels=[two.csv,one.csv]").results["arms"] == result.results["arms"]


def test_unknown_ids_and_a_missing_how_are_named(judge):
    Path("typed.csv").write_text("My labels\n\nID;Label\np1;a\np99;B\np2;\n")
    result = judge("labels=typed.csv")
    assert "1 id that this run doesn't have, such as 'p99'" in result.out
    assert "2 labels with nothing in the column how" in result.out
    assert (result.results["review"]["picked"], result.results["review"]["random"]) == (1, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label,how\nx,A,random", "none of the ids in labels.csv, such as 'x'"),
        ("id,label,how\np0,C,random", "row 2: the column 'label' holds 'C'"),
        ("id,label,how\np0,A,guess", "Write random for a row"),
        ("id,label,how\np0,A,random\np0,B,random", "labelled both A and B"),
        ("id,label,how\np0,,random", "holds no labels"),
    ],
)
def test_a_bad_labels_file_is_refused_before_any_call(judge, server, text, message):
    Path("labels.csv").write_text(text)
    result = judge("labels=labels.csv")
    assert (result.status, server.calls) == (1, [])
    assert message in result.err


def test_the_audit_reaches_the_terminal_only_where_it_found_something(run, server):
    data = data_file(rows(8))
    fair = run(*data)
    assert not any(word in fair.out for word in ("Bias", "CR ", "AUC"))
    assert "8 rubrics: " in (fair.folder / "report.html").read_text("utf-8")
    server.script = lambda call: '{"score_a": 9, "score_b": 2}'
    assert "a bias to the first" in run(*data, "aggregator=direct", "cache=false").out


def test_named_systems_lead_the_report_and_corrections_move_the_gate(judge, server):
    sides = [{"model_a": "old", "model_b": "new"}, {"model_a": "new", "model_b": "old"}]
    data = [{**row, **sides[i % 2]} for i, row in enumerate(UNLABELLED)]
    gate = ("compare.gate=not_worse", "compare.baseline=old")
    server.script = lambda call: "Hmm." if "Question 39?" in call.prompt else None
    lost = judge(*gate, data=data)
    assert (lost.status, lost.results["systems"]["new"]["win_rate"]) == (3, 0)
    assert "\n\nnew is worse than old" in lost.out
    assert "A wins" not in lost.out
    assert lost.results["arms"]["direct"]["wins"] == {"A": 20, "B": 19, "tie": 0}

    for_new = {index: "BA"[index % 2] for index in range(20)}
    even = judge(*gate, labels_file(for_new, "picked"), data=data)
    assert (even.status, even.results["systems"]["new"]["win_rate"]) == (0, pytest.approx(20 / 39))
    assert ",A,picked,Seen" in (even.folder / "verdicts.csv").read_text("utf-8")
    assert judge(data=data).status == 2, "with no gate, one failed pair leaves it incomplete"


def test_the_corrected_rates_of_a_and_b_never_pass_100_percent():
    for seed in range(20):
        rng = random.Random(seed)
        said = [rng.choice(["A", "B", "tie"]) for _ in range(40)]
        records = {
            str(i): Record(str(i), "", None, "", verdicts={"direct": Verdict(w, 0)})
            for i, w in enumerate(said)
        }
        truth = {
            str(i): rng.choice(["A", "B", w.replace("tie", "B")]) for i, w in enumerate(said[:21])
        }
        rates = review_of(records, Labels(truth, {}, {}, {})).corrected
        assert rates["A"].estimate + rates["B"].estimate <= 1 + 1e-9
