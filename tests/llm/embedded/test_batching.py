"""Reuse and batching save work, and change no reply."""

import asyncio
import pickle
import re
from types import SimpleNamespace

import pytest

from dualjudge.ahp import Scale
from dualjudge.background import together, wait_for
from dualjudge.errors import JudgeError
from dualjudge.judging import answers
from dualjudge.llm import SCORE, Local, Request
from tests.llm.forking import in_children

pytestmark = [pytest.mark.embedded, pytest.mark.xdist_group("embedded")]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NEITHER = {"concurrency": 1, "reuse_tokens": 0}
PAIR = "Question: what is 2 + 2? Response A: 4. Response B: a fish. "
SCORES = answers.direct_scores(Scale(1, 10)).schema
REQUESTS = [
    Request(PAIR + "Compare them.", answers.comparisons(["Truth"], Scale(1, 10)).schema),
    Request(PAIR + "Score both.", SCORES),
    Request(PAIR + "Score both.", SCORES, draw=1),
    Request("Is this polite? " + "Thank you kindly. " * 140, SCORE),  # It takes two passes.
]


def local(model=MODEL, **settings):
    return Local(str(model), dtype="float32", reason_words=3, **settings)


def replies(judge, requests=REQUESTS):
    return [reply.text for reply in wait_for(together(*map(judge.complete, requests)))]


