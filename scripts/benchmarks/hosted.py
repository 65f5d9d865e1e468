"""A whole run on each hosted service, against other programs that make as many calls.

    python -m scripts.benchmarks.hosted [--latency SECONDS] [--max-pairs N] [SERVICE ...]

That measures a part of it. With a latency of 0, only the calls that are answered at once are made.

Inspect AI and promptfoo are measured where INSPECT_PYTHON names the Python of an environment with
`inspect-ai` and `openai`, and PROMPTFOO names the `promptfoo` command (`npm install promptfoo`,
with Node.js 22.22 or later). Both send plain prompts and keep their usual logs. Their telemetry and
update checks are off, and other hosts are refused.
"""

import argparse
import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from scripts.benchmarks.harness import Line, Server, Took, compared, judgebench, serving, timed

LATENCY = 4  # Seconds.
CONCURRENCY = 128
SDKS = {"openai": "OpenAI's SDK", "anthropic": "Anthropic's SDK", "gemini": "Google's SDK"}
HERE = Path(__file__).parent

Baseline = Callable[[Server, Path, Path], Took]
"""Sends each prompt in a JSON file to the server, and keeps what it saves in a folder."""


def measure(
    latency: float = LATENCY, max_pairs: int | None = None, services: Sequence[str] = tuple(SDKS)
) -> Iterator[Line]:
    for service in services:
        with TemporaryDirectory() as folder:
            yield from measure_service(service, Path(folder), latency, max_pairs)


def measure_service(
    service: str, folder: Path, latency: float, max_pairs: int | None
) -> Iterator[Line]:
    """DualJudge runs with the service's default model, so that each call is priced."""
    pairs, prompts = judgebench(folder), folder / "prompts.json"
    sdk, bare_sdk = SDKS[service], partial(plain_script, service)

    def dualjudge(latency: float, *settings: str) -> tuple[Took, int]:
        with serving(latency) as server:
            took = timed(
                "run.py",
                f"provider={service}",
                f"provider.base_url={server.url}",
                "provider.api_key_env=BENCHMARK_KEY",
                f"provider.concurrency={CONCURRENCY}",
                "data=file",
                f"data.path={pairs}",
                f"data.max_samples={max_pairs or 'null'}",
                f"output_dir={mkdtemp(dir=folder)}",
                *settings,
                variables={"BENCHMARK_KEY": "none"},
            )
            return took, len(server.calls())

    def other(name: str, baseline: Baseline, latency: float) -> Took:
        with serving(latency) as server:
            took = baseline(server, prompts, Path(mkdtemp(dir=folder)))
            if (made := len(server.calls())) != calls:
                raise RuntimeError(f"{name} made {made} calls, not {calls}")
            return took

    ours, calls = dualjudge(0, "tracking=none")
    texts = pairs.read_text("utf-8").strip().split("\n")
    prompts.write_text(json.dumps(list(islice(cycle(texts), calls))))
    plain = other(sdk, bare_sdk, 0)
    what = f"`{service}`: {calls:,} calls that are answered at once, `tracking=none`"
    yield compared(what, calls / ours.seconds, calls / plain.seconds, "a second", sdk)
    yield compared("its CPU time", ours.cpu_seconds, plain.cpu_seconds, "s", sdk)
    alone = other("The provider", partial(plain_script, f"dualjudge:{service}"), 0)
    what = "the CPU time of the plain script with DualJudge's provider in place of the SDK"
    yield compared(what, alone.cpu_seconds, plain.cpu_seconds, "s", sdk)
    if not latency:
        return

    what = f"`{service}`: {calls:,} calls of {latency:g} s, {CONCURRENCY} at once"
    baselines: dict[str, Baseline] = {sdk: bare_sdk}
    for name, (variable, baseline) in OPTIONAL.items() if service == "openai" else ():
        if os.environ.get(variable):
            baselines[name] = baseline
        else:
            yield what, "", name, f"skipped: {variable} is not set"
    # Each program mostly waits, and has a server of its own. Two at a time leaves each a core.
    with ThreadPoolExecutor(2) as pool:
        judging = pool.submit(dualjudge, latency)
        others = {name: pool.submit(other, name, run, latency) for name, run in baselines.items()}
        ours, _ = judging.result()
        for name, running in others.items():
            theirs = running.result()
            yield compared(what, ours.seconds, theirs.seconds, "s", name)
            yield compared("its CPU time", ours.cpu_seconds, theirs.cpu_seconds, "s", name)


def plain_script(client: str, server: Server, prompts: Path, folder: Path) -> Took:
    return timed(HERE / "baseline.py", client, server.url, prompts, CONCURRENCY)


def inspect_ai(server: Server, prompts: Path, folder: Path) -> Took:
    arguments = (HERE / "inspect_baseline.py", server.url, prompts, CONCURRENCY, folder)
    variables = {"XDG_DATA_HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
    return timed(*arguments, program=os.environ["INSPECT_PYTHON"], variables=variables)


def promptfoo(server: Server, prompts: Path, folder: Path) -> Took:
    judge = {"id": "openai:chat:fake", "config": {"apiBaseUrl": server.url, "apiKey": "none"}}
    texts = json.loads(prompts.read_bytes())
    # promptfoo would take braces for JSON or for a template.
    tests = [{"vars": {"text": text.replace("{", "(")}} for text in texts]
    config = folder / "promptfooconfig.json"
    config.write_text(json.dumps({"prompts": ["{{text}}"], "providers": [judge], "tests": tests}))
    turned_off = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
    variables = {
        **{f"PROMPTFOO_DISABLE_{feature}": "1" for feature in turned_off},
        "PROMPTFOO_CONFIG_DIR": str(folder),
        "NODE_OPTIONS": f"--require {json.dumps(str(HERE / 'loopback_only.cjs'))}",
    }
    arguments = ("eval", "-c", config, "-j", CONCURRENCY, "--no-cache", "--no-table")
    return timed(*arguments, program=os.environ["PROMPTFOO"], variables=variables)


OPTIONAL: dict[str, tuple[str, Baseline]] = {
    "Inspect AI": ("INSPECT_PYTHON", inspect_ai),
    "promptfoo": ("PROMPTFOO", promptfoo),
}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("services", nargs="*", default=list(SDKS))
    parser.add_argument("--latency", type=float, default=LATENCY)
    parser.add_argument("--max-pairs", type=int)
    for line in measure(**vars(parser.parse_args())):
        print(f"| {' | '.join(line)} |", flush=True)
