"""Marking what prompts share, for the service that caches only what is marked."""

import threading

import pytest

from dualjudge import Judge
from dualjudge.judging import Direct, Sequential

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
