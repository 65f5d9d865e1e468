"""A command's standard output and error, in which no secret is printed.

A user's code can print past `sys.stdout`, as its child processes and C libraries do. So once such
code is loaded, both streams lead to a relay: a process that masks each line and passes it on.
A thread would lose a crash's last words, and would hang a library that prints holding the GIL.
"""

import ctypes
import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from dualjudge.masking import masked, masked_bytes, remember, secrets_sent_to

_PAUSE = 0.05  # Seconds of silence, after which a terminal shows an unfinished line, such as a bar.
_WAIT_AT_END = 1.0  # Seconds. A child that is still running keeps the relay running too.
_SERVE = "import sys; sys.path.append(sys.argv[1]); from dualjudge.output import serve; serve()"

_awaiting_relay: list[tuple[ExitStack, Sequence["_Output"]]] = []
"""Empty in a program that imports DualJudge, whose streams are its own."""


@contextmanager
def guarded_output() -> Iterator[None]:
    """No secret is printed, and the run goes on after `| head` has closed the pipe."""
    if isinstance(sys.stderr, _Output):
        yield
        return
    out, error = streams = _Output(sys.stdout), _Output(sys.stderr)
    with redirect_stdout(out), redirect_stderr(error), ExitStack() as until_end:
        _awaiting_relay.append((until_end, streams))
        until_end.callback(_awaiting_relay.clear)
        until_end.callback(out.flush)
        yield


def expect_user_code() -> None:
    """Start the relay, if this is a command and it has none yet."""
    if _awaiting_relay and os.name == "posix":
        until_end, streams = _awaiting_relay.pop()
        until_end.enter_context(_relayed(streams))


class _Output:
    """A stream that masks secrets, and discards its output once its pipe is found closed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with self._discarding_if_closed():
            self._stream.write(masked(text))
        return len(text)

    def flush(self) -> None:
        with self._discarding_if_closed():
            self._stream.flush()

    def reopen(self) -> None:
        """A stream that was opened on a file still tries to seek once it leads to a pipe."""
        if (old := self._stream) in (sys.__stdout__, sys.__stderr__):
            self._stream = open(old.fileno(), "w", 1, old.encoding, old.errors, closefd=False)  # noqa: SIM115

    def detach(self) -> BinaryIO:
        """A user's code wraps the buffer anew, but the command still writes to this stream."""
        return self._stream.buffer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _discarding_if_closed(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


@contextmanager
def _relayed(streams: Sequence[_Output]) -> Iterator[None]:
    # Where both streams go to one place, one channel keeps their lines in order.
    targets = (1,) if os.path.sameopenfile(1, 2) else (1, 2)
    readers, writers = zip(*map(_channel_like, targets), strict=True)
    relay = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _SERVE, Path(__file__).parents[1], *map(str, readers)],
        stdin=subprocess.PIPE,
        pass_fds=readers,
        start_new_session=True,  # What is printed after Ctrl-C must still get through.
    )
    assert relay.stdin
    secrets, originals = relay.stdin, (os.dup(1), os.dup(2))

    def send(secret: str) -> None:
        secrets.write(f"{json.dumps(secret)}\n".encode())
        secrets.flush()

    with secrets, secrets_sent_to(send):
        _redirect(streams, writers[0], writers[-1])
        for descriptor in (*readers, *writers):
            os.close(descriptor)
        try:
            yield
        finally:
            _redirect(streams, *originals)
            for descriptor in originals:
                os.close(descriptor)
    with suppress(subprocess.TimeoutExpired):
        relay.wait(_WAIT_AT_END)


def _redirect(streams: Sequence[_Output], out: int, error: int) -> None:
    for buffered in (sys.stdout, sys.stderr, *streams):  # A user's code may have set its own.
        buffered.flush()
    ctypes.CDLL(None).fflush(None)
    os.dup2(out, 1)
    os.dup2(error, 2)
    for stream in streams:
        stream.reopen()


def _channel_like(target: int) -> tuple[int, int]:
    """The ends to read and to write. A terminal stands in for a terminal, so that colours stay."""
    if not os.isatty(target):
        return os.pipe()
    import tty

    reader, writer = os.openpty()
    tty.setraw(writer)
    _copy_size(target, reader)
    return reader, writer


def _copy_size(terminal: int, to: int) -> None:
    import fcntl
    import termios

    fcntl.ioctl(to, termios.TIOCSWINSZ, fcntl.ioctl(terminal, termios.TIOCGWINSZ, bytes(8)))


@dataclass
class _Channel:
    source: int
    target: int
    unfinished: bytearray = field(default_factory=bytearray)
    """The start of a line, which may end in half a secret."""

    def read(self) -> bytes:
        with suppress(OSError):  # That is how a terminal says that its last writer has gone.
            return os.read(self.source, 1 << 16)
        return b""

    def add(self, data: bytes) -> None:
        if end := max(data.rfind(b"\n"), data.rfind(b"\r")) + 1:
            self.unfinished += data[:end]
            self.flush()
        self.unfinished += data[end:]

    def flush(self) -> None:
        data, self.unfinished = masked_bytes(bytes(self.unfinished)), bytearray()
        with suppress(OSError):  # The run goes on after `| head` has closed the pipe.
            while data:
                select.select([], [self.target], [])  # Another program may have made it not block.
                data = data[os.write(self.target, data) :]
            if os.isatty(self.target):
                _copy_size(self.target, self.source)


def serve() -> None:
    """The relay's process. It reads secrets on standard input, and ends with its last writer."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Slurm sends it to each process of a job.
    channels = [_Channel(int(source), n) for n, source in enumerate(sys.argv[2:], start=1)]
    secrets = [os.fdopen(0, "rb", buffering=0)]
    while channels:
        to_show = [c for c in channels if c.unfinished and os.isatty(c.target)]
        sources: list[Any] = [*secrets, *(channel.source for channel in channels)]
        ready, _, _ = select.select(sources, [], [], _PAUSE if to_show else None)
        read = [(channel, channel.read()) for channel in channels if channel.source in ready]
        while select.select(secrets, [], [], 0)[0]:
            if line := secrets[0].readline():
                remember(json.loads(line))
            else:
                secrets.clear()
        for channel, data in read:
            channel.add(data)
            if not data:
                channel.flush()
                channels.remove(channel)
        for channel in () if ready else to_show:
            channel.flush()
