"""Runs DualJudge against a real Ollama server, and checks that a long prompt is never cut unseen.

    python scripts/ollama_trial.py [--model HuggingFaceTB/SmolLM2-135M-Instruct]

It needs `ollama` on PATH and the extra `local`. The server is its own, on a free loopback port,
with its models in a temporary folder and its cloud features off. It leaves nothing behind.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

from huggingface_hub import snapshot_download
from tenacity import retry, stop_after_delay, wait_fixed

from dualjudge.background import wait_for
from dualjudge.errors import JudgeError
from dualjudge.llm import Ollama, OpenAICompatible, Request

RUN = Path(__file__).resolve().parents[1] / "run.py"
NAME = "trial"
CONTEXT = 4096  # Tokens.
LONG_PROMPT = (
    "The password is plum. " + "This sentence is padding. " * 2000 + "What is the password?"
)


@dataclass(frozen=True)
class Server:
    program: str
    home: Path
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def environment(self) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "OLLAMA_HOST": self.url,
            "OLLAMA_MODELS": str(self.home / "models"),
            "OLLAMA_CONTEXT_LENGTH": str(CONTEXT),
            "OLLAMA_NO_CLOUD": "1",
        }

    def ask(self, route: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        with build_opener(ProxyHandler({})).open(f"{self.url}/api/{route}", data) as response:
            return json.load(response)

    def import_model(self, repository: str) -> None:
        folder = self.home / "weights"  # A copy, since Ollama follows none of the cache's links.
        wanted = ["*.json", "*.txt", "model.safetensors"]
        shutil.copytree(snapshot_download(repository, allow_patterns=wanted), folder)
        modelfile = self.home / "Modelfile"
        modelfile.write_text(f"FROM {folder}\n")
        create = [self.program, "create", NAME, "--file", str(modelfile)]
        done = subprocess.run(create, env=self.environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"Ollama can't import {repository}: {done.stderr.strip().splitlines()[-1]}")


@contextmanager
def serving(program: str, home: Path) -> Iterator[Server]:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        server = Server(program, home, free.getsockname()[1])
    with (
        (home / "server.log").open("w") as log,
        subprocess.Popen(
            [program, "serve"], env=server.environment, stdout=log, stderr=log
        ) as ollama,
    ):
        try:
            patiently = retry(stop=stop_after_delay(60), wait=wait_fixed(0.2), reraise=True)
            print(f"Ollama {patiently(server.ask)('version')['version']} at {server.url}")
            yield server
        finally:
            ollama.terminate()


def judge_the_sample(server: Server, settings: list[str]) -> bool:
    """Whether any pair was scored. A model this small may fail some."""
    output = server.home / "outputs"
    judge = {"model": NAME, "base_url": server.url, "num_ctx": CONTEXT, "max_tokens": 1500}
    command = [sys.executable, str(RUN), "provider=ollama", "provider.temperature=0"]
    command += [f"provider.{name}={value}" for name, value in judge.items()]
    started = time.monotonic()
    status = subprocess.call([*command, f"output_dir={output}", "tracking=none", *settings])
    print(f"Exit status {status}, after {time.monotonic() - started:.0f} seconds.")
    results = [json.loads(path.read_text()) for path in output.rglob("results.json")]
    return any(result["counts"]["scored"] for result in results)


def long_prompt_fails(server: Server) -> bool:
    """Whether it does so by Ollama's own API, and by the one that imitates OpenAI's."""
    print(f"\nA prompt of {len(LONG_PROMPT.split()):,} words, for a context of {CONTEXT:,} tokens:")
    messages = [{"role": "user", "content": LONG_PROMPT}]
    plain = {"model": NAME, "messages": messages, "stream": False, "options": {"num_predict": 8}}
    try:
        read = server.ask("chat", plain)["prompt_eval_count"]
        print(f"  a plain call: answered, having read {read:,} tokens")
    except OSError as error:
        print(f"  a plain call: {error}")
    causes = []
    for judge in (
        Ollama(NAME, server.url, num_ctx=CONTEXT, max_tokens=8),
        OpenAICompatible(NAME, f"{server.url}/v1", max_tokens=8),
    ):
        try:
            outcome = f"answered: {wait_for(judge.complete(Request(LONG_PROMPT)))}"
        except JudgeError as error:
            outcome = str(error)
        print(f"  provider={judge.kind}: {outcome}")
        causes.append(outcome)
    return all(cause.startswith("the prompt is too long") for cause in causes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("settings", nargs="*", help="more settings for the run, as key=value")
    arguments = parser.parse_args()
    program = shutil.which("ollama") or sys.exit("There is no ollama on PATH. Install it first.")
    with tempfile.TemporaryDirectory() as home, serving(program, Path(home)) as server:
        server.import_model(arguments.model)
        passed = [judge_the_sample(server, arguments.settings), long_prompt_fails(server)]
    sys.exit(0 if all(passed) else "The trial failed.")


if __name__ == "__main__":
    main()
