"""A run's history, the gate on its previous result, and what CI reads."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.grading import ONE_CRITERION, bank_row, good_rows, grade_settings, grades
from tests.support.runs import data_file, json_lines, server_settings

GATE = "compare.baseline=previous", "compare.gate=not_worse"
ESTIMATE = "estimate=true"
GOOD = [80] * 20
BROKEN = [10] * 8 + [80] * 12


@pytest.fixture(autouse=True)
def grading_judge(server):
    server.script = grades


@pytest.fixture
def night(run):
    def night(scores, *settings):
        answers = scores if isinstance(scores[0], dict) else good_rows(scores)
        return run(*grade_settings(answers, ONE_CRITERION), *settings)

    return night


def history(result):
    return json_lines(result.folder / "history.jsonl")


def problems(result):
    """The kind and the message of each case of junit.xml, by its name."""
    cases = ElementTree.parse(result.folder / "junit.xml").iter("testcase")
    return {c.get("name"): next(((p.tag, p.text) for p in c), None) for c in cases}


def commit():
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["commit", "--allow-empty", "--no-gpg-sign", "-m", "Change"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()


@pytest.mark.usefixtures("mlflow_store")
def test_five_nights_with_a_break_and_a_repair(real_command, server, monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "job.md")
    nights = [GOOD, [85, *GOOD[1:]], BROKEN, [10] * 9 + GOOD[9:], [82] * 20]
    Path("five_nights.py").write_text(
        "from pathlib import Path\n"
        "def answer(question):\n"
        "    return Path('prompt.txt').read_text().split()[int(question[9:-1])]\n"
    )
    Path("systems.yaml").write_text("app: {call: 'five_nights:answer'}")
    monkeypatch.syspath_prepend(Path.cwd())
    questions = [{"id": row["id"], "question": row["prompt"]} for row in good_rows(GOOD)]
    commits, results, sentences = [], [], []
    for number, scores in enumerate(nights, 1):
        commits.append(commit())
        Path("prompt.txt").write_text(" ".join(f"Good={score}" for score in scores))
        settings = *grade_settings(questions, ONE_CRITERION), *GATE, "compare.systems=systems.yaml"
        settings += ("tracking=mlflow",)
        settings += ("provider.input_price=1", "provider.output_price=1")
        settings += ("run_name=repair",) * (number == 5)
        results.append(result := real_command(*server_settings(server, *settings)))
        sentences.append(result.results["gate"]["reason"])
        if number == 4:
            since, cases = result.results["history"]["failing_since"], problems(result)
    assert [result.status for result in results] == [0, 0, 3, 3, 0]
    assert "no previous result" in results[0].out
    changed = rf"0.80 to 0.52 since \d+ \w+ \({commits[1][:7]}\): worse, with 8 regressions"
    assert re.search(changed, results[2].out)
    # The fourth night is no worse than the third, which never became the baseline.
    assert "no clear change, with 1 regression" in results[3].out
    assert all(commits[1][:7] in sentence for sentence in sentences[2:])
    assert since == {f"r{i}/app": "0003" for i in range(8)} | {"r8/app": "0004"}
    assert (len(cases), cases["not_worse"][0], cases["r9/app"]) == (21, "failure", None)
    assert re.match(rf"Good: On Good.\nFailing since .*{commits[2][:7]}", cases["r0/app"][1])

    lines, folder = history(result), result.folder
    assert [line["commit"] for line in lines] == commits
    assert [line["gate"]["passed"] for line in lines] == [True, True, False, False, True]
    assert [line["run_name"] for line in lines] == [None] * 4 + ["repair"]
    for line, scores in zip(lines, nights, strict=True):
        kept = folder / "history" / line["id"]
        assert [100 * r["score"] for r in json_lines(kept / "records.jsonl")] == pytest.approx(
            scores
        )
        assert (kept / "report.html").exists()
    assert Path("job.md").read_text().count("### The mean score") == 5
    assert "Trend" in (folder / "report.html").read_text("utf-8")

    calls = len(server.calls)
    again = real_command(*server_settings(server, *settings))
    assert (again.status, history(again), len(server.calls)) == (0, lines, calls)
    assert again.results["gate"]["reason"] == sentences[-1]

    client = MlflowClient(f"sqlite:///{Path('outputs/mlflow.db').resolve()}")
    (logged,) = client.search_runs([client.get_experiment_by_name("default").experiment_id])
    means = {m.step: m.value for m in client.get_metric_history(logged.info.run_id, "mean")}
    assert means == pytest.approx({i: sum(scores) / 2000 for i, scores in enumerate(nights)})
    assert logged.data.tags["dualjudge.commit.2"] == commits[2]
    assert logged.data.metrics["cost_of_1000"] > 0


def test_the_history_follows_a_system_to_its_next_version(run, monkeypatch):
    Path("nightly_app.py").write_text("def answer(question):\n    return open('reply').read()\n")
    monkeypatch.syspath_prepend(Path.cwd())
    questions = [{"id": f"q{i}", "question": f"Question {i}?"} for i in range(12)]
    results = []
    for version, score in enumerate((80, 10, 10, 90)):
        Path("reply").write_text(f"Good={score}")
        Path("systems.yaml").write_text(f"app: {{call: 'nightly_app:answer', version: v{version}}}")
        settings = grade_settings(questions[: 9 if version == 3 else 12], ONE_CRITERION)
        results.append(run(*settings, "compare.systems=systems.yaml", *GATE))
    assert [result.status for result in results] == [0, 3, 3, 0]
    assert "The mean score of app went from 0.10 to 0.90" in results[3].out
    assert len(history(results[3])) == 3
    assert len(list(Path("outputs").rglob("history.jsonl"))) == 1
    answers = json_lines(results[3].folder / "history/0001/answers/app.jsonl")
    assert {answer["response"] for answer in answers} == {"Good=80"}


@pytest.mark.parametrize(
    ("second", "status", "reason"),
    [
        (good_rows(GOOD)[:18], 0, "2 unscored questions counted against it"),
        (good_rows(GOOD)[:8], 3, "12 unscored questions counted against it"),
        (good_rows(GOOD * 2), 2, "20 of the 40 questions lack"),
        (good_rows([None] * 5 + GOOD[5:]), 2, "5 of 20 responses failed"),
        ([row | {"response": ""} for row in good_rows(GOOD)], 3, "is worse than"),
        ([row | {"id": f"new-{row['id']}"} for row in good_rows(BROKEN)], 3, "is worse than"),
        ([row | {"prompt": f"Hi! {row['prompt']}"} for row in good_rows(BROKEN)], 3, "is worse"),
    ],
)
def test_missing_and_renamed_questions(night, second, status, reason):
    night(GOOD, *GATE)
    result = night(second, *GATE)
    assert (result.status, reason in result.results["gate"]["reason"]) == (status, True), result.out
    assert night([81] * 20, *GATE).results["previous"] == ("0001" if status else "0002")


def test_rows_with_no_id_are_paired_by_their_question(night):
    for scores, status in ((GOOD, 0), (BROKEN, 3)):
        answers = [{"prompt": r["prompt"], "response": r["response"]} for r in good_rows(scores)]
        assert (result := night(answers[::-1] if status else answers, *GATE)).status == status
    assert problems(result)["Question 0?"][0] == "failure"


def test_a_look_at_a_failing_system_with_no_gate_is_no_baseline(night):
    assert [night(GOOD, *GATE).status, night(BROKEN, *GATE).status] == [0, 3]
    night([11, *BROKEN[1:]])
    assert night([12, *BROKEN[1:]], *GATE).status == 3


def test_a_failure_stands_until_it_is_accepted(night):
    night(GOOD, *GATE)
    assert "compare.accept=true" in night(BROKEN, *GATE).out
    ungated = night(BROKEN)
    assert (len(history(ungated)), (ungated.folder / "junit.xml").exists()) == (2, False)
    assert night(BROKEN, *GATE).status == 3
    assert night(BROKEN, *GATE, "compare.accept=true").status == 0
    assert night(BROKEN, *GATE).status == 0
    assert night([11, *BROKEN[1:]], *GATE).results["previous"] == "0003"


@pytest.mark.parametrize("systems", [(), ("compare.systems=systems.yaml",)])
def test_a_slow_decline_fails_though_each_step_passes(night, systems):
    Path("systems.yaml").write_text("app: {file: answers.jsonl}")

    def step(number, *settings):
        """One more question fails each night."""
        return night([0] * number + [90] * (12 - number), *GATE, *systems, *settings)

    results = [step(number) for number in range(5)]
    assert [result.status for result in results] == [0, 0, 0, 3, 3]
    assert "behind the median good result" in results[3].out
    assert [step(4, "compare.accept=true").status, step(5).status] == [0, 0]


def test_deleting_old_results_never_lowers_the_bar(night):
    def step(number, *settings):
        return night([0] * number + [90] * (12 - number), *GATE, *settings)

    *_, kept = (step(number).folder / "history" for number in range(3))
    for page in kept.glob("*/report.html"):
        page.unlink()
    assert step(3).status == 3
    shutil.rmtree(kept / "0002")  # The median's. The first night is better, and stands in.
    assert step(3).status == 3
    shutil.rmtree(kept / "0001")
    undecided = step(3)
    assert (undecided.status, "0002." in undecided.results["gate"]["reason"]) == (2, True)
    assert [step(3, "compare.accept=true").status, step(4).status] == [0, 0]


def test_rows_that_go_missing_a_few_each_night_fail_in_the_end(night):
    assert [night(GOOD[:count], *GATE).status for count in range(20, 14, -1)] == [0] * 5 + [3]


def test_one_lucky_night_is_no_standard_for_later_ones(night):
    nights = [
        [0] * failing + [90 + i] * (12 - failing) for i, failing in enumerate((2, 2, 1, 2, 3))
    ]
    assert [night(scores, *GATE).status for scores in nights] == [0] * 5


def test_a_trial_and_a_first_night_with_no_answers_are_no_baseline(night):
    assert night([row | {"response": ""} for row in good_rows(GOOD)], *GATE).status == 2
    assert night(GOOD, *GATE).status == 0
    assert night([81] * 20, *GATE, "data.max_samples=3").status == 0
    assert night(BROKEN, *GATE).status == 3


@pytest.mark.parametrize("first_sample", [8, 19])
def test_a_larger_sample_must_hold_on_the_questions_of_the_smaller(night, first_sample):
    assert night(GOOD, *GATE, f"data.max_samples={first_sample}").status == 0
    assert night([10] * 20, *GATE).status == 3
    assert night([81] * 20, *GATE).status == 0


def test_only_a_new_breach_fails_and_a_correction_holds_for_the_baseline(run):
    def night(breaches, *settings):
        answers = [bank_row(i, grounded=int(i not in breaches)) for i in range(30)]
        return run(*grade_settings(answers), *GATE, *settings)

    assert night({0}, "compare.accept=true").status == 0
    assert "1 more than for the result of" in night({0, 1}).results["gate"]["reason"]
    Path("labels.csv").write_text(
        "id,label,how\nr5,0,picked\nr6,0,picked\nr7,0,picked\nr8,0,picked\n"
    )
    assert night({2}, "labels=labels.csv", "compare.tolerance=0.05").status == 0


def test_each_nights_answers_have_the_whole_budget(night):
    priced = "provider.input_price=0", "provider.output_price=1000", "provider.max_tokens=60"
    cost = night([80] * 6, *priced).results["usage"]["cost"]
    limit = f"max_cost={cost + 0.07:.3f}"
    assert f"is left of {limit}, which is not" not in night([81] * 6, *priced, limit, ESTIMATE).out
    second = night([81] * 6, *priced, limit)
    assert (second.status, second.results["usage_total"]["cost"]) == (0, pytest.approx(2 * cost))
    stopped = night([82] * 20, *priced, limit)
    again = night(good_rows([82] * 20)[::-1], *priced, limit)
    assert (stopped.status, again.status, again.results["usage"]["calls"]) == (2, 2, 0)
    assert night([83] * 6, *priced, limit).status == 0


def test_clearing_old_results(night):
    folder = night(GOOD, *GATE).folder
    night(BROKEN, *GATE)
    shutil.rmtree(folder / "history")
    gone = night([50] * 20, *GATE)
    assert (gone.status, "0001 is gone" in gone.err) == (1, True)
    (folder / "history.jsonl").unlink()
    assert len(history(night([50] * 20, *GATE))) == 1


def test_a_result_from_before_there_was_a_history_is_kept(night):
    first = night(GOOD)
    stored = {name: value for name, value in first.results.items() if name != "history"}
    (first.folder / "results.json").write_text(json.dumps(stored))
    shutil.rmtree(first.folder / "history")
    (first.folder / "history.jsonl").unlink()
    second = night(BROKEN, *GATE)
    assert (second.status, "0.80 to 0.52" in second.out) == (3, True)
    assert json.loads((second.folder / "history/0001/results.json").read_text()) == stored


def test_a_comparison_of_systems_has_a_history_and_test_cases(run):
    data_file([row | {"response": "Old, quality=5"} for row in good_rows(GOOD)], "old.jsonl")
    for quality in (8, 2):
        answer = {"response": f"New, quality={quality}", "category": "<\x1b&"}
        data_file([row | answer for row in good_rows(GOOD)], "new.jsonl")
        systems = "compare.systems=[old.jsonl,new.jsonl]"
        result = run("task=compare", systems, "aggregator=direct", "compare.gate=not_worse")
    assert "The win rate of new went from 100.0% to 0.0%" in result.out
    gate, *cases = problems(result).values()
    assert (gate[0], len(cases)) == ("failure", 20)
    assert all(kind == "failure" and text.startswith("old won.") for kind, text in cases)


def test_a_detect_run_has_a_history_test_cases_and_a_cost(run):
    for quality in (9, 1):
        answers = [{"id": f"<\x1b&{i}", "response": f"quality={quality} ({i})"} for i in range(8)]
        settings = *data_file(answers), "detect.pack=helpfulness", "detect.max_flag_rate=0.5"
        result = run("task=detect", *settings, "provider.input_price=1", "provider.output_price=1")
    assert "The pass rate went from 100.0% to 0.0%" in result.out
    assert problems(result)["< &0"][0] == "failure"
    assert result.results["cost_of_1000"] == pytest.approx(result.results["usage"]["cost"] * 125)


def test_collect_lists_runs_by_time_with_the_part_of_a_path_that_differs(run):
    Path(folder := "a-long-name-" * 6).mkdir()
    Path("rubric.yaml").write_text(ONE_CRITERION)
    for name, score in (("mon", 20), ("tue", 50), ("fri", 90), ("mon", 20)):
        Path(folder, name).mkdir(exist_ok=True)
        data = data_file(good_rows([score] * 3), f"{folder}/{name}/answers.jsonl")
        run("task=grade", "grade.rubric=rubric.yaml", *data)
    found = re.findall(r"\d{4}-\d\d-\d\d +…/(\w+)/answers.jsonl +3 +(\S+)", run("task=collect").out)
    assert found == [("mon", "0.20"), ("tue", "0.50"), ("fri", "0.90")]


@pytest.mark.parametrize("names", [["app"], ["app", "other"]])
def test_collect_gives_the_scores_of_graded_systems(night, run, names):
    Path("systems.yaml").write_text("\n".join(f"{n}: {{file: answers.jsonl}}" for n in names))
    night([70] * 3, "compare.systems=systems.yaml")
    shown = run("task=collect").out
    assert ("1 run of task=grade" in shown, "0.70" in shown, "Win" in shown) == (True, True, False)


@pytest.mark.parametrize(
    ("change", "systems"),
    [("grade.threshold=0.4", ()), ("provider.model=other", ("compare.systems=systems.yaml",))],
)
def test_other_settings_are_no_way_past_the_gate(night, change, systems):
    Path("systems.yaml").write_text("app: {file: answers.jsonl}")
    gate = *GATE, *systems
    first = night(GOOD, *gate)
    assert night(GOOD, *gate, "grade.threshold=0.3").status == 0  # As in a first night's sweep.
    shutil.rmtree(next(p for p in first.folder.parent.iterdir() if p != first.folder))
    for scores in (BROKEN, [11, *BROKEN[1:]]):
        result = night(scores, *gate, change)
        assert (result.status, "compare.accept=true" in result.out) == (2, True)
        assert first.folder.name in result.results["gate"]["reason"]
    assert night([79] * 20, *gate, change, "compare.accept=true").status == 0
    assert [night(scores, *gate, change).status for scores in (GOOD, BROKEN)] == [0, 3]


def test_a_trial_of_other_settings_with_no_gate_sets_no_lower_bar(night):
    change = "grade.threshold=0.4"
    night(GOOD, *GATE)
    night(BROKEN, change)
    assert night([11, *BROKEN[1:]], *GATE, change).status == 2


def test_one_more_system_is_no_way_past_the_gate(night):
    gate, systems = (*GATE, "compare.systems=systems.yaml"), Path("systems.yaml")
    systems.write_text("app: {file: answers.jsonl}")
    night(GOOD, *gate)
    data_file(good_rows(GOOD), "other.jsonl")
    systems.write_text("app: {file: answers.jsonl}\nother: {file: other.jsonl}")
    assert night(BROKEN, *gate).status == 2


def test_other_data_and_other_systems_have_a_first_night_of_their_own(night):
    Path("systems.yaml").write_text("app: {file: answers.jsonl}")
    data_file(good_rows(BROKEN), "other.jsonl")
    others = ("data.path=other.jsonl", "compare.systems=systems.yaml", "data.shard=1/2")
    night(GOOD, *GATE)
    assert [night(BROKEN, *GATE, other).status for other in others] == [0, 0, 0]


def test_a_history_with_bare_cr_line_ends_is_not_taken_for_an_empty_one(night):
    night(GOOD, *GATE)
    path = night([81] * 20, *GATE).folder / "history.jsonl"
    path.write_bytes(saved := path.read_bytes().replace(b"\n", b"\r"))
    result = night(BROKEN, *GATE)
    assert (result.status, path.read_bytes()) == (1, saved)
    assert "history.jsonl has CR line ends" in result.err
    path.write_bytes(saved.replace(b"\r", b"\r\n"))
    assert night(BROKEN, *GATE).status == 3
