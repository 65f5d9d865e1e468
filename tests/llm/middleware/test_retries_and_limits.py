"""Retries, the health check, the concurrency limit and the circuit breaker."""

import asyncio
import random
import threading
import time
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dualjudge.background import together, wait_for
from dualjudge.errors import JudgeError, RunStopped
from dualjudge.llm import OpenAICompatible, Overloaded, Provider, Reply, Request, Session
from dualjudge.llm.middleware import concurrency, retries
from dualjudge.llm.middleware.concurrency import ConcurrencyLimit
from tests.support.judge_server import Fault, JudgeServer, Trickle


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)


def judge_at(server, concurrency=16):
    return Session().manage(OpenAICompatible("fake", server.url, concurrency=concurrency))


def ask(judge, count=1):
    return wait_for(together(*(judge.complete(Request(str(i))) for i in range(count))))


def test_a_call_is_made_again_no_sooner_than_the_service_asks_and_nor_is_the_next(server):
    arrivals = []

    def script(call):
        arrivals.append(time.monotonic())
        return Fault(429, headers={"Retry-After": "0.3"}) if len(arrivals) == 1 else "Hi"

    server.script = script
    assert [reply.text for reply in ask(judge_at(server, concurrency=1), 2)] == ["Hi", "Hi"]
    assert arrivals[1] - arrivals[0] >= 0.3


def test_retries_end_and_fail_that_call_alone(server):
    server.script = lambda call: Fault(500) if call.prompt == "0" else "Hi"
    judge = judge_at(server)
    with pytest.raises(JudgeError, match="something broke"):
        ask(judge, 3)
    assert len(server.calls) == retries.MAX_TRIES + 2
    assert wait_for(judge.complete(Request("later"))).text == "Hi"


def test_a_rate_limit_does_not_count_as_a_try(server):
    server.script = lambda call: Fault(429) if len(server.calls) <= retries.MAX_TRIES + 1 else "Hi"
    assert ask(judge_at(server))[0].text == "Hi"


@pytest.mark.parametrize(("silence", "longest"), [(0, 0.002), (0.01, 0.01), (60, 0.032)])
def test_a_rate_limit_is_backed_off_from_no_longer_than_the_judge_has_been_silent(
    server, monkeypatch, silence, longest
):
    waits = []
    recording = partial(
        retries.AsyncRetrying, before_sleep=lambda s: waits.append(s.upcoming_sleep)
    )
    monkeypatch.setattr(retries, "AsyncRetrying", recording)
    monkeypatch.setattr(retries.HealthCheck, "silence", silence)
    server.script = lambda call: Fault(429) if len(server.calls) <= 6 else "Hi"
    ask(judge_at(server))
    assert longest <= waits[-1] <= longest + retries.FIRST_WAIT


@pytest.mark.parametrize("status", [429, 500])
def test_a_judge_that_answers_nothing_for_long_stops_the_run(server, monkeypatch, status):
    monkeypatch.setattr(retries, "PATIENCE", 0)
    server.script = lambda call: Fault(status)
    with pytest.raises(RunStopped, match=r"answered nothing .* something broke"):
        ask(judge_at(server), 45)
    assert len(server.calls) < 2 * 45


def test_a_judge_that_hangs_stops_the_run_after_one_wave_and_a_test_call(server, monkeypatch):
    monkeypatch.setattr(retries, "PATIENCE", 0)
    server.script = lambda call: Trickle()
    judge = Session().manage(OpenAICompatible("fake", server.url, concurrency=2, timeout=0.3))
    with pytest.raises(RunStopped, match=r"answered nothing .* provider\.timeout"):
        ask(judge, 100)
    assert len(server.calls) < 10


@pytest.mark.parametrize(
    ("fault", "calls"),
    [
        (Fault(403), 3),
        (Fault(400, "The max_tokens limit was reached"), 3),
        (Fault(400), 22),  # It takes 20 plain refusals in a row to bring a test call.
        (Fault(500), 3),
    ],
)
def test_a_test_call_shows_whether_one_prompt_or_all_fail(server, monkeypatch, fault, calls):
    monkeypatch.setattr(retries, "PATIENCE", 0)
    server.script = lambda call: fault if call.prompt.isdigit() else "0"
    judge = judge_at(server)
    with pytest.raises(JudgeError, match=fault.message):
        ask(judge, calls)
    assert retries.TEST_CALL.prompt in [call.prompt for call in server.calls]
    assert wait_for(judge.complete(Request("Another"))).text == "0"

    server.script = lambda call: fault
    with pytest.raises((RunStopped, JudgeError)):
        ask(judge, calls)
    with pytest.raises(RunStopped, match=fault.message):
        ask(judge)


