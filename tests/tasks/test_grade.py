"""`task=grade`, through the command line and a real server."""

import csv
import json
import re
from pathlib import Path

import pytest
import yaml

from tests.support.grading import (
    BANK,
    ONE_CRITERION,
    bank_row,
    good_rows,
    grade_settings,
    grades,
    is_grading,
    rubric_file,
)
from tests.support.runs import ROOT, data_file

ROWS = [
    bank_row(0, category="cards"),
    bank_row(1, grounded=0, category="cards"),
    bank_row(2, grounded=0, tone=1, invents=1, category="loans"),
    bank_row(3, tone="n/a", invents=1, category="loans"),
    bank_row(4, tone=3, category="loans"),
]
SCORES = [1, 0.25, -0.5, 1 / 3, 0.875]


@pytest.fixture(autouse=True)
def grading_judge(server):
    server.script = grades


def field(result, name):
    return [record[name] for record in result.records.values()]


def test_a_run_scores_reports_and_resumes(run, server):
    settings = grade_settings(ROWS)
    result = run(*settings)
    assert result.status == 0
    assert len(server.calls) == 5
    assert field(result, "score") == pytest.approx(SCORES)
    assert field(result, "passed") == [True, False, False, False, True]
    results = result.results
    assert results["counts"] == {"total": 5, "scored": 5, "failed": 0, "left": 0}
    assert results["mean"] == pytest.approx(sum(SCORES) / 5)
    assert results["pass_rate"] == 0.4
    assert results["interval"][0] < results["mean"] < results["interval"][1]
    assert results["categories"]["cards"]["mean"] == 0.625
    tone = results["criteria"]["Tone"]
    assert (tone["graded"], tone["not_applicable"], tone["failed"]) == (4, 1, 1)
    assert results["criteria"]["Invents a policy"]["failed"] == 2
    assert re.search(r"r2 +-0.50 +Grounded: On Grounded\.", result.out)
    assert "will not see" not in result.out
    assert "shows the judge 'context'" in result.out

    prompt = next(call.prompt for call in server.calls if "Question 0" in call.prompt)
    assert prompt.count("Passage 0.") == 1
    assert "supported by <context>" in prompt
    assert "We are a bank." in prompt
    assert "5 = warm" in prompt
    with (result.folder / "verdicts.csv").open(encoding="utf-8-sig") as file:
        row = list(csv.DictReader(file))[3]
    assert (row["context"], row["passed"], row["score_Tone"]) == ("Passage 3.", "false", "n/a")

    edited = [{**ROWS[0], "context": "Another passage."}, {**ROWS[1], "note": "new"}, *ROWS[2:]]
    assert run(*grade_settings(edited)).folder == result.folder
    assert [call.block("context") for call in server.calls[5:]] == ["Another passage."]


def test_other_weights_and_limits_cost_no_call(run, server):
    run(*grade_settings(ROWS))
    reweighed = BANK.replace("weight: 3, must_pass: true", "weight: 1")
    result = run(*grade_settings(ROWS, reweighed), "grade.threshold=0.4", "grade.min_score=0.9")
    assert len(server.calls) == 5
    assert result.status == 3
    assert field(result, "score") == [1, 0.5, -1, -1, 0.75]
    assert field(result, "passed") == [True, True, False, False, True]


@pytest.mark.parametrize(
    ("scores", "min_score", "status"),
    [
        ([80] * 9 + [None], 0.72, 0),  # A failure counts as 0, and is not itself an error.
        ([80] * 9 + [None], 0.73, 3),
        ([10, 10, None], 0.9, 2),  # Over a tenth failed, so the gate decides nothing.
        (["n/a", "n/a"], 0, 2),
    ],
)
def test_the_gate(run, scores, min_score, status):
    result = run(*grade_settings(good_rows(scores), ONE_CRITERION), f"grade.min_score={min_score}")
    assert result.status == status
    assert result.results["gate"]["passed"] is (status == 0)
    assert result.results["gate"]["reason"] in " ".join(result.out.split())


