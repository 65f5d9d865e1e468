"""How much of what a server allows is used."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.benchmarks.harness import Line, judgebench, serving, timed

CONCURRENCY = 32
RATE = 20


def measure() -> Iterator[Line]:
    for method, pairs in (("batch", 200), ("sequential", 120)):
        settings = (f"provider.concurrency={CONCURRENCY}", f"method={method}")
        calls = _calls(1, 1, 0, pairs, *settings)
        began = min(start for start, _, _ in calls)
        last_pair = max(start for start, _, step in calls if step == "criteria")
        busy = sum(min(end, last_pair) - start for start, end, _ in calls if start < last_pair)
        used = busy / (last_pair - began)
        what = f"calls in flight until the last pair begins, spread latencies, `{method}`"
        yield what, f"{used:.1f}", f"{CONCURRENCY} allowed", f"{used / CONCURRENCY:.0%}"
    for latency in (0.02, 0.2, 0.5):
        starts = [start for start, _, _ in _calls(latency, 0, RATE, 120)]
        rate = len(starts) / (max(starts) - min(starts))
        what = f"calls a second against a rate limit, {latency} s a call"
        yield what, f"{rate:.1f}", f"{RATE} allowed", f"{rate / RATE:.0%}"


def _calls(
    latency: float, spread: float, rate: float, pairs: int, *settings: str
) -> list[tuple[float, float, str]]:
    with TemporaryDirectory() as folder, serving(latency, spread, rate) as server:
        command = server.settings(judgebench(Path(folder)), Path(folder, "outputs"))
        timed(*command, f"data.max_samples={pairs}", "tracking=none", *settings)
        return list(server.calls())
