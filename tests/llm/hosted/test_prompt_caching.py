"""Marking what prompts share, for the services that cache only what is marked."""

import threading

import pytest

from dualjudge import Judge
from dualjudge.judging import Direct, Sequential
from dualjudge.llm import Anthropic, Request
from tests.support.calls import ask
from tests.support.judge_server import Fault, Json

LONG = "Why? " * 1000


@pytest.fixture
def claude(serve):
    server = serve("anthropic")
    return server, server.judge()


def marked(call):
    blocks = call.body["messages"][0]["content"]
    return "".join(block["text"] for block in blocks if "cache_control" in block)


def test_calls_that_share_a_question_mark_it_and_one_goes_first(claude):
    server, provider = claude
    server.latency = 0.05
    Judge(provider, aggregator=Direct()).compare(LONG, "quality=9", "quality=1")
    one, other = server.calls
    assert marked(one) == marked(other)
    assert marked(one).endswith(f"{LONG}\n</question>")
    assert one.prompt != other.prompt
    assert server.most_in_flight == 1


def test_a_prefix_too_short_to_be_cached_holds_no_call_back(claude):
    server, provider = claude
    both_there = threading.Barrier(2)

    def meet(call):
        both_there.wait(60)

    server.script = meet
    record = Judge(provider, aggregator=Direct()).compare("Why?", "quality=9", "quality=1")
    assert (record.status, len(server.calls)) == ("ok", 2)


def test_what_no_other_call_shares_is_not_marked_since_that_costs_more(claude):
    server, provider = claude
    Judge(provider, orders="one", method=Sequential()).compare(LONG, "quality=9", "quality=1")
    assert {call.step for call in server.calls if marked(call)} == {"weights"}


def test_other_services_get_plain_text(serve):
    server = serve("openai_compatible")
    Judge(server.judge()).compare(LONG, "quality=9", "quality=1")
    assert {type(call.body["messages"][0]["content"]) for call in server.calls} == {str}


def judge_pair(provider, question):
    return Judge(provider, aggregator=Direct()).compare(question, "quality=9", "quality=1")


@pytest.mark.parametrize("kind", ["openai", "azure"])
def test_openai_caches_only_a_question_that_another_call_will_read(serve, kind):
    server = serve(kind)
    server.latency = 0.05
    judge_pair(server.judge(), LONG)
    assert server.most_in_flight == 1
    one, other = (call.body for call in server.calls)
    start, rest = one["messages"][0]["content"]
    assert start == other["messages"][0]["content"][0]
    assert start["prompt_cache_breakpoint"] == {"mode": "explicit"}
    assert set(rest) == {"type", "text"}
    assert one["prompt_cache_key"] == other["prompt_cache_key"]
    ask(server.judge(), LONG)
    assert server.calls[-1].body["messages"][0]["content"] == LONG
    assert all(call.body["prompt_cache_options"] == {"mode": "explicit"} for call in server.calls)


def test_an_older_model_gets_no_field_for_caching(serve):
    server = serve("openai")
    judge_pair(server.judge(model="gpt-4o-mini"), LONG)
    assert "prompt_cache" not in str(server.calls)


def test_a_deployment_that_refuses_the_fields_is_called_without_them(serve):
    server = serve("azure")
    refusal = Fault(400, "Unknown parameter: prompt_cache_options")
    server.script = lambda call: refusal if "prompt_cache" in str(call.body) else None
    provider = server.judge()
    assert judge_pair(provider, LONG).status == "ok"
    assert [bool(server.schema_in(call)) for call in server.calls] == [True] * 3
    assert "refused explicit prompt caching" in provider.notes()[0]


def test_a_deployment_of_any_name_stops_paying_for_writes_once_it_is_billed_for_one(serve):
    server = serve("azure")
    usage = {"prompt_tokens": 100, "prompt_tokens_details": {"cache_write_tokens": 100}}
    server.script = lambda call: Json(200, {**server.reply_body(call, "", False), "usage": usage})
    provider = server.judge(model="mine", input_price=1, output_price=1)
    assert ask(provider).cost == pytest.approx(125e-6)
    ask(provider)
    assert ["prompt_cache_options" in call.body for call in server.calls] == [False, True]


@pytest.mark.parametrize(
    ("model", "is_cached"), [("claude-sonnet-5-5", True), ("claude-haiku-4-5", False)]
)
def test_each_model_has_its_own_shortest_cached_prefix(model, is_cached):
    for tokens in (600, 3000):
        request = Request("word " * tokens + "end", shared=tokens * 5 // 2)
        assert Anthropic(model).caches_prefix(request) == is_cached
