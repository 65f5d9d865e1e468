"""What each provider sends to its service, and makes of the reply."""

import json

import pytest

from dualjudge.background import wait_for
from dualjudge.errors import InputError, JudgeError
from dualjudge.llm import Request, TransientError, Unreadable
from tests.support.calls import DIRECT, SCORES, ask
from tests.support.judge_server import CutOff, Json
from tests.support.services import KEY


def test_a_reply_comes_back_with_its_tokens_and_without_its_thinking(service):
    service.script = lambda call: "Hé"
    reply = ask(service.judge(), "Hello \ud83d")
    assert (reply.text, reply.cut_off, reply.refusal) == ("Hé", False, None)
    assert (reply.input_tokens, reply.output_tokens) == (100, 10)
    (call,) = service.calls
    assert call.prompt == "Hello \ufffd"
    assert service.model.removeprefix("mistral/") in (call.body.get("model") or call.path)
    assert "temperature" not in json.dumps(call.body)


@pytest.mark.parametrize("text", [None, '{"reason": "One'])
def test_a_reply_that_ran_out_of_tokens_is_cut_off(service, text):
    service.script = lambda call: CutOff(text)
    reply = ask(service.judge())
    assert (reply.text, reply.cut_off, reply.output_tokens) == (text or "", True, 10)


def test_a_limit_and_an_effort_reach_the_service(service):
    ask(service.judge(max_tokens=4321, reasoning_effort="high"))
    sent = json.dumps(service.calls[0].body)
    assert "4321" in sent
    assert '"high"' in sent or '"think": true' in sent


@pytest.mark.parametrize(
    "model", ["org/model", "gpt-5", "gpt-5-codex", "o3-mini", "openai/gpt-oss"]
)
def test_another_servers_model_is_not_judged_by_its_name(serve, model):
    server = serve("openai_compatible")
    ask(server.judge(model=model), "Hello")
    ask(server.judge(model=model, temperature=0, max_tokens=9), "Hello")
    plain, tuned = (call.body for call in server.calls)
    assert plain == {"model": model, "messages": [{"role": "user", "content": "Hello"}]}
    assert tuned == {**plain, "temperature": 0, "max_tokens": 9}


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_a_setting_that_the_model_is_known_to_refuse_costs_no_call(serve, kind):
    server = serve(kind)
    with pytest.raises(InputError, match=r"does not take provider\.temperature=0\.0\.$"):
        ask(server.judge(temperature=0, max_tokens=500))
    assert server.calls == []


@pytest.mark.parametrize(
    ("version", "path"),
    [
        (None, "/openai/v1/chat/completions"),
        ("2024-10-21", "/openai/deployments/my-judge/chat/completions?api-version=2024-10-21"),
    ],
)
def test_azure_calls_a_deployment_of_any_name(serve, version, path):
    server = serve("azure")
    judge = server.judge(
        model="my-judge", api_version=version, max_tokens=9, reasoning_effort="low"
    )
    ask(judge, schema=DIRECT.schema)
    (call,) = server.calls
    assert call.path == path
    assert (call.body["max_completion_tokens"], call.body["reasoning_effort"]) == (9, "low")
    assert server.schema_in(call)


def test_dashscope_turns_thinking_off_unless_told(serve):
    server = serve("dashscope")
    ask(server.judge(model="qwen3-32b"))
    ask(server.judge(enable_thinking=None))
    assert [call.body.get("enable_thinking") for call in server.calls] == [False, None]


def test_dashscopes_limit_covers_thinking(serve):
    server = serve("dashscope")
    for thinking in (False, True, None):
        ask(server.judge(enable_thinking=thinking, max_tokens=9))
    assert [call.body.get("max_completion_tokens") for call in server.calls] == [None, 9, 9]


def test_the_wire_request_is_what_a_call_sends_and_is_not_sent(service):
    judge, request = service.judge(max_tokens=2000), Request("Hi", DIRECT.schema, system="Be kind.")
    wire = wait_for(judge.wire_request(request))
    assert service.calls == []
    wait_for(judge.complete(request))
    (call,) = service.calls
    assert (wire.body, wire.url.endswith(call.path)) == (call.body, True)
    assert "Be kind." in json.dumps(call.body)


def _chat(body, **choice):
    return {**body, "choices": [{**body["choices"][0], **choice}]}


@pytest.mark.parametrize(
    ("kind", "refuse", "cause"),
    [
        (
            "openai",
            lambda b: _chat(b, message={"content": None, "refusal": "I can't."}),
            "I can't.",
        ),
        ("azure", lambda b: _chat(b, finish_reason="content_filter"), "content_filter"),
        ("openai_compatible", lambda b: _chat(b, finish_reason="content_filter"), "content_filter"),
        ("anthropic", lambda b: {**b, "stop_reason": "refusal"}, "refus"),
        ("anthropic", lambda b: {**b, "stop_reason": "refusal", "content": []}, "refus"),
        ("gemini", lambda b: {**b, "candidates": [{"finishReason": "SAFETY"}]}, "SAFETY"),
        (
            "gemini",
            lambda b: {
                "promptFeedback": {"blockReason": "PROHIBITED_CONTENT"},
                "usageMetadata": {"promptTokenCount": 100, "totalTokenCount": 100},
            },
            "refused",
        ),
    ],
)
def test_a_refusal_is_billed_and_is_no_answer(serve, kind, refuse, cause):
    server = serve(kind)
    server.script = lambda c: Json(200, refuse(server.reply_body(c, json.dumps(SCORES), False)))
    reply = ask(server.judge(input_price=1, output_price=1), schema=DIRECT.schema)
    assert reply.cost >= 100e-6
    with pytest.raises(Unreadable, match="refused") as raised:
        DIRECT.read(reply)
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("old", "words"), [(False, 300), (True, 300), (True, 195)], ids=["refuses", "cuts", "shifts"]
)
def test_a_prompt_past_ollamas_context_fails_and_says_so(serve, old, words):
    server = serve("ollama")
    server.counts_words, server.old = True, old
    with pytest.raises(JudgeError, match=r"too long for gemma4.*num_ctx") as raised:
        ask(server.judge(num_ctx=200), "word " * words)
    assert not isinstance(raised.value, TransientError)
    assert ask(server.judge(num_ctx=400), "word " * words).input_tokens == words


@pytest.mark.parametrize("piece", ["word ", "这是一个句子。", '"k":1,'])
def test_a_server_that_read_fewer_tokens_than_the_prompt_can_have_cut_it(serve, piece):
    server = serve("openai_compatible")
    usage = {"prompt_tokens": 2050, "completion_tokens": 10, "total_tokens": 2060}
    server.script = lambda call: Json(200, {**server.reply_body(call, "Hi", False), "usage": usage})
    assert ask(server.judge(), piece * 600).text == "Hi"
    with pytest.raises(JudgeError, match="read 2,050 tokens of at least"):
        ask(server.judge(), piece * 5000)


def test_a_key_that_a_reply_quotes_is_hidden(service):
    service.script = lambda call: f"You sent {KEY}."
    hidden = "***" if service.key_variable else KEY
    assert ask(service.judge()).text == f"You sent {hidden}."