def test_a_fault_counts_against_the_gate_where_nothing_else_applies(run):
    rows = [bank_row(0), bank_row(1, "n/a", "n/a", invents=1), bank_row(2, "n/a", "n/a")]
    rows += map(bank_row, range(3, 10))
    result = run(*grade_settings(rows), "grade.min_score=0.9")
    assert (result.status, result.results["mean"], result.results["worst"]) == (3, 1, ["r1"])
    assert result.results["gate"]["reason"] == (
        "The mean score is 0.89, with 1 unscored, failing response counted as 0, which is under "
        "grade.min_score=0.9. That leaves out 1 response graded n/a. "
        "With only 8 questions, the gate is rough."
    )


def test_peoples_scores_are_not_shown_under_another_name(run, server):
    rubric = BANK.replace("{context}", "{reference}")
    settings = grade_settings([bank_row(0, human_score=0.37)], rubric)
    result = run(*settings, "data.columns.reference=human_score")
    assert (result.status, server.calls) == (1, [])
    assert "holds people's scores" in result.err


def test_a_failure_is_no_score_and_is_tried_again(run, server):
    settings = grade_settings(good_rows([40, 60]), ONE_CRITERION)
    server.script = lambda call: "Fine." if "Good=60" in call.prompt else grades(call)
    result = run(*settings)
    assert result.status == 2
    assert result.results["mean"] == 0.4
    failed = result.records["r1"]
    assert (failed["score"], failed["passed"], failed["raw_reply"]) == (None, None, "Fine.")
    server.script, server.calls = grades, []
    assert run(*settings).results["mean"] == 0.5
    assert len(server.calls) == 1


def test_rows_bring_their_own_rubrics(run, server):
    def rows(points):
        rubric = [
            {"criterion": r"Gives \frac{a}{b} from {policy}", "points": 7, "tags": ["axis"]},
            {"criterion": "Rude", "points": points},
        ]
        prompt = [{"role": "user", "content": "Why?"}]
        return [{"prompt": prompt, "completion": "So.", "policy": "Be kind.", "rubrics": rubric}]

    result = run("task=grade", *data_file(rows(-14)))
    assert field(result, "score") == [-1]
    assert result.results["mean"] == 0
    assert server.calls[0].block("policy") == "Be kind."
    assert field(run("task=grade", *data_file(rows(7))), "score") == [1]
    assert len(server.calls) == 1


@pytest.mark.parametrize(("mode", "rubrics"), [("per_sample", 2), ("category", 1)])
def test_with_no_rubric_the_judge_writes_one(run, server, mode, rubrics):
    rows = [{"prompt": f"Question {i // 2}?", "response": f"{i}: Clarity=0"} for i in range(4)]
    result = run("task=grade", *data_file(rows), f"mode={mode}", "cache=false")
    assert field(result, "score") == pytest.approx([10 / 13] * 4)
    assert server.steps["criteria"] == server.steps["weights"] == rubrics
    assert not any("Clarity=0" in call.prompt for call in server.calls if not is_grading(call))
    assert (result.folder / "criteria_config.json").exists() is (mode == "category")
    assert result.results["cr"]["mean"] == pytest.approx(0, abs=1e-9)


def test_the_judge_weighs_a_file_with_no_weights_and_its_advice_works(run, server):
    rubric = "criteria: [Accuracy, Clarity, {name: Brevity, must_pass: true}]"
    settings = grade_settings([{"prompt": "Why?", "response": "Brevity=0"}], rubric)
    estimate = run(*settings, "estimate=true")
    assert estimate.status == 0
    assert not server.calls
    assert not Path("outputs/default").exists()
    result = run(*settings)
    assert field(result, "score") == pytest.approx([12 / 13])
    assert field(result, "passed") == [False]
    saved = yaml.safe_load((result.folder / "rubric.yaml").read_text())["criteria"]
    assert [c["weight"] for c in saved] == pytest.approx([9 / 13, 3 / 13, 1 / 13], abs=1e-6)
    advised = re.search(r"^'(grade\.rubric=.*)'$", result.out, re.M)[1]
    assert field(run(settings[0], advised, *settings[2:]), "score") == field(result, "score")
    assert len(server.calls) == 2


