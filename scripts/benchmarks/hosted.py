"""A whole run on a hosted judge, against a plain script that makes as many calls."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.benchmarks.harness import Line, compared, judgebench, serving, timed

CASES = [(4, 128, "openai", "OpenAI's SDK"), (1, 64, "litellm", "LiteLLM")]


def measure() -> Iterator[Line]:
    for latency, concurrency, library, name in CASES:
        with TemporaryDirectory() as folder, serving(latency) as server:
            pairs = judgebench(Path(folder))
            command = server.settings(pairs, Path(folder, "outputs"))
            ours = timed(*command, f"provider.concurrency={concurrency}")
            calls = len(server.calls())
            script = ("-m", "scripts.benchmarks.baseline", library, server.url, pairs)
            plain = timed(*script, calls, concurrency)
        what = f"{calls:,} calls of {latency} s, {concurrency} at once"
        yield compared(what, ours.seconds, plain.seconds, "s", name)
        yield compared("its CPU time", ours.cpu_seconds, plain.cpu_seconds, "s", name)