def test_a_wait_of_hours_stops_the_run(server):
    server.script = lambda call: Fault(429, headers={"Retry-After": "7200"})
    with pytest.raises(RunStopped, match="asks to wait 120 minutes"):
        ask(judge_at(server))


def test_a_server_that_goes_away_is_tried_a_few_times_and_then_stops_the_run():
    with JudgeServer() as server:
        judge = judge_at(server)
        ask(judge)
    with pytest.raises(RunStopped, match="connect"):
        ask(judge)


class RateLimited(Provider):
    """Runs in this process: over HTTP, a busy machine may never get calls to overlap."""

    model, concurrency, capacity = "rate-limited", 16, 3
    calls = in_flight = most_in_flight = 0

    async def complete(self, request):
        self.calls += 1
        if self.in_flight >= self.capacity:
            raise Overloaded("too many calls at once")
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        await asyncio.sleep(0.05)
        self.in_flight -= 1
        return Reply("Hi")


def test_concurrency_falls_to_what_the_service_takes_and_recovers():
    service = RateLimited()
    judge = Session().manage(service)
    assert len(ask(judge, 100)) == 100
    assert judge.limiter.limit < 12
    assert service.calls < 170

    service.capacity = 1000
    ask(judge, 130)
    assert judge.limiter.limit == 16
    assert service.most_in_flight <= 16


def test_an_error_that_stops_the_run_cancels_waiting_calls_and_keeps_those_in_flight(server):
    def script(call):
        if call.prompt == "0":
            return Fault(500, headers={"Retry-After": "600"})
        if call.prompt == "1":
            refused.wait(60)
            return "Paid for"
        return Fault(401)

    refused = threading.Event()
    server.script = script
    judge = judge_at(server, concurrency=2)

    async def calls():
        sent = [asyncio.create_task(judge.complete(Request(str(i)))) for i in range(20)]
        await asyncio.wait(sent[2:3])
        refused.set()
        return await asyncio.gather(*sent, return_exceptions=True)

    retried, finished, *others = wait_for(calls())
    assert finished.text == "Paid for"
    assert {type(outcome) for outcome in (retried, *others)} == {RunStopped}
    assert len(server.calls) == 3

    judge.breaker.reset()
    assert wait_for(judge.complete(Request("1"))).text == "Paid for"


def test_a_call_that_hangs_does_not_hold_up_a_stop(server, monkeypatch):
    monkeypatch.setattr(concurrency, "GRACE", 0.01)
    ended = threading.Event()
    server.script = lambda call: Fault(401) if call.prompt == "1" else ended.wait(600) and "Late"
    with pytest.raises(RunStopped, match="key"):
        ask(judge_at(server), 2)
    ended.set()


@given(st.integers())
def test_the_limit_is_kept_and_a_cancelled_call_loses_no_slot(seed):
    chance = random.Random(seed)

    class Counting(Provider):
        model, concurrency = "counting", chance.randint(1, 4)
        in_flight, all_slots_used = 0, None

        async def complete(self, request):
            self.in_flight += 1
            try:
                assert self.in_flight <= self.concurrency
                await (self.all_slots_used if request.prompt == "fill" else asyncio.sleep(0))
            finally:
                self.in_flight -= 1

    async def run():
        provider = Counting()
        limited = ConcurrencyLimit(provider, concurrency.CircuitBreaker())
        calls = [asyncio.create_task(limited.complete(Request("Hi"))) for _ in range(20)]
        for cancelled in chance.sample(calls, 8):
            await asyncio.sleep(0)
            cancelled.cancel()
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
        assert not any(isinstance(outcome, AssertionError) for outcome in outcomes)

        provider.all_slots_used = asyncio.get_running_loop().create_future()
        calls = [asyncio.create_task(limited.complete(Request("fill"))) for _ in range(5)]
        for _ in range(5):
            await asyncio.sleep(0)
        assert provider.in_flight == provider.concurrency
        provider.all_slots_used.set_result(None)
        await together(*calls)

    asyncio.run(run())