def test_sequential_asks_one_criterion_at_a_time_in_the_language(run, server):
    result = run(*grade_settings(ROWS[:2]), "method=sequential", "reason_language=German")
    assert field(result, "score") == SCORES[:2]
    assert [len(call.names("criteria")) for call in server.calls] == [1] * 6
    assert all("German" in call.prompt for call in server.calls)


def test_shards_merge_into_the_whole_run(run, command, server):
    settings = grade_settings(ROWS, re.sub(r", weight: -?\d", "", BANK))
    for shard in ("1/2", "2/2"):
        assert run(*settings, f"data.shard={shard}").status == 0
    merged = command("task=collect", "tracking=none")
    assert merged.status == 0, merged.err
    (whole,) = (p for p in Path("outputs/default").glob("*/results.json") if "shard" not in str(p))
    assert json.loads(whole.read_text())["counts"]["scored"] == 5
    assert len(server.calls) == 6
    assert (whole.parent / "rubric.yaml").exists()


@pytest.mark.parametrize("mode", ["per_sample", "category"])
def test_shards_with_guidance_merge_with_its_columns_and_its_pass_mark(run, command, server, mode):
    Path("guide.yaml").write_text("guidance: Go by {context}.\nthreshold: 0.25")
    settings = "task=grade", *data_file(ROWS[:4]), f"mode={mode}", "mode.guidance=guide.yaml"
    shards = [run(*settings, f"data.shard={shard}") for shard in ("1/2", "2/2")]
    calls = len(server.calls)
    merged = command("task=collect", "tracking=none")
    assert (merged.status, len(server.calls)) == (0, calls), merged.out
    (whole,) = (p for p in Path("outputs/default").glob("*/results.json") if "shard" not in str(p))
    results = json.loads(whole.read_text())
    assert (results["counts"]["scored"], results["settings"]["grade"]) == (4, {"threshold": 0.25})
    assert results["passed"] == sum(shard.results["passed"] for shard in shards)


def test_peoples_scores_measure_the_judge_and_correct_its_mean(run, server):
    human = [1 + i % 4 for i in range(12)] + [None, "", "N/A"] * 4
    rows = good_rows([2 + i % 4 for i in range(24)], human_score=human)
    settings = grade_settings(rows, "criteria: [{name: Good, weight: 1, levels: {1: a, 5: b}}]")
    result = run(*settings)
    found = result.results["human"]
    assert (found["labelled"], found["offset"], found["offset_on_scale"]) == (12, 0.25, 1)
    assert found["spearman"] == pytest.approx(1)
    assert found["corrected_mean"] == pytest.approx(0.375)
    assert result.results["mean"] == 0.625
    assert "+1.00 points on people's scale of 1 to 5: it is more generous" in result.out

    Path("labels.csv").write_text("id,label,how,note\nr23,0,picked,Too sure\nr22,0.5,random,\n")
    results = run(*settings, "labels=labels.csv").results
    assert results["corrections"] == 1
    assert results["mean"] == pytest.approx(0.625 - 1 / 24)
    assert results["human"]["labelled"] == 13
    assert ",,0.0,Too sure,ok" in (result.folder / "verdicts.csv").read_text("utf-8")
    assert len(server.calls) == 24


def test_a_persons_score_does_not_follow_an_id_to_a_new_response(run):
    settings = grade_settings(good_rows([40]), ONE_CRITERION)
    text_hash = run(*settings).records["r0"]["text_hash"]
    Path("labels.csv").write_text(f"id,label,how,text_hash\nr0,0,picked,{text_hash}\n")
    assert run(*settings, "labels=labels.csv").results["mean"] == 0
    result = run(*grade_settings(good_rows([90]), ONE_CRITERION), "labels=labels.csv")
    assert (result.results["mean"], "texts that have changed" in result.out) == (0.9, True)


def test_a_label_of_0_or_1_is_used_only_once_its_meaning_is_given(run, caplog):
    settings = grade_settings(good_rows([10, 90, 20], label=[1, 0, 1]), ONE_CRITERION)
    result = run(*settings)
    assert result.results["human"] is None
    assert "meaning is unclear" in result.err + caplog.text
    assert run(*settings, "data.labels={0:good,1:bad}").results["human"]["spearman"] > 0.8
    assert run(*settings, "grade.human_score=label").results["human"]["spearman"] < -0.8


