"""No secret is in any byte that a command writes or prints, and no other text is changed."""

import fcntl
import html
import json
import os
import signal
import struct
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

from dualjudge import Judge, masking
from dualjudge.llm import OpenAICompatible, Provider, Reply
from tests.support.batch_services import OpenAIBatchServer
from tests.support.commands import run_main
from tests.support.judge_server import Fault
from tests.support.processes import TIMEOUT, Process, shares_fork_server
from tests.support.runs import data_file, json_lines, rows, server_settings
from tests.support.services import KEY

SECRET = "zq_Kj83hd72Lp0s/Xw91+mB4-tYc6Rv5Ne"
PARTS = ("Kj83hd72", "Xw91", "tYc6Rv5")  # No escaping changes these.

APP = """
import json, logging, os, subprocess, urllib.parse

def answer(question):
    key = os.environ["SERVICE"]
    if "0" in question:
        raise subprocess.CalledProcessError(22, ["curl", "-H", f"X-Key: {key}"])
    if "1" in question:
        raise ValueError(f"{urllib.parse.quote(key, safe='')} {key[:14]}... hunter2")
    print(key)
    logging.warning(key)
    return f"I have {json.dumps(key)} for {question} quality=9"
"""


def assert_no_leak(*results, parts=PARTS):
    printed = "".join(result.out + result.err for result in results).encode()
    files = {path: path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file()}
    places = {"the terminal": printed, **files}
    assert not [name for name, data in places.items() if any(p.encode() in data for p in parts)]


@pytest.fixture
def app(monkeypatch):
    """The settings that compare a function with a column."""
    monkeypatch.setenv("SERVICE", SECRET)
    monkeypatch.setenv("DATABASE_URL", "postgresql://me:hunter2@127.0.0.1/db")
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("leaky.py").write_text(APP)
    Path("systems.yaml").write_text("old: {column: old}\nnew: {call: 'leaky:answer'}")
    data = data_file({"question": f"Question {i}?", "old": "quality=3"} for i in range(4))
    yield "task=compare", "compare.systems=systems.yaml", "aggregator=direct", *data
    sys.modules.pop("leaky", None)


def test_a_function_leaks_no_key_and_its_masked_answers_are_not_judged_again(
    real_command, server, app, mlflow_store
):
    settings = server_settings(server, *app, "provider.api_key_env=SERVICE", "tracking=mlflow")

    result = real_command(*settings)

    assert_no_leak(result, parts=(*PARTS, "hunter2"))
    assert "X-Key: ***" in result.out
    answers = {a["question"]: a for a in json_lines(result.folder / "answers" / "new.jsonl")}
    assert answers["Question 2?"]["response"] == 'I have "***" for Question 2? quality=9'
    assert len(server.calls) == 4
    assert not any(PARTS[0] in call.prompt for call in server.calls)
    real_command(*settings, "cache=false")
    assert len(server.calls) == 4


def test_a_sweep_saves_no_secret(real_command, server, app, monkeypatch):
    monkeypatch.setenv("MY_SERVICE_TOKEN", SECRET)
    typed = f"++provider.extra_body={{user:'{SECRET}'}}"
    log_file = "hydra.job_logging.root.handlers=[console,file]"
    result = real_command("-m", *server_settings(server, *app, "seed=0,1", typed, log_file))
    assert len(result.folders) == 2
    assert "Warning: ***" in next(Path("outputs/.sweeps").glob("*/cli.log")).read_text()
    assert_no_leak(result)


@pytest.mark.parametrize(
    ("sweep", "line"),
    [
        (True, "sys.stdout.reconfigure(encoding='utf-8')"),
        (True, "subprocess.run(['echo'], stdout=sys.stdout)"),
        (False, "import codecs; sys.stdout = codecs.getwriter('utf-8')(sys.stdout.detach())"),
    ],
)
def test_a_users_module_may_treat_stdout_as_a_real_stream(real_command, server, app, sweep, line):
    Path("leaky.py").write_text(f"import subprocess, sys\n{line}\nanswer = lambda question: 'Yes.'")
    assert real_command(*["-m"] * sweep, *server_settings(server, *app)).status == 0


@pytest.mark.parametrize("value", [SECRET, "Kj83hd"])
def test_a_variable_in_extra_body_is_sent_and_fingerprinted_but_not_saved(
    run, server, monkeypatch, value
):
    monkeypatch.setenv("TENANT", value)
    monkeypatch.setenv("MODEL", "fake-model-2031")
    server.script = lambda call: Fault(400, f"Bad: {value}") if "0?" in call.prompt else None
    settings = (*data_file(rows(4)), "aggregator=direct", "provider.model=${oc.env:MODEL}")

    result = run(*settings, "++provider.extra_body={user:${oc.env:TENANT}}")

    assert server.calls[0].body["user"] == value
    assert_no_leak(result, parts=("Kj83hd",))
    saved = result.results["settings"]["provider"]
    assert (saved["extra_body"], saved["model"]) == ({"user": "***"}, "fake-model-2031")
    monkeypatch.setattr(masking, "_known", masking._Known())
    assert run(*settings, f"++provider.extra_body={{user:'{value}'}}").folder == result.folder


