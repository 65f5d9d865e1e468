import csv
import json
import random
from pathlib import Path

import pytest

from tests.support.runs import data_file, rows


def verdicts(name, count=60, seed=0, scores=False):
    """Writes a judge that is right on about three in four of `rows`."""
    rng, lines = random.Random(seed), []
    for i in range(count):
        one, other = (round((-1) ** i + rng.gauss(0, 1.5), 3) for _ in "AB")
        said = {"score_a": 10 + one, "score_b": 10} if scores else {"margins": [one, other]}
        lines.append({"id": f"p{i}", **said})
    data_file(lines, f"{name}.jsonl")
    return lines


def some_labelled(count=60, labelled=30):
    return [
        {**row, "label": row["label"] if i < labelled else ""} for i, row in enumerate(rows(count))
    ]


@pytest.fixture
def calibrate(command):
    verdicts("one")
    verdicts("two", seed=1, scores=True)

    def calibrate(*arguments, judges=("one.jsonl", "two.jsonl"), data=None):
        listed = ",".join(f'"{judge}"' for judge in judges)
        source = data_file(some_labelled() if data is None else data)
        settings = ["task=calibrate", f"calibrate.judges=[{listed}]", "tracking=none", *source]
        return command(*settings, *arguments)

    return calibrate


@pytest.mark.usefixtures("mlflow_store")
def test_calibrate_writes_a_normal_run_folder(calibrate):
    result = calibrate("tracking=mlflow")
    assert result.status == 0, result
    results = result.results
    assert list(results["arms"]) == ["one", "two", "panel"]
    assert results["counts"]["scored"] == 60
    assert results["usage"]["calls"] == 0
    low, high = results["corrected_win_rate"]["interval"]
    assert low < results["corrected_win_rate"]["estimate"] < high
    for record in result.records.values():
        panel = record["verdicts"]["panel"]
        assert panel["winner"] == "AB"[panel["probability"] < 0.5]
        assert "probability" not in record["verdicts"]["one"]
    assert "only if the labelled pairs were chosen at random" in result.out
    assert "mlflow.db" in result.out
    assert {"verdicts.csv", "config.yaml", "panel.json"} < {p.name for p in result.folder.iterdir()}
    assert calibrate().results == results


def test_the_data_may_hold_the_labelled_pairs_alone(calibrate):
    whole, part = calibrate().results, calibrate(data=rows(30))
    assert part.results["corrected_win_rate"] == whole["corrected_win_rate"]
    assert "30 pairs that the data lacks" in part.out


def test_a_runs_arms_are_judges_and_its_panel_serves_a_new_run(run, server, calibrate):
    first = run(*data_file(rows(24), "old.jsonl"))
    fitted = calibrate(judges=[first.folder], data=rows(24))
    arms = {f"{first.folder.name}/{arm}": f for arm, f in first.results["arms"].items()}
    for name, figures in arms.items():
        shared = ("accuracy", "vote_accuracy", "wins")
        assert [fitted.results["arms"][name][k] for k in shared] == [figures[k] for k in shared]
    assert "run 1/dual" in fitted.out

    more = some_labelled(30, labelled=26)
    second, other = (run(*data_file(more, "new.jsonl"), f"scale={s}") for s in ("1-10", "1-5"))
    calls = len(server.calls)
    panel = f"calibrate.panel={fitted.folder}"
    applied = calibrate(panel, judges=[second.folder], data=more)
    assert (applied.status, len(server.calls)) == (0, calls)
    assert [r["verdicts"]["panel"]["winner"] for r in applied.records.values()] == [*"AB" * 15]
    assert applied.results["arms"]["panel"]["labelled"] == 2, "it was fitted on the other 24"
    assert applied.results["corrected_win_rate"] is None
    assert "differs in scale.scoring" in calibrate(panel, judges=[other.folder], data=more).err

    edited = [{**row, "response_a": "New."} for row in rows(24)]
    assert "saw other text" in calibrate(judges=[first.folder], data=edited).err


