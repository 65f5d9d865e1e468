import socket
import time

import pytest

from dualjudge.background import together, wait_for
from dualjudge.errors import InputError, JudgeError, RunStopped
from dualjudge.llm import OpenAI, OpenAICompatible, Reply, Request, TransientError, provider_named
from dualjudge.llm.pacing import MAX_TRIES, Limited, Retrying
from tests.support.judge_server import CutOff, Fault, Raw

KEY = "sk-made-up-for-this-test"


def ask(provider, prompt="Hello"):
    return wait_for(provider.complete(Request(prompt)))


def test_only_the_model_and_the_prompt_are_sent_unless_more_is_set(server, provider):
    server.script = lambda call: "Hi"
    assert ask(provider) == Reply("Hi", input_tokens=100, output_tokens=10, cost=None)
    ask(OpenAICompatible("org/model", server.url + "/", temperature=0, reasoning_effort="low"))
    plain, tuned = (call.body for call in server.calls)
    assert plain == {"model": "fake", "messages": [{"role": "user", "content": "Hello"}]}
    assert tuned == {**plain, "model": "org/model", "temperature": 0, "reasoning_effort": "low"}


@pytest.mark.parametrize("model", ["gpt-5", "gpt-5-codex", "o3-mini"])
def test_another_servers_model_is_not_judged_by_its_name(server, model):
    ask(OpenAICompatible(model, server.url, temperature=0, max_tokens=9))
    assert server.calls[0].body.keys() == {"model", "messages", "temperature", "max_tokens"}


@pytest.mark.parametrize(
    "settings", [{"base_url": "http://me:sk-1@127.0.0.1/v1"}, {"api_key_env": "sk-1"}]
)
def test_a_key_is_no_setting(server, settings):
    with pytest.raises(ValueError, match="the key"):
        OpenAICompatible(**{"model": "fake", "base_url": server.url, **settings})


def test_a_reply_that_spent_its_tokens_on_thinking_is_cut_off(server, provider):
    server.script = lambda call: CutOff(None)
    reply = ask(provider)
    assert (reply.text, reply.cut_off) == ("", True)


def test_openai_sends_its_key_and_knows_its_prices(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.script = lambda call: "Hi"
    assert 0 < ask(provider_named("openai")).cost < 0.01
    assert ask(provider_named("openai:ft:unheard-of")).cost is None
    assert [call.body["model"] for call in server.calls] == [OpenAI.model, "ft:unheard-of"]
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"


def test_another_server_never_gets_the_openai_key(server, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    ask(provider)
    assert KEY not in str(server.calls[0].headers)


def test_a_missing_key_is_named(server):
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        OpenAI(base_url=server.url).check()


@pytest.mark.parametrize(
    ("answer", "kind", "cause"),
    [
        (Fault(401, f"Incorrect API key provided: {KEY}"), RunStopped, "refused the key"),
        (
            Fault(404, "no such model", "model_not_found"),
            RunStopped,
            "provider.model=fake or provider.base_url",
        ),
        (Fault(429, "Check your plan", "insufficient_quota"), RunStopped, "out of quota"),
        (Fault(429, "Slow down"), TransientError, "Slow down"),
        (Fault(503), TransientError, "503"),
        (Raw(b""), TransientError, "the call failed"),
        (Raw(b"HTTP/1.0 200 OK\r\n\r\n<html>A proxy's page</html>"), TransientError, "failed"),
        (Fault(400, "maximum context length is 8 tokens"), JudgeError, "context length"),
    ],
)
def test_a_fault_is_sorted_by_what_should_follow(
    server, provider, monkeypatch, answer, kind, cause
):
    monkeypatch.setenv("OPENAI_COMPATIBLE_API_KEY", KEY)
    server.script = lambda call: answer
    with pytest.raises(kind, match=cause) as raised:
        ask(provider)
    assert raised.type is kind
    assert KEY not in str(raised.value)
    assert len(server.calls) == 1, "LiteLLM retried by itself"


def test_nothing_listening_stops_the_run():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}/v1"
        with pytest.raises(RunStopped, match="Can't connect"):
            ask(OpenAICompatible("fake", url))


def test_a_slow_call_times_out(server):
    server.latency = 5
    with pytest.raises(TransientError, match=r"provider\.timeout=0\.2"):
        ask(OpenAICompatible("fake", server.url, timeout=0.2))


def test_a_passing_fault_is_retried_no_sooner_than_the_service_asks(server, provider):
    arrivals = []

    def script(call):
        arrivals.append(time.monotonic())
        return Fault(429, headers={"Retry-After": "0.3"}) if len(arrivals) == 1 else "Hi"

    server.script = script
    assert ask(Retrying(provider, first_wait=0)).text == "Hi"
    assert arrivals[1] - arrivals[0] >= 0.3


def test_retries_end(server, provider):
    server.script = lambda call: Fault(500)
    with pytest.raises(JudgeError, match="something broke"):
        ask(Retrying(provider, first_wait=0))
    assert len(server.calls) == MAX_TRIES


def test_calls_in_line_are_not_made_once_the_run_must_stop_but_later_ones_are(server):
    limited = Limited(OpenAICompatible("fake", server.url, concurrency=2))
    server.script = lambda call: Fault(401)
    with pytest.raises(RunStopped):
        wait_for(together(*(limited.complete(Request(str(i))) for i in range(20))))
    assert len(server.calls) == 2
    server.script = lambda call: "Mended"
    assert ask(limited).text == "Mended"
