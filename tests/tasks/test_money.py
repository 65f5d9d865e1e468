"""Spend, `max_cost` and `task=estimate`."""

import json
import re
import time
from pathlib import Path

import pytest

from dualjudge import Judge, Pair
from dualjudge.llm import OpenAICompatible, OverBudget, Provider, Reply
from dualjudge.llm.middleware import retries
from dualjudge.llm.provider import Price
from dualjudge.report.wording import dollars
from tests.support.judge_server import Json, honest_answer
from tests.support.runs import data_file, rows

# The fake judge writes 10 tokens a call, so a call costs a cent.
PRICED = ("provider.input_price=0", "provider.output_price=1000")


def estimated(result):
    """The lower and upper bound in each row of the estimate's table."""
    lines = re.findall(r"^(calls|tokens \w+|cost) +\$?([\d.,]+) +\$?([\d.,]+)$", result.out, re.M)
    return {name: tuple(float(n.replace(",", "")) for n in ends) for name, *ends in lines}


def test_the_progress_bar_and_the_summary_show_the_cost(run):
    result = run(*PRICED, "max_cost=5")
    assert result.results["usage"]["cost"] == pytest.approx(0.48)
    assert "$0.48 of $5.00" in result.err
    assert "$0.48 on this run so far, of max_cost=5" in result.out


def test_an_unknown_price_is_never_shown_as_zero(run):
    result, estimate = run(), run("task=estimate", "seed=1", "cache=false")
    assert (result.results["usage"]["cost"], result.results["usage_total"]["cost"]) == (None, None)
    assert "cost unknown" in result.err
    assert "cost unknown" in result.out
    assert re.search(r"cost +unknown +unknown", estimate.out)
    assert "$" not in result.out + result.err + estimate.out


@pytest.mark.parametrize(
    ("amount", "shown"),
    [(0, "$0.00"), (0.000012, "$0.000012"), (0.0423, "$0.042"), (1234.5, "$1,234.50")],
)
def test_a_small_cost_is_not_rounded_to_zero(amount, shown):
    assert dollars(amount) == shown


@pytest.mark.parametrize("task", ["judge", "criteria", "estimate"])
def test_max_cost_with_no_price_is_an_error(run, server, task):
    result = run("max_cost=1", f"task={task}")
    assert (result.status, server.calls) == (1, [])
    assert "provider.input_price" in result.err
    assert not Path("outputs").exists()


@pytest.mark.parametrize("shape", ["mode=per_sample", "mode=category", "method=sequential"])
def test_max_cost_holds_across_invocations_and_a_higher_one_resumes(run, server, shape):
    command = (*data_file(rows(40)), *PRICED, shape)
    stopped = run(*command, "max_cost=0.505")
    counts = stopped.results["counts"]
    assert (stopped.status, counts["failed"], len(server.calls)) == (2, 0, 50)
    assert counts["scored"] >= 5, "the money went on pairs that were never finished"
    assert "Raise it to go on" in stopped.out

    assert (run(*command, "max_cost=0.505").status, len(server.calls)) == (2, 50)

    resumed = run(*command, "max_cost=10")
    assert (resumed.status, resumed.folder) == (0, stopped.folder)
    assert len({call.prompt for call in server.calls}) == len(server.calls)
    assert resumed.results["usage_total"]["cost"] == pytest.approx(len(server.calls) / 100)


def test_cheap_early_calls_do_not_let_expensive_ones_exceed_the_budget(run, server):
    def thinks_long_on_responses(call):
        if call.step in ("comparison", "direct"):
            time.sleep(0.1)
            body = server.reply_body(call, json.dumps(honest_answer(call)), False)
            return Json(200, {**body, "usage": {"prompt_tokens": 100, "completion_tokens": 200}})
        return None

    server.script = thinks_long_on_responses
    run(*data_file(rows(100)), *PRICED, "mode=category", "provider.concurrency=64", "max_cost=3")
    assert 10 < server.steps["comparison"] + server.steps["direct"] <= 3 / 0.2


@pytest.mark.parametrize("body", [{}, {"choices": []}], ids=["prompt cut", "no reply"])
def test_a_reply_that_is_billed_and_cannot_be_used_counts(run, server, monkeypatch, body):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)
    usage = {"prompt_tokens": 2048, "completion_tokens": 10}
    server.script = lambda c: Json(
        200, {**server.reply_body(c, "Hi", False), "usage": usage, **body}
    )
    data = data_file([{**row, "question": row["question"] + " word" * 3000} for row in rows(2)])
    result = run(*data, *PRICED)
    assert result.results["counts"]["failed"] == 2
    assert result.results["usage"]["cost"] == pytest.approx(len(server.calls) / 100)


def test_a_large_budget_does_not_reduce_concurrency(run, server):
    server.latency = 0.1
    run(*data_file(rows(20)), *PRICED, "max_cost=100")
    assert server.most_in_flight > 4


def test_what_is_cached_needs_no_budget(run, server):
    run(*PRICED)
    assert run(*PRICED, "max_cost=0", "aggregator=crisp").status == 0
    assert run(*PRICED, "max_cost=0", "scale=1-5").status == 2
    assert len(server.calls) == 48


def test_calls_made_before_a_price_was_given_count_against_max_cost(run, server):
    run("data.max_samples=4")
    run(*PRICED, "max_cost=0.305")
    assert len(server.calls) == 30


