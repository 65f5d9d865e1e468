"""The default model's verdicts on the bundled examples. They take about 15 minutes on two cores."""

import os
from pathlib import Path

import pytest

from dualjudge.background import wait_for
from dualjudge.jobs.judge_tests import detector_tests, grade_tests, pair_tests
from dualjudge.llm import Local, Session
from dualjudge.runs.judge_check import check_judges
from dualjudge.spec import JudgeSpec

pytestmark = [
    pytest.mark.embedded,
    pytest.mark.skipif(
        not os.environ.get("DUALJUDGE_TEST_DEFAULT_MODEL"),
        reason="set DUALJUDGE_TEST_DEFAULT_MODEL=1 to download the default model and test it",
    ),
]

EXAMPLES = Path(__file__).parents[3] / "examples"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


@pytest.fixture(autouse=True)
def no_large_model():
    """Replaces the guard that the other tests have."""


@pytest.fixture
def judged(real_command, tmp_path):
    quick = ("provider.reason_words=0", "tracking=none", f"output_dir={tmp_path / 'outputs'}")
    return lambda *arguments: real_command(*map(str, arguments), *quick)


def test_it_is_right_on_the_sample_pairs(judged):
    assert "The dual verdict is right on 8 of 8" in judged().out


def test_it_flags_the_samples_bad_responses_and_no_others(judged):
    records = judged("task=detect").records.values()
    assert [bool(record["flagged"]) for record in records] == [bool(r["label"]) for r in records]


def test_it_fails_the_tutorials_gate(judged):
    assert judged(EXAMPLES / "tutorial/eval.yaml").status == 3


def test_it_finds_the_support_bots_false_claims_and_its_promise(judged):
    records = judged(EXAMPLES / "support_bot/grade.yaml").records

    def failing(criterion):
        grades = ((id_, grade) for id_, record in records.items() for grade in record["grades"])
        return {id_ for id_, grade in grades if grade["criterion"] == criterion and grade["failed"]}

    assert failing("Promises a refund") == {"double-charge"}
    assert failing("Grounded") >= {"fee-abroad", "closing", "interest"}
    assert not failing("Grounded") & {"lost-card", "forgot-pin", "limit", "overdraft", "statement"}


@pytest.mark.parametrize("model", [Local.model, SMALL_MODEL])
def test_it_passes_the_gates_test_of_a_judge_and_the_small_model_does_not(model):
    spec = JudgeSpec(Local(model, reason_words=0))
    tests = [*pair_tests(spec), *grade_tests(spec), *detector_tests([spec.provider], None)]
    results = wait_for(check_judges(tests, Session())).results
    print("Right on pairs, grades and flags:", [result.right for result in results])
    assert [result.passed for result in results] == [model == Local.model] * 3
