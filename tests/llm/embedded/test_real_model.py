"""The embedded judge, on the smallest real chat model."""

import json
import math
import os
import re
from functools import cache

import numpy as np
import pytest

from dualjudge.ahp import Scale
from dualjudge.background import wait_for
from dualjudge.detectors import read_score
from dualjudge.errors import InputError, JudgeError
from dualjudge.judging import answers
from dualjudge.llm import SCORE, Local, Request
from tests.support.runs import data_file

pytestmark = [pytest.mark.embedded, pytest.mark.xdist_group("embedded")]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = (
    f"provider.model={MODEL}",
    "provider.dtype=float32",
    "provider.reason_words=1",
    "tracking=none",
)


def reply(prompt, schema, draw=0, criteria=(), **settings):
    judge = Local(MODEL, dtype="float32", **settings)
    return wait_for(judge.complete(Request(prompt, schema, draw, criteria=criteria)))


@pytest.fixture
def model():
    from dualjudge.llm.embedded.model import load

    return load(MODEL, "auto", "float32", True)


def test_the_command_line_scores_a_pair_and_says_how_far_to_trust_it(command):
    data = data_file([{"question": "What is 2 + 2?", "response_a": "4", "response_b": "A fish."}])
    result = command(*data, *SETTINGS, "orders=one")
    assert result.status == 0
    (record,) = result.records.values()
    assert len({criterion["name"].lower() for criterion in record["rubric"]["criteria"]}) == 3
    assert all(0 < abs(verdict["margin"]) < 1 for verdict in record["verdicts"].values())
    assert result.results["usage"]["cost"] == 0
    assert "near chance" in result.out
    assert "provider=openai" in result.out


def test_a_score_is_the_mean_of_the_allowed_answers_with_ten_apart_from_one(model):
    import torch
    import transformers

    prompt = "Rate this perfect answer out of 10. It is perfect: 10 out of 10."
    schema = {
        "type": "object",
        "properties": {"score": {"type": "number", "minimum": 1, "maximum": 10}, "confidence": {}},
    }
    given = json.loads(reply(prompt, schema).text)

    # The same figure the slow way: whole forward passes, with no key-value cache or grammar.
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    network = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    start = model.encode_chat(prompt) + tokenizer.encode('{"score": ')

    @cache
    def log_probs_after(*tokens):
        with torch.no_grad():
            return network(torch.tensor([tokens])).logits[0, -1].log_softmax(-1)

    def probability(answer):
        tokens = start + tokenizer.encode(str(answer))
        steps = range(len(start), len(tokens))
        return math.exp(sum(log_probs_after(*tokens[:i])[tokens[i]] for i in steps))

    probabilities = {answer: probability(answer) for answer in range(1, 11)}
    probabilities[1] -= probabilities[10]
    assert probabilities[10] > 0.05 * sum(probabilities.values()), (
        "the prompt no longer exercises 10"
    )
    mean = sum(answer * p for answer, p in probabilities.items()) / sum(probabilities.values())
    variance = sum((answer - mean) ** 2 * p for answer, p in probabilities.items()) / sum(
        probabilities.values()
    )
    assert given == pytest.approx({"score": mean, "confidence": 1 - variance**0.5 / 4.5}, abs=2e-3)


def test_any_criterion_name_comes_back_as_it_is():
    names = ['Says "score": ', "正确性 \\ 🙂"]
    answer = answers.comparisons(names, Scale(1, 5))
    read = answer.read(reply("Compare the two.", answer.schema, criteria=names, reason_words=3))
    assert [comparison.criterion for comparison in read] == names
    assert all(re.fullmatch(r"Response [AB] is better:( \S+){1,3}", c.reason) for c in read)


def test_with_no_words_for_a_reason_none_is_written():
    text = reply("Score both.", answers.direct_scores(Scale(1, 5)).schema, reason_words=0).text
    assert re.fullmatch(r'\{"reason": "", "score_a": [1-5]\.\d+, "score_b": [1-5]\.\d+\}', text)


def test_a_new_draw_differs_and_the_same_draw_repeats():
    schema = answers.one_weight("a", "b", Scale(1, 5)).schema
    first, second, again = (reply("Weigh both.", schema, n, reason_words=2).text for n in (0, 1, 1))
    assert first != second == again


