"""The same calls through Inspect AI: `python inspect_baseline.py URL PROMPTS CONCURRENCY LOGS`.

It runs in an environment of its own, which has `inspect-ai` and `openai`.
"""

import json
import socket
import sys
from importlib import import_module
from pathlib import Path


def refuse_other_hosts(event: str, arguments: tuple[object, ...]) -> None:
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise socket.gaierror(socket.EAI_NONAME, "the benchmark reaches only its own server")


if __name__ == "__main__":
    sys.addaudithook(refuse_other_hosts)
    url, prompts, concurrency, logs = sys.argv[1:]
    inspect_ai = import_module("inspect_ai")
    texts = json.loads(Path(prompts).read_bytes())
    (log,) = inspect_ai.eval(
        inspect_ai.Task([inspect_ai.dataset.Sample(text) for text in texts]),
        model="openai-api/local/fake",
        model_base_url=url,
        model_args={"api_key": "none"},
        max_connections=int(concurrency),
        log_dir=logs,
        display="none",
    )
    sys.exit(log.status != "success" and str(log.error))