def test_a_judge_that_reports_no_tokens_still_spends_its_budget():
    class Silent(Provider):
        model = "silent"

        def price(self):
            return Price(1000, 1000)

        async def complete(self, request):
            return Reply("No.")

    judge = Judge(Silent(), max_cost=10)
    with pytest.raises(OverBudget):
        judge.compare_all([Pair(f"Question {i}", "a", "b") for i in range(50)])
    assert 8 < judge.usage.cost <= 10


def test_max_cost_from_python(server):
    judge = Judge(
        OpenAICompatible("fake", server.url, input_price=0, output_price=1000), max_cost=0.075
    )
    assert judge.compare("Why?", "a", "b").status == "ok"
    with pytest.raises(OverBudget):
        judge.compare("How?", "a", "b")
    assert judge.usage.calls == len(server.calls) == 7


@pytest.mark.parametrize(
    ("settings", "calls"),
    [
        ("", (48, 8 * (4 + 3 * 2))),
        ("scale=1-5", (48, 8 * (4 + 3 * 2))),
        ("method=sequential", (8 * (4 + 1 + 3), 8 * (4 + 3 * (1 + 21)))),
        ("mode=category", (32 + 3 * 2, 32 + 3 * 3 * 2)),
        ("aggregator=direct orders=one", (8, 8)),
        ("aggregator=crisp data.max_samples=2", (8, 2 * (2 + 3 * 2))),
    ],
)
def test_an_estimates_range_contains_the_runs_real_usage(run, server, settings, calls):
    result = run("task=estimate", *PRICED, *settings.split())
    assert (result.status, server.calls, list(Path().iterdir())) == (0, [], [])
    figures = estimated(result)
    assert figures["calls"] == calls
    assert figures["cost"] == pytest.approx([n / 1000 for n in figures["tokens out"]], rel=0.05)

    run(*settings.split())
    assert len(server.calls) == calls[0]
    characters = sum(len(call.prompt) for call in server.calls)
    assert figures["tokens in"][0] < characters / 4 < figures["tokens in"][1]


def test_an_estimates_upper_bound_is_the_worst_case(run, server):
    def seven_and_inconsistent(call):
        if call.step == "criteria":
            return {"criteria": [{"name": name} for name in "abcdefg"]}
        if call.step == "weights":
            return {"comparisons": [{**c, "score": 9} for c in honest_answer(call)["comparisons"]]}
        return None

    server.script = seven_and_inconsistent
    most = estimated(run("task=estimate", "data.max_samples=2"))["calls"][1]
    assert run("data.max_samples=2").results["usage"]["calls"] == most


@pytest.mark.parametrize("mode", ["per_sample", "category"])
def test_an_estimate_leaves_out_what_is_cached_or_judged_and_changes_nothing(run, server, mode):
    run(f"mode={mode}", "aggregator=fuzzy")
    files = {path: path.read_bytes() for path in Path("outputs/default").rglob("*.*")}
    result = run(f"mode={mode}", "task=estimate")
    assert estimated(result)["calls"] == (16, 16)
    assert f"Cached  {len(server.calls)} replies" in result.out
    assert files == {path: path.read_bytes() for path in Path("outputs/default").rglob("*.*")}

    assert run(f"mode={mode}").results["usage"]["calls"] == 16
    finished = run(f"mode={mode}", "task=estimate", "cache=false")
    assert estimated(finished)["calls"] == (0, 0)
    assert "0 of 8 pairs to judge" in finished.out


def test_an_estimate_counts_a_question_that_pairs_share_once(run):
    data = data_file([{**row, "question": "The same?"} for row in rows(5)])
    assert estimated(run(*data, "task=estimate", "cache=false"))["calls"][0] == 2 + 5 * 4


def test_an_estimate_uses_the_runs_own_replies_and_checks_the_budget(run):
    command = (*data_file(rows(16)), *PRICED)
    run(*command, "data.max_samples=6")
    result = run(*command, "task=estimate", "max_cost=0.5")
    assert estimated(result)["tokens out"] == (400, 1500)
    assert "$0.14 is left of max_cost=0.5, which is not enough" in result.out
    result = run(*PRICED, "task=estimate", "max_cost=9", "provider.max_tokens=10000")
    assert "is not enough: one reply of provider.max_tokens costs $10.00" in result.out


def test_an_estimate_needs_no_key_and_knows_listed_prices(run):
    result = run("task=estimate", "provider=openai", "provider.model=gpt-4o-mini")
    assert "$0.15 in and $0.60 out" in result.out
    assert 0 < estimated(result)["cost"][0] < estimated(result)["cost"][1] < 0.1


def test_an_estimate_gives_one_figure_where_both_ends_are_the_same(run):
    Path("rubric.yaml").write_text("criteria: [{name: Right, weight: 1}]")
    result = run("task=estimate", "mode=category", "mode.criteria_config=rubric.yaml")
    assert re.search(r"aggregator=cascade: \d+ calls", result.out)


def test_an_estimate_says_what_the_cascade_and_batches_would_save(run):
    command = ("task=estimate", "provider=openai", "provider.model=gpt-6.1-terra")
    result = run(*command)
    offers = dict(re.findall(r"(\S+=\S+(?: provider\S+)?): \$([\d.]+) to", result.out))
    batched = run(*command, "provider.batch_api=true")
    assert float(offers["provider.batch_api=true"]) == estimated(batched)["cost"][0]
    assert "about 50% less" in result.out
    assert "batch_api" not in batched.out
    both, cascade = (
        float(offers[f"aggregator=cascade{s}"]) for s in (" provider.batch_api=true", "")
    )
    assert both < cascade < estimated(result)["cost"][0]
    assert "days old" in result.out
