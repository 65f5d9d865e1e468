"""The command line in a process of its own, for tests of signals, limits and locks.

Each process is forked from one that has already imported DualJudge and MLflow: see preloaded.py.
"""

import multiprocessing
import os
import signal
import sys
import time
from contextlib import suppress
from multiprocessing import forkserver
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest

from dualjudge import cli
from dualjudge.runs.tracking.tracker import MLFLOW_OFFLINE
from tests.support.runs import ROOT, Result

TIMEOUT = 300  # Seconds. Only a test that fails waits this long.

shares_fork_server = pytest.mark.xdist_group("fork server")


def _command_line(*arguments):
    sys.argv = ["dualjudge", *map(str, arguments)]
    cli.main()


def _main(program, arguments, environment, folder, max_file_size):
    os.setsid()  # A terminal, too, gives each command a process group of its own.
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    for stream, name in ((sys.stdout, "out"), (sys.stderr, "err")):
        with Path(folder, name).open("w") as file:
            os.dup2(file.fileno(), stream.fileno())
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores Ctrl-C.
    if max_file_size:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))
    program(*arguments)


class Process:
    """Starts at once, in the working folder. Leaving the `with` block kills it if it still runs."""

    def __init__(self, *arguments, max_file_size=None, program=_command_line):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__, "tests.support.preloaded"])
        with patch.dict(os.environ, MLFLOW_OFFLINE, PYTHONPATH=str(ROOT)):
            forkserver.ensure_running()
        self._folder = TemporaryDirectory()
        self._streams = [Path(self._folder.name, name) for name in ("out", "err")]
        for stream in self._streams:
            stream.touch()
        settings = (program, arguments, dict(os.environ), self._folder.name, max_file_size)
        self._process = context.Process(target=_main, args=settings)
        self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.kill()
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.join()
        self._folder.cleanup()

    def send_signal(self, number):
        os.kill(self.pid, number)

    def output(self):
        """Standard output so far, and then standard error."""
        return "".join(stream.read_text() for stream in self._streams)

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert self._process.is_alive(), self.output()
            assert time.monotonic() < deadline, self.output()
            time.sleep(0.1)

    def result(self):
        """Waits for the process to end."""
        self._process.join(TIMEOUT)
        assert self._process.exitcode is not None, "the command did not end"
        out, err = (stream.read_text() for stream in self._streams)
        return Result(self._process.exitcode, out, err)