def assert_same(texts, others):
    number = r"\d+\.\d+"
    for text, other in zip(texts, others, strict=True):
        assert re.sub(number, "", text) == re.sub(number, "", other)
        ours, theirs = ([float(n) for n in re.findall(number, t)] for t in (text, other))
        assert ours == pytest.approx(theirs, abs=1e-3)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Makes the folder of a model with random weights, from a Transformers model type."""
    import torch
    import transformers
    from tokenizers.pre_tokenizers import ByteLevel

    # Loading the real model's vocabulary takes a second each time. This one has a few hundred
    # tokens, among them each word of the requests and of the chat template.
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    texts = [request.prompt for request in REQUESTS] + ["word word", tokenizer.chat_template]
    tokenizer = tokenizer.train_new_from_iterator(
        texts, vocab_size=1000, initial_alphabet=ByteLevel.alphabet(), show_progress=False
    )

    def make(kind="llama", **settings):
        config = transformers.AutoConfig.for_model(
            kind,
            vocab_size=len(tokenizer),
            hidden_size=32,
            intermediate_size=32,
            num_hidden_layers=2,
            num_attention_heads=4,
            num_key_value_heads=2,
            initializer_range=0.3,
            **settings,
        )
        folder = tmp_path_factory.mktemp(kind)
        torch.manual_seed(0)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return make


@pytest.fixture
def watch(monkeypatch):
    """Lists a judge's passes, each as its texts' (tokens in the cache, new tokens)."""

    def start(judge, before=lambda sizes: None):
        network, passes = judge.engine().model.network, []
        forward = network.forward

        def watched(reads):
            passes.append([(getattr(cache, "length", None), len(new)) for cache, new in reads])
            before(passes[-1])
            return forward(reads)

        monkeypatch.setattr(network, "forward", watched)
        return passes

    return start


def prefill(judge, *prompts):
    async def one(prompt):
        async with judge.engine().open(prompt):
            pass

    wait_for(together(*map(one, prompts)))


def test_replies_are_the_same_with_and_without_reuse_and_batching(watch, monkeypatch):
    # On the real model, a short prompt that takes two passes is much cheaper than a long one.
    monkeypatch.setattr("dualjudge.llm.embedded.engine._PREFILL_CHUNK", 64)
    monkeypatch.setattr("dualjudge.llm.embedded.engine._FIRST_BATCH", 4)
    requests = [*REQUESTS[:3], Request("Is this polite? " + "Thank you kindly. " * 20, SCORE)]
    expected, judge = replies(local(**NEITHER), requests), local()
    passes = watch(judge)
    assert_same(replies(judge, requests), expected)
    assert max(map(len, passes)) == len(requests)


@pytest.mark.parametrize(
    ("kind", "settings", "batched"),
    [
        ("qwen3", {"head_dim": 8}, True),
        ("gpt2", {}, True),
        ("mistral", {"sliding_window": 16}, False),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
        ("mamba", {}, False),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}, False),
    ],
)
def test_other_models_are_batched_or_go_one_at_a_time(tiny, watch, kind, settings, batched):
    folder = tiny(kind, **settings)
    expected, judge = replies(local(folder, **NEITHER)), local(folder)
    passes = watch(judge)
    assert_same(replies(judge), expected)
    assert (max(map(len, passes)) > 1) == batched


def test_the_same_requests_meet_in_the_same_passes(tiny, watch):
    folder, runs = tiny(), []
    for _ in range(2):
        judge = local(folder)
        passes = watch(judge)
        runs.append((replies(judge), list(passes)))
    assert runs[0] == runs[1]


def test_prompts_that_come_together_read_what_they_share_once(tiny, watch):
    judge = local(tiny())
    passes = watch(judge)
    prefill(judge, [7] * 600, [7] * 590 + [8] * 5, [7] * 600, [9] * 3)
    assert passes == [[(0, 512)], [(512, 88)], [(590, 5)], [(590, 10)], [(0, 3)]]


def test_the_first_item_finishes_before_the_last_has_taken_its_first_step(tiny):
    engine, steps = local(tiny()).engine(), []

    async def item(number):
        for step in range(3):
            async with engine.open([number, step, 7]) as context:
                for _ in range(5):
                    context.extend([7])
                    await context.log_probs()
            steps.append((number, step))

    wait_for(together(*map(item, range(8))))
    assert steps.index((0, 2)) < steps.index((7, 0))


def test_a_replys_latency_leaves_out_loading_the_model(tiny, monkeypatch):
    from dualjudge.llm.embedded import local as provider
    from dualjudge.llm.embedded import model

    clock, load = [0.0], model.load

    def load_for_a_minute(*arguments):
        clock[0] += 60
        return load(*arguments)

    monkeypatch.setattr(model, "load", load_for_a_minute)
    monkeypatch.setattr(provider, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    assert wait_for(local(tiny()).complete(REQUESTS[1])).seconds == 0
    assert clock == [60]


def test_the_oldest_prompt_is_forgotten_first(tiny, watch):
    judge = local(tiny(), reuse_tokens=400)
    passes = watch(judge)
    prefill(judge, [7] * 100, [8] * 100, [9] * 100, [8] * 100, [7] * 100)
    assert passes[3:] == [[(99, 1)], [(0, 100)]]


def test_the_newest_prompt_is_kept_however_long_it_is(tiny, watch):
    judge = local(tiny(), reuse_tokens=10)
    passes = watch(judge)
    prefill(judge, [7] * 100, [7] * 100)
    assert passes == [[(0, 100)], [(99, 1)]]


def test_a_batch_is_bounded_by_tokens_and_a_longer_prompt_goes_alone(tiny, watch):
    judge = local(tiny(), batch_tokens=400)
    passes = watch(judge)
    replies(judge)
    assert max(map(len, passes)) == 2
    assert {len(texts) for texts in passes if any(held > 500 for held, _ in texts)} == {1}


def test_a_request_that_fails_or_is_cancelled_leaves_the_others_alone(tiny, watch):
    folder = tiny()
    expected, judge = replies(local(folder), REQUESTS[:2]), local(folder)

    async def run():
        loop = asyncio.get_running_loop()
        requests = [REQUESTS[2], Request("word " * 9000, SCORES), REQUESTS[3], *REQUESTS[:2]]
        tasks = [asyncio.create_task(judge.complete(request)) for request in requests]

        def cancel_or_fail(sizes):
            if len(sizes) > 1:
                loop.call_soon_threadsafe(tasks[0].cancel)
            if any(held > 500 for held, _ in sizes):
                raise MemoryError

        watch(judge, cancel_or_fail)
        return await asyncio.gather(*tasks, return_exceptions=True)

    outcomes = wait_for(run())
    assert list(map(type, outcomes[:3])) == [asyncio.CancelledError, JudgeError, MemoryError]
    assert_same([reply.text for reply in outcomes[3:]], expected)


def test_cancelling_stops_a_long_prompt_after_one_pass_and_frees_its_room(tiny, watch):
    judge = local(tiny(), batch_tokens=0)

    async def run():
        loop = asyncio.get_running_loop()
        task = asyncio.create_task(judge.complete(Request("word " * 1500, SCORES)))
        passes = watch(judge, lambda sizes: loop.call_soon_threadsafe(task.cancel))
        await asyncio.gather(task, judge.complete(REQUESTS[1]), return_exceptions=True)
        return passes

    passes = wait_for(run())
    assert passes[0] == [(0, 512)]
    assert all(held + new < 512 for ((held, new),) in passes[1:])
    assert len(passes) > 2


def test_a_used_judge_works_in_a_forked_child_and_as_a_pickled_copy(tiny):
    judge = local(tiny())
    expected = replies(judge)
    (in_child,) = in_children(lambda: replies(judge))
    assert_same(in_child, expected)
    assert_same(replies(pickle.loads(pickle.dumps(judge))), expected)


def test_settings_for_speed_do_not_make_another_judge():
    assert local().identity() == local(batch_tokens=1, **NEITHER).identity()