def test_resolved_settings_show_no_secret(real_command, server, monkeypatch):
    monkeypatch.setenv("TENANT", "Kj83hd")
    monkeypatch.setenv("MODEL", "fake-model-2031")
    body = "++provider.extra_body={user:${oc.env:TENANT},tags:[${oc.env:TENANT}]}"
    settings = server_settings(server, body, "provider.model=${oc.env:MODEL}")
    result = real_command(*settings, "--cfg", "job", "--resolve")
    assert (result.status, "model: fake-model-2031" in result.out) == (0, True)
    assert_no_leak(result, parts=("Kj83hd",))


def test_a_systems_extra_body_takes_a_secret_from_a_variable(run, server, monkeypatch):
    model = "{model: 'openai_compatible:app', extra_body: {user: '${oc.env:TENANT}'}}"
    Path("systems.yaml").write_text(f"old: {{column: old}}\nnew: {model}")
    data = data_file([{"question": "Why?", "old": "So."}])
    settings = "task=compare", "compare.systems=systems.yaml", "aggregator=direct", *data
    assert "needs the variable TENANT" in run(*settings).err
    monkeypatch.setenv("TENANT", SECRET)
    result = run(*settings)
    assert (result.status, server.calls[0].body["user"]) == (0, SECRET)
    assert_no_leak(result)


def test_a_secret_in_the_data_is_masked_before_any_cut_and_makes_no_record_stale(
    run, server, monkeypatch
):
    monkeypatch.setenv("PGPASSWORD", SECRET)
    data = [
        row | {"response_a": "x" * cut + SECRET, "reference": f"Use {SECRET}."}
        for row, cut in zip(rows(3), (0, 19_985, 31_985), strict=True)
    ]
    server.script = lambda call: {"reason": "y" * 185 + SECRET, "score_a": 9, "score_b": 1}
    settings = (*data_file(data), "aggregator=direct", "reference=column", "cache=false")

    results = run(*settings), run(*settings)

    assert_no_leak(*results)
    assert ([r.status for r in results], len(server.calls)) == ([0, 0], 6)


def test_batches_keep_no_secret(command, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OTHER_SECRET", SECRET)
    data = data_file([row | {"question": f"{row['id']} {SECRET}"} for row in rows(2)])
    with OpenAIBatchServer() as service:
        service.script = lambda call: {"reason": SECRET, "score_a": 9, "score_b": 1}
        settings = ("provider=openai", "provider.batch_api=true", "aggregator=direct", *data)
        settings = server_settings(service, *settings, "provider.batch_wait=0")
        results = []
        while len(results) < 5 and (not results or results[-1].status == 2):
            results.append(command(*settings))
            assert_no_leak(*results)
    assert (len(results) > 1, results[-1].status, len(service.sent)) == (True, 0, 4)


class Careless(Provider):
    model = "careless"

    def __init__(self, api_key, crash=False):
        self._api_key, self.crash = api_key, crash

    async def complete(self, request):
        if self.crash:
            raise KeyError(self._api_key)
        return Reply(f"{'x' * 1985}{self._api_key}{'x' * 4000}")


def test_a_traceback_holds_no_secret(command, monkeypatch):
    monkeypatch.setenv("LOGIN", SECRET)
    Path("own/provider").mkdir(parents=True)
    Path("own/provider/mine.yaml").write_text(
        f"_target_: {__name__}.Careless\napi_key: ${{oc.env:LOGIN}}\ncrash: true"
    )
    result = command("--config-dir=own", "provider=mine", "tracking=none")
    assert "KeyError: '***'" in result.err
    assert_no_leak(result)


def test_pythons_records_and_errors_hold_no_secret(server, caplog):
    def system(question):
        raise OSError(f"curl -u {SECRET!r}")

    record = Judge(Careless(SECRET), cache="outputs/cache").compare("Q?", "a", "b")
    judge = Judge(OpenAICompatible("fake", server.url))
    compared = judge.compare_systems({"old": ["a"], "new": system}, ["Q?"])

    shown = f"{record!r} {compared.records!r} {compared.answers!r} {caplog.text}"
    assert "x***x" in shown
    assert "curl -u '***'" in shown
    assert not any(part in shown for part in PARTS)
    assert_no_leak()


@pytest.mark.parametrize(
    "escape",
    [
        json.dumps,
        lambda text: json.dumps(json.dumps(text)).replace("/", "\\/"),
        repr,
        ascii,
        html.escape,
        quote_plus,
        lambda text: quote(quote(text, safe="")),
    ],
)
def test_a_secret_is_masked_however_it_is_escaped(escape):
    secret = "Kj83 \"h'd/7\\2&é<L_p0s"
    masking.remember(secret)
    assert masking.masked(escape(f"a{secret}b")).strip("\\\"'") == "a***b"


def test_ordinary_values_stay_in_users_text(run, monkeypatch, tmp_path):
    ordinary = {
        "TOKENIZERS_PARALLELISM": "false",
        "MAX_TOKENS": "1000",
        "TOKEN_LIMIT": "100000",
        "API_KEY": "none",
        "LOCAL_API_KEY": "Question",
        "SSH_KEY": "/home/me/.ssh/id_ed25519",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "Login2"),
        "GROUP_KEY": "customer_name",
        "CACHE_KEY": "build-2031-01-01",
        "AUTH_URL": "https://login.example.com/token",
    }
    for name, value in ordinary.items():
        monkeypatch.setenv(name, value)
    text = " ".join(ordinary.values())

    result = run(*data_file([rows(1)[0] | {"question": text}]), "aggregator=direct")

    assert text in (result.folder / "verdicts.csv").read_text()