def test_a_saved_panel_gives_the_same_verdicts_in_any_order_of_judges(calibrate):
    fitted = calibrate()
    panel = f"calibrate.panel={fitted.folder / 'panel.json'}"
    applied = calibrate(panel, judges=["two.jsonl", "one.jsonl"], data=some_labelled(labelled=0))
    for id_ in (f"p{i}" for i in range(30, 60)):
        was, now = (r.records[id_]["verdicts"]["panel"]["probability"] for r in (fitted, applied))
        assert now == pytest.approx(was)
    assert "also needs the judge that was two" in calibrate(panel, judges=["one.jsonl"]).err


def test_suggested_pairs_come_back_as_picked_labels_and_the_file_is_kept(calibrate):
    first = calibrate("calibrate.label_next=5")
    path = first.folder / "label_next.csv"
    with path.open(encoding="utf-8-sig", newline="") as file:
        suggested = list(csv.DictReader(file))
    assert len(suggested) == 5
    assert all(int(row["record_id"][1:]) >= 30 and not row["label"] for row in suggested)
    assert "no row of" in calibrate(f"calibrate.picked={path}").err
    path.write_bytes(path.read_bytes() + b"my own note")
    assert "is left alone" in calibrate().out
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, suggested[0], delimiter=";")
        writer.writeheader()
        writer.writerows({**row, "label": "a"} for row in suggested)
    filled = path.read_bytes()

    assert "is left alone" in calibrate().out
    taught = calibrate(f"calibrate.picked={path}").results
    assert path.read_bytes() == filled
    assert taught["panel"]["labels"] == {"used": 30, "picked": 5, "set_aside": 0}
    assert taught["panel"]["weights"] != first.results["panel"]["weights"]
    assert taught["corrected_win_rate"]["labels_alone"]["total"] == 30


def answer(result, path):
    """Labels the pairs that a run suggested, and returns their ids."""
    with (result.folder / "label_next.csv").open(encoding="utf-8-sig", newline="") as file:
        ids = [row["record_id"] for row in csv.DictReader(file)]
    Path(path).write_text("id,label\n" + "".join(f"{i},{'AB'[int(i[1:]) % 2]}\n" for i in ids))
    return set(ids)


@pytest.mark.parametrize("path", ["{}/label_next.csv", "mine.csv"])
def test_each_round_of_picked_labels_keeps_the_earlier_ones(calibrate, path):
    result, seen = calibrate("calibrate.label_next=5"), set()
    assert "What to label next" in (result.folder / "report.html").read_text("utf-8")
    for _ in range(3):
        file = path.format(result.folder)
        seen |= answer(result, file)
        result = calibrate("calibrate.label_next=5", f"calibrate.picked={file}")
        assert result.results["panel"]["labels"]["picked"] == len(seen)
    again = calibrate("calibrate.label_next=5", f"calibrate.picked={file}")
    assert again.results["panel"]["labels"]["picked"] == len(seen) == 15


@pytest.mark.parametrize("labelled", [0, 3])
def test_with_too_few_labels_the_judges_in_a_folder_vote(calibrate, labelled):
    Path("judges").mkdir()
    margins = {  # The third judge's scale is a hundred times the others'.
        "x": [0.1, 0.9, 0.0, 1.0],
        "y": [0.1, 0.0, 0.0, 1.0],
        "z": [-100, -20, 0.0, 100],
    }
    for name, values in margins.items():
        lines = [{"id": f"p{i}", "margins": [m, m]} for i, m in enumerate(values)]
        data_file(lines, f"judges/{name}.jsonl")
    result = calibrate(judges=["judges"], data=some_labelled(4, labelled))
    verdicts = [record["verdicts"]["panel"] for record in result.records.values()]
    assert (result.status, [v["winner"] for v in verdicts]) == (0, ["A", "A", "tie", "A"])
    assert not any("probability" in verdict for verdict in verdicts)
    assert not (result.folder / "panel.json").exists()
    found = result.results["panel"]["disagreement"]
    assert (found["pairs"], found["agreement"]["x"]) == (2, {"y": 0.75, "z": 0.5})
    assert {"id": "p0", "for_a": ["x", "y"], "for_b": ["z"]} in found["most_split"]
    assert "They disagree on 2 of 4 pairs." in result.out


def test_a_labels_file_serves_as_the_datas_labels_do(calibrate):
    in_data = calibrate().results
    assert "label 20 pairs drawn at random" in calibrate(data=some_labelled(labelled=0)).out
    data_file([{**row, "how": "random"} for row in rows(30)], "labels.jsonl")
    assert calibrate("labels=labels.jsonl", data=some_labelled(labelled=0)).results == in_data


