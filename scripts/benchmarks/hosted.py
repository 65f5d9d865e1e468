"""A whole run on a hosted judge, against other programs that make as many calls.

Inspect AI and promptfoo are measured where INSPECT_PYTHON names the Python of an environment with
`inspect-ai` and `openai`, and PROMPTFOO names the `promptfoo` command.
"""

import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from scripts.benchmarks.harness import Line, Server, Took, compared, judgebench, serving, timed

LATENCY = 4  # Seconds.
CONCURRENCY = 128
HERE = Path(__file__).parent

Baseline = Callable[[Server, Path, Path], Took]
"""Sends each prompt in a JSON file to the server, and keeps what it saves in a folder."""


def measure(latency: float = LATENCY, max_pairs: int | None = None) -> Iterator[Line]:
    with TemporaryDirectory() as folder:
        pairs, prompts = judgebench(Path(folder)), Path(folder, "prompts.json")

        def dualjudge(latency: float, *settings: str) -> tuple[Took, int]:
            with serving(latency) as server:
                command = server.settings(pairs, Path(mkdtemp(dir=folder)))
                sample = f"data.max_samples={max_pairs or 'null'}"
                took = timed(*command, f"provider.concurrency={CONCURRENCY}", sample, *settings)
                return took, len(server.calls())

        def other(baseline: Baseline, latency: float) -> Took:
            with serving(latency) as server:
                took = baseline(server, prompts, Path(mkdtemp(dir=folder)))
                if (made := len(server.calls())) != calls:
                    raise RuntimeError(f"{baseline.__name__} made {made} calls, not {calls}")
                return took

        ours, calls = dualjudge(0, "tracking=none")
        texts = pairs.read_text("utf-8").strip().split("\n")
        prompts.write_text(json.dumps(list(islice(cycle(texts), calls))))
        plain = other(openai_sdk, 0)
        what = f"{calls:,} calls that are answered at once, `tracking=none`"
        yield compared(
            what, calls / ours.seconds, calls / plain.seconds, "a second", "OpenAI's SDK"
        )
        yield compared("its CPU time", ours.cpu_seconds, plain.cpu_seconds, "s", "OpenAI's SDK")

        what = f"{calls:,} calls of {latency:g} s, {CONCURRENCY} at once"
        baselines: dict[str, Baseline] = {"OpenAI's SDK": openai_sdk}
        for name, (variable, baseline) in OPTIONAL.items():
            if os.environ.get(variable):
                baselines[name] = baseline
            else:
                yield what, "", name, f"skipped: {variable} is not set"
        # Each program mostly waits, and has a server of its own. Two at a time leaves each a core.
        with ThreadPoolExecutor(2) as pool:
            judging = pool.submit(dualjudge, latency)
            others = {name: pool.submit(other, run, latency) for name, run in baselines.items()}
            ours, _ = judging.result()
            for name, running in others.items():
                theirs = running.result()
                yield compared(what, ours.seconds, theirs.seconds, "s", name)
                yield compared("its CPU time", ours.cpu_seconds, theirs.cpu_seconds, "s", name)


def openai_sdk(server: Server, prompts: Path, folder: Path) -> Took:
    return timed(HERE / "baseline.py", server.url, prompts, CONCURRENCY)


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