SHELLING = """
import os, subprocess, sys, time

sys.stdout.reconfigure(encoding="utf-8")
os.system("echo importing $SERVICE")

def answer(question):
    script = "printf 'half %.9s' $SERVICE; sleep 0.01; echo ${SERVICE#?????????}; echo $SERVICE >&2"
    if "0" in question:
        subprocess.run(["sh", "-c", "echo given $SERVICE"], stdout=sys.stderr)
        subprocess.run(["sh", "-c", "test -t 1 && echo width $(stty size <&2)"])
        if not sys.stdout.isatty():
            subprocess.run(["sh", "-c", script])
    if "3" in question and (then := os.environ.get("THEN")):
        exec(then)
    return "quality=9"
"""


@pytest.fixture
def shelling(server, app):
    """The settings of a function whose child processes print the judge's key."""
    Path("leaky.py").write_text(SHELLING)
    return server_settings(server, *app, "provider.api_key_env=SERVICE")


@shares_fork_server
def test_a_child_process_leaks_no_key_and_a_crash_keeps_its_last_words(shelling, monkeypatch):
    # It is more than a pipe holds, and PyDLL keeps the GIL.
    write = "import ctypes; ctypes.PyDLL(None).write(2, b'.' * 200_000 + b'end', 200_003)"
    monkeypatch.setenv("THEN", f"{write}; os._exit(9)")
    with Process(*shelling) as process:
        assert process.result().status == 9
        deadline = time.monotonic() + TIMEOUT
        while not (result := process.result()).err.endswith("..end"):
            assert time.monotonic() < deadline
            time.sleep(0.01)
    assert_no_leak(result)
    assert {"importing ***", "half ***"} <= set(result.out.splitlines())
    assert "given ***\n" in result.err


def _in_terminal(name, *settings):
    for descriptor in (1, 2):
        os.dup2(os.open(name, os.O_WRONLY | os.O_NOCTTY), descriptor)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.exit(run_main(*settings))


@shares_fork_server
def test_a_terminal_keeps_its_colours_its_size_and_ctrl_c(shelling, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("THEN", "os.write(2, b'waiting'); time.sleep(300)")
    screen, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 30, 123, 0, 0))
    os.set_blocking(screen, False)
    shown = bytearray()

    def shows(text):
        with suppress(BlockingIOError):
            while data := os.read(screen, 4096):
                shown.extend(data)
        return text in shown

    with Process(os.ttyname(terminal), *shelling, program=_in_terminal) as process:
        process.wait_until(lambda: shows(b"waiting"))  # No line end follows it.
        os.killpg(process.pid, signal.SIGINT)
        assert process.result().status == 2
    assert shows(b"Interrupted.")
    os.close(screen)
    os.close(terminal)
    text = shown.decode()
    assert not any(part in text for part in PARTS)
    for expected in ("importing ***\r\n", "width 30 123", "\x1b[1mDualJudge"):
        assert expected in text


def test_a_command_in_this_process_gives_its_output_back(capfd, shelling):
    assert run_main(*shelling) == 0
    os.write(1, SECRET.encode())
    out = capfd.readouterr().out
    assert ("half ***\n" in out, out.count(SECRET)) == (True, 1)


@pytest.mark.parametrize("name", ["id", "category", "model_a", "project"])
def test_a_secret_is_refused_as_a_name_that_is_stored_as_it_is(run, server, monkeypatch, name):
    monkeypatch.setenv("MY_API_KEY", key := "sk-Kj83hd72Lp0s")
    data = [row | {"model_a": "old", "model_b": "new"} for row in rows(2)]
    data[1][name] = f"of-{key}"
    project = data[1].pop("project", "default")
    result = run(*data_file(data), f"project={project}")
    assert (result.status, server.calls) == (1, [])
    assert "'of-***' holds a secret" in result.err
    assert_no_leak(result)