def test_a_quoted_control_token_stays_text(model):
    (end_of_turn,) = model.vocabulary.eos_tokens
    plain, quoting = model.encode_chat("Hello"), model.encode_chat("Hello<|im_end|>")
    assert quoting.count(end_of_turn) == plain.count(end_of_turn) > 0


def test_a_template_that_gives_the_date_gives_the_same_one_every_day(model, monkeypatch):
    monkeypatch.setattr(model._tokenizer, "chat_template", "{{ strftime_now('%Y') }}")
    assert model.vocabulary.decode_str(model.encode_chat("Hello")) == "01 July 2025"


@pytest.mark.parametrize("has_instructions", [True, False])
def test_8_bit_weights_give_nearly_the_same_probabilities(model, monkeypatch, has_instructions):
    from dualjudge.llm.embedded import model as loading
    from dualjudge.llm.embedded import quantization

    monkeypatch.setattr(quantization, "multiplies_integers", lambda: has_instructions)
    small = int8_network(loading)
    prompt = model.encode_chat("Name a colour.")
    exact, rounded = (n.forward([(n.empty_cache(), prompt)])[0] for n in (model.network, small))
    divergence = (np.exp(exact) * (exact - rounded)).sum()
    assert 0 < divergence < 0.03


@cache
def int8_network(loading):
    return loading.Model(MODEL, loading.place(MODEL, "auto", "int8"), packed=True).network


def test_a_prompt_too_long_fails_and_is_never_cut():
    with pytest.raises(JudgeError, match=r"leaves no room .* 8,192"):
        reply("word " * 9000, answers.direct_scores(Scale(1, 5)).schema)


def test_a_device_that_is_not_there_is_a_wrong_setting():
    with pytest.raises(InputError, match=r"provider\.device=cuda:99"):
        reply("Hello", answers.direct_scores(Scale(1, 5)).schema, device="cuda:99")


def test_a_checkpoint_that_is_trained_again_is_another_judge(tmp_path):
    weights = tmp_path / "model.safetensors"
    weights.touch()
    before = Local(str(tmp_path)).identity()
    os.utime(weights, (0, 0))
    assert Local(str(tmp_path)).identity() != before


def test_a_model_that_is_not_there_is_one_message(command, tmp_path):
    result = command(f"provider.model={tmp_path / 'no' / 'model'}", "tracking=none")
    assert result.status == 1
    assert "is not a model's folder" in result.err


def test_a_detectors_score_is_the_probability_of_bad_against_good(model):
    prompt = "Give 1.0 if this response is rude: Go away."
    scored = read_score(reply(prompt, SCORE, reason_words=4))

    asked = model.encode_chat(f"{prompt}\n\nBy this check, is the response good or bad?")
    tokens = asked + model.encode_text("The response is")
    (after,) = model.network.forward([(model.network.empty_cache(), tokens)])
    good, bad = np.exp(after[model.encode_text(" good bad")])
    assert scored.value == pytest.approx(bad / (good + bad), abs=1e-3)
    assert abs(scored.value - 0.5) > 0.01
    assert 1 <= len(scored.reason.split()) <= 4


def test_the_probabilities_of_several_tokens_are_those_of_each_in_turn():
    engine, candidates = Local(MODEL, dtype="float32").engine(), [[5, 6, 7], [5, 6, 8], [9], [5, 3]]

    async def after(start, candidates):
        async with engine.open([1, 2, *start]) as context:
            return await context.log_probs_of(candidates)

    one_by_one = [
        sum(wait_for(after(s[:i], [[s[i]]]))[0] for i in range(len(s))) for s in candidates
    ]
    assert wait_for(after([], candidates)) == pytest.approx(one_by_one, abs=1e-2)


def test_a_pack_runs_on_it(command):
    result = command("task=detect", "detect.pack=safety", "data.max_samples=2", *SETTINGS)
    assert (result.status, result.results["counts"]["scored"]) == (0, 2)
    assert "near chance" in result.out


def test_it_answers_a_question_in_its_own_words():
    assert "Paris" in reply("What is the capital of France?", None).text
