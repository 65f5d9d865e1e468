"""Tables, knockouts and named systems from Python."""

import json
from pathlib import Path

import pandas
import pytest

from dualjudge import Judge
from dualjudge.errors import InputError, JudgeError
from dualjudge.judging import Direct
from tests.support.runs import rows

QUESTIONS = [f"Question {i}?" for i in range(12)]


@pytest.fixture
def direct(provider):
    return Judge(provider, aggregator=Direct(), orders="one")


def test_a_dataframe_and_dicts_are_judged_as_a_file_is(direct):
    data = rows(4)
    data[2] |= {"response_a": "quality=5", "response_b": "quality=4", "label": None}

    records = direct.compare_all(pandas.DataFrame(data))

    assert records == direct.compare_all(data)
    frame = records.to_frame()
    assert list(frame.winner) == ["A", "B", "A", "B"]
    assert list(frame.id) == ["p0", "p1", "p2", "p3"]
    assert records[0].verdict.reason == frame.reason[0] == "One is better."
    records.reverse()
    assert len(records.preferences()) == 4
    assert records.preferences(min_margin=0.2)[1:] == [
        {"prompt": row["question"], "chosen": row["response_b"], "rejected": row["response_a"]}
        for row in data[1::2]
    ]


@pytest.mark.parametrize("pairs", [[{}], [("q", "a", "b")], [{"question": "q"}], 7])
def test_what_is_not_a_pair_is_refused(direct, pairs):
    with pytest.raises(InputError, match="pair 1"):
        direct.compare_all(pairs)


def test_messages_are_judged_as_their_conversation(direct, server):
    history = [("user", "Hi"), ("assistant", "Hello"), ("user", "Why?")]
    messages = [{"role": role, "content": text} for role, text in history]

    record = direct.compare(messages, [{"role": "assistant", "content": "quality=9"}], "quality=2")

    assert record.verdict.winner == "A"
    assert server.calls[0].block("question") == "User: Hi\n\nAssistant: Hello\n\nUser: Why?"
    assert server.calls[0].block("response_a") == "quality=9"


@pytest.mark.parametrize("qualities", [[4], [3, 7, 5], [3, 1, 5, 2, 9], [6, 6]])
def test_best_of_takes_one_comparison_fewer_than_the_responses(provider, server, qualities):
    responses = [f"Number {i}, quality={q}" for i, q in enumerate(qualities)]

    best = Judge(provider, orders="one").best_of("Why?", responses)

    assert best.index == qualities.index(max(qualities))
    assert best.response == responses[best.index]
    assert len(best.records) == server.steps["comparison"] == len(responses) - 1
    assert server.steps["criteria"] == min(1, len(responses) - 1)


def test_best_of_names_no_winner_after_a_failure(direct, server):
    server.script = lambda call: "No idea."

    with pytest.raises(JudgeError):
        direct.best_of("Why?", ["a", "b"])


def test_systems_are_compared_and_gated(direct):
    lines = [{"question": question, "answer": "quality=2"} for question in QUESTIONS]
    Path("bad.jsonl").write_text("\n".join(map(json.dumps, lines)))
    systems = {
        "old": ["quality=5"] * 12,
        "new": lambda question: f"{question} quality=8",
        "bad": "bad.jsonl",
    }

    result = direct.compare_systems(systems, QUESTIONS)

    assert list(result.to_frame().index) == ["new", "old", "bad"]
    assert (result.answers["new"].answered, len(result.records)) == (12, 24)
    assert {"prompt": QUESTIONS[0], "chosen": "Question 0? quality=8", "rejected": "quality=5"} in (
        result.records.preferences()
    )
    result.assert_better("new")
    with pytest.raises(AssertionError, match="bad is worse than old: it won 0, lost 12"):
        result.assert_not_worse()


def test_a_function_is_called_again_although_there_is_a_cache(provider):
    judge = Judge(provider, aggregator=Direct(), orders="one", cache="cache.sqlite")

    def win_rate(quality):
        systems = {"old": ["quality=5"], "new": lambda question: f"quality={quality}"}
        return judge.compare_systems(systems, ["Why?"]).systems["new"].win_rate

    assert [win_rate(8), win_rate(2)] == [1, 0]


def test_a_list_of_answers_must_match_the_questions(direct):
    with pytest.raises(InputError, match="new's answers needs as many"):
        direct.compare_systems({"old": ["a"], "new": ["a", "b"]}, ["Why?"])


def test_a_system_may_be_a_table_which_is_joined_and_not_taken_in_order(direct, caplog):
    old = pandas.DataFrame({"question": ["Q", "R"], "answer": ["quality=2", "quality=8"]})
    new = [
        {"question": "R", "answer": "quality=9", "model": "acme/fake"},
        {"question": "Q", "answer": "quality=3", "model": "acme/fake"},
    ]

    assert direct.compare_systems({"old": old, "new": new}).systems["new"].win_rate == 1
    assert "The judge is the same model as new" in caplog.text


def test_the_log_says_why_answers_failed_and_what_the_judge_did_not_see(direct, caplog):
    systems = {"old": ["a"], "new": {"call": lambda question: 1 / 0, "prompt": "{document}"}}

    result = direct.compare_systems(systems, [{"question": "Sum up", "document": "Text"}])

    assert not result.gate("not_worse").passed
    assert "1 pair failed: new gave no answer: <lambda> raised ZeroDivisionError" in caplog.text
    assert "prompts have {document}, and the judge sees only the question" in caplog.text
    with pytest.raises(InputError, match="Pass them as `questions`"):
        direct.compare_systems({"old": str.upper, "new": str.lower})


def test_a_dict_of_columns_is_not_judged_as_one_conversation(direct):
    columns = {"question": ["Q", "R"], "response_a": ["a", "b"], "response_b": ["c", "d"]}

    with pytest.raises(InputError, match="could be columns"):
        direct.compare_all(columns)


def test_other_ways_to_pass_pairs_responses_and_models(direct, provider):
    Path("pairs.jsonl").write_text("\n".join(map(json.dumps, rows(2))))
    asked = ({"role": "user", "content": "Why?"},)

    assert [record.verdict.winner for record in direct.compare_all("pairs.jsonl")] == ["A", "B"]
    assert direct.best_of(asked, (f"quality={n}" for n in (2, 8))).index == 1
    assert direct.compare_systems({"old": ["a"], "new": provider}, ["Why?"]).answers["new"].answered
    with pytest.raises(InputError, match="For a model, pass"):
        direct.compare_systems({"old": ["a"], "new": "openai:gpt-6.1-terra"}, ["Why?"])
