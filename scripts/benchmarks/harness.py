"""Timing a command, and the data and the server to time it on."""

import json
import os
import random
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
JUDGEBENCH_PAIRS = 620

Line = tuple[str, str, str, str]
"""What was measured, DualJudge's figure, the baseline's, and how they compare."""


@dataclass(frozen=True)
class Took:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak resident size."""


def timed(
    *arguments: object,
    status: int = 0,
    program: str = sys.executable,
    variables: Mapping[str, str] | None = None,
) -> Took:
    """A process, from its start to its end. `variables` are added to its environment."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [program, *map(str, arguments)],
        cwd=ROOT,
        env={**os.environ, **(variables or {})},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    with process:
        said = process.stderr.read().decode() if process.stderr else ""
        _, ended, used = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(ended) != status:
        raise RuntimeError(f"{arguments} did not end with {status}:\n{said}")
    per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    seconds = time.perf_counter() - began
    return Took(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / per_megabyte)


def compared(what: str, ours: float, baseline: float, unit: str, name: str) -> Line:
    figure, other = (f"{n:,.{2 if n < 10 else 0}f} {unit}" for n in (ours, baseline))
    return what, figure, f"{other}, {name}", f"{ours / baseline:.2f}×"


def made_up_pairs(path: Path, count: int) -> Path:
    """About 5 KB each, as JudgeBench's are."""
    rng = random.Random(0)
    words = " ".join(f"{rng.getrandbits(20):x}" for _ in range(10_000))
    with path.open("w") as file:
        for i in range(count):
            question, a, b = (f"{i} {words[rng.randrange(9999) :][:n]}" for n in (1400, 1800, 1800))
            row = {"question": question, "response_a": a, "response_b": b, "label": "AB"[i % 2]}
            print(json.dumps({"id": f"pair-{i}", "category": "wxyz"[i % 4], **row}), file=file)
    return path


def judgebench(folder: Path) -> Path:
    """All its pairs, in one file."""
    path, public = folder / "pairs.jsonl", os.environ.get("DUALJUDGE_TEST_DATA")
    if not public:
        return made_up_pairs(path, JUDGEBENCH_PAIRS)
    splits = (Path(public, "judgebench", f"{split}.jsonl") for split in ("gpt", "claude"))
    path.write_bytes(b"".join(split.read_bytes() for split in splits))
    return path


@dataclass(frozen=True)
class Server:
    url: str

    def settings(self, pairs: Path, outputs: Path) -> list[object]:
        """The command that judges `pairs` with this server."""
        judge = [
            "provider=openai_compatible",
            "provider.model=fake",
            f"provider.base_url={self.url}",
        ]
        return ["run.py", *judge, "data=file", f"data.path={pairs}", f"output_dir={outputs}"]

    def calls(self) -> Any:
        """The calls that were answered: when each began and ended, and its step."""
        with urllib.request.urlopen(f"{self.url}/calls") as response:
            return json.load(response)


@contextmanager
def serving(latency: float, spread: float = 0, rate: float = 0) -> Iterator[Server]:
    program = [
        sys.executable,
        "-m",
        "scripts.benchmarks.server",
        *map(str, (latency, spread, rate)),
    ]
    with subprocess.Popen(program, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(next(iter(process.stdout or ())).strip())
        finally:
            process.terminate()
