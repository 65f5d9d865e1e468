"""Every reply that arrived, kept in SQLite, so that none is paid for twice."""

import asyncio
import json
import sqlite3
import weakref
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock

from dualjudge.errors import InputError, RunStopped
from dualjudge.llm.metering import Meter, Usage
from dualjudge.llm.provider import Provider, Reply, Request, Wrapper
from dualjudge.text import digest

FORMAT = 1


class Cached(Wrapper):
    """Answers from the file at `path` where it can. Identical requests in flight make one call."""

    def __init__(
        self, inner: Provider, path: Path, meter: Meter | None = None, read_only: bool = False
    ) -> None:
        super().__init__(inner)
        self._path = path
        self._meter = meter or Meter()
        self._read_only = read_only
        self._db = _open(path)
        self._turns = weakref.WeakValueDictionary[str, asyncio.Lock]()
        weakref.finalize(self, self._db.close)

    async def complete(self, request: Request) -> Reply:
        key = digest(self.identity(), request.prompt, request.schema, request.draw, request.attempt)
        async with self._turns.setdefault(key, asyncio.Lock()):
            if stored := self._stored(key):
                self._meter.usage += Usage(cached=1)
                return replace(stored, cached=True)
            reply = await self.inner.complete(request)
            if self._read_only:
                return reply
            self._execute(
                "INSERT OR IGNORE INTO replies VALUES (?, ?)", key, json.dumps(asdict(reply))
            )
            # Another process may have stored its reply first. A resumed run will meet that one.
            return self._stored(key) or reply

    def _stored(self, key: str) -> Reply | None:
        row = self._execute("SELECT reply FROM replies WHERE key = ?", key)
        return Reply(**json.loads(row[0])) if row else None

    def _execute(self, statement: str, *values: str) -> tuple[str] | None:
        try:
            row: tuple[str] | None = self._db.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            raise RunStopped(
                f"The reply cache {self._path} failed: {error}. Is the disk full?"
            ) from error
        return row


def _open(path: Path) -> sqlite3.Connection:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Switching to WAL fails, rather than waits, where two processes do it at once.
        with FileLock(path.with_name(f".{path.name}.lock")):
            db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise InputError(f"{path} was written by a newer DualJudge. Upgrade to use it.")
            db.executescript(f"""
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL);
                PRAGMA user_version = {FORMAT};
            """)
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"Can't open the reply cache {path}: {error}. "
            "Check that the disk has room. If the file is no cache, move it away."
        ) from None
    return db