def test_a_spreadsheet_whose_rubric_shows_its_category_and_whose_labels_are_scores(run, server):
    Path("answers.csv").write_text("Category;Response;Label\nfees;Good=0;0,25\nloans;Good=1;NA\n")
    rubric = rubric_file('criteria: [{name: Good, description: "For {category}", weight: 1}]')
    result = run(*rubric, "data=file", "data.path=answers.csv")
    assert {call.block("category") for call in server.calls} == {"fees", "loans"}
    assert result.results["human"]["offset"] == -0.25


@pytest.mark.parametrize(
    ("scores", "warned"), [([70, 72] * 6, True), (range(0, 48, 4), True), ([20, 80] * 6, False)]
)
def test_a_judge_that_does_not_tell_responses_apart_is_pointed_out(run, scores, warned):
    result = run(*grade_settings(good_rows(scores), ONE_CRITERION))
    assert ("isn't telling them apart" in result.out) is warned


@pytest.mark.parametrize(
    ("columns", "setting", "words"),
    [
        ({}, "grade.rubric=correctness", "{reference} is not a column"),
        ({}, "grade.rubric=nothing", "none of context_relevance, correctness, faithfulness"),
        ({}, "grade.human_score=stars", "no row has a column 'stars'"),
        ({}, "grade.human_score=context", "Write a number"),
        ({}, "compare.gate=better", "needs compare.systems"),
        ({"human_score": 4}, "seed=0", "grade.human_scale=1-5"),
        ({"human_score": 7}, "grade.human_scale=1-5", "run from 7 to 7"),
        ({"rubric": "Be good."}, "grade.rubric=null", "line 1: the column 'rubric' must hold"),
        ({"rubric": [{"criterion": "Rude", "points": -1}]}, "grade.rubric=null", "points above 0"),
        ({"prompt": ""}, "grade.rubric=null", "no prompt"),
    ],
)
def test_wrong_input_is_refused_before_any_call(run, server, columns, setting, words):
    result = run(*grade_settings([bank_row(0, **columns)]), setting)
    assert result.status == 1
    assert words in result.err
    assert not server.calls


def test_so_is_one_that_finds_the_same_fault_in_every_response(run):
    rows = [bank_row(i, tone=3 + 2 * (i % 2), invents=1) for i in range(10)]
    assert "fails the same criteria, so the judge isn't" in run(*grade_settings(rows)).out


def test_the_support_bot_example(run, server):
    result = run(ROOT / "examples/support_bot/grade.yaml", "output_dir=outputs")
    assert (result.status, result.results["counts"]["scored"]) == (0, 12)
    assert sum(bool(call.block("context")) for call in server.calls) == 12


@pytest.mark.usefixtures("mlflow_store")
def test_a_budget_stops_a_gated_run_and_mlflow_gets_the_resumed_one(run):
    from mlflow import MlflowClient

    prices = "provider.input_price=100", "provider.output_price=0", "provider.concurrency=1"
    settings = *grade_settings(ROWS), *prices, "grade.min_score=0.9"
    stopped = run(*settings, "max_cost=0.05")
    assert (stopped.status, stopped.results["gate"]["passed"]) == (2, False)
    assert "not reached" in stopped.results["gate"]["reason"]
    assert run(*settings, "tracking=mlflow").status == 3
    client = MlflowClient(f"sqlite:///{Path('outputs/mlflow.db').resolve()}")
    (logged,) = client.search_runs([client.get_experiment_by_name("default").experiment_id])
    metrics = logged.data.metrics
    assert (metrics["mean"], metrics["criteria.Grounded.fail_rate"]) == pytest.approx(
        (sum(SCORES) / 5, 0.4)
    )


def test_the_manuals_python_example(server, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    page = (ROOT / "docs/python.md").read_text("utf-8")
    (code,) = re.findall(r"```python\n(from dualjudge import Grader\n\ngrader.*?)```", page, re.S)
    exec(code, {})
    assert capsys.readouterr().out.startswith("0.5 True Contradicts the context")