def test_it_gives_peoples_agreement_and_warns_of_labels_that_look_like_corrections(calibrate):
    for name in ("a.jsonl", "b.jsonl"):
        data_file([{**row, "how": "random"} for row in rows(30)], name)
    assert "agree with each other on 100.0%" in calibrate("labels=[a.jsonl,b.jsonl]").out
    said = calibrate(data=some_labelled(labelled=0)).records
    data = some_labelled(labelled=0)
    for row in data[:10]:
        row["label"] = "B" if said[row["id"]]["verdicts"]["panel"]["winner"] == "A" else "A"
    result = calibrate(data=data)
    assert "They look like corrections" in result.out
    assert result.results["arms"]["panel"]["labelled"] == 0


def test_an_unreadable_order_is_no_verdict(calibrate):
    lines = verdicts("one")
    lines[0]["margins"], lines[1]["margins"] = [1, None], [None, None]
    data_file(lines, "one.jsonl")
    both = calibrate()
    assert (both.status, both.results["arms"]["one"]["scored"]) == (0, 58)
    assert list(both.records["p1"]["verdicts"]) == ["two", "panel"]
    alone = calibrate(judges=["one.jsonl"])
    assert (alone.status, alone.results["counts"]["failed"]) == (2, 2)
    assert alone.records["p1"]["verdicts"] == {}


def test_a_judge_with_one_order_has_no_vote_and_no_position_figures(calibrate):
    data_file([{**line, "margins": line["margins"][:1]} for line in verdicts("one")], "one.jsonl")
    arms = calibrate().results["arms"]
    assert arms["one"]["vote_accuracy"] is arms["one"]["bias"]["flips"] is None
    assert arms["two"]["vote_accuracy"] == arms["two"]["accuracy"]


def test_judges_that_saw_different_pairs(calibrate):
    verdicts("two", 50)
    refused = calibrate()
    assert refused.status == 1
    assert "one saw 60, and two saw 50" in refused.err
    assert calibrate("calibrate.shared_only=true").results["counts"]["total"] == 50


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([], {"data": [{**row, "id": f"x{row['id']}"} for row in rows(60)]}, "none of the ids"),
        ([], {"judges": []}, "needs calibrate.judges"),
        ([], {"judges": ["one.jsonl", "one.jsonl"]}, "two arms would be named 'one'"),
        ([], {"judges": ["none.jsonl"]}, "Can't read none.jsonl"),
        ([], {"judges": ["."]}, "pairs.jsonl, line 1: a judge's row needs margins"),
        ([], {"judges": ["pairs.jsonl"]}, "line 1: a judge's row needs margins"),
        (["calibrate.panel=pairs.jsonl"], {}, "is not a saved panel"),
        (["calibrate.max_labels=5"], {}, "calibrate.max_labels"),
        (["task=judge"], {}, "goes with task=calibrate"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(calibrate, arguments, options, message):
    result = calibrate(*arguments, **options)
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert message in result.err
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"id": "p0", "margins": [1, 1]}, "line 61: the id 'p0' is there twice"),
        ({"margins": [1, 1]}, "no column 'id'"),
        ({"id": "x", "margins": [1, 1, 1]}, "a margin for each order"),
        ({"id": "x", "margins": ["A", 1]}, "must hold a number"),
        ({"id": "x", "margins": [True, 1]}, "must hold a number"),
        ({"id": "x", "margins": [1e300, 1]}, "must hold a number"),
        ({"id": "x", "score_a": 1, "score_b": 2}, "Use only one"),
    ],
)
def test_a_bad_row_of_verdicts_is_named(calibrate, line, message):
    data_file([*verdicts("one"), line], "one.jsonl")
    assert message in calibrate().err


def test_verdicts_as_a_spreadsheet_saves_them(calibrate):
    clean = calibrate().results["arms"]
    lines = [f"{v['id']};{v['score_a']};{v['score_b']}" for v in verdicts("two", 60, 1, True)]
    Path("two.csv").write_text("\n".join(["Scores", "", "ID;Score A;SCORE_B", *lines, ";;"]))
    Path("one.json").write_text(json.dumps(verdicts("one"), indent=2))
    assert calibrate(judges=["one.json", "two.csv"]).results["arms"] == clean
