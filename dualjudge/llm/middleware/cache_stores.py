"""The cache's two storage formats. If two replies are added under one key, the first is kept."""

import os
import sqlite3
import uuid
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from dualjudge import background
from dualjudge.errors import InputError

FORMAT = 1


class SqliteStore:
    """One SQLite file, which the processes of one machine can share."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()  # It is opened again after a fork, maybe from another folder.
        self._db: sqlite3.Connection | None = None
        with background.fork_lock:
            self._db = self._connect()
            _sqlite_stores.add(self)

    def get(self, key: str) -> bytes | None:
        # As bytes, since SQLite's driver raises on a damaged row that is not UTF-8.
        rows = self._execute("SELECT CAST(reply AS BLOB) FROM replies WHERE key = ?", key)
        return bytes(rows[0][0] or b"") if rows else None

    def add(self, key: str, reply: str) -> None:
        self._execute("INSERT OR IGNORE INTO replies VALUES (?, ?)", key, reply)

    def remove(self, key: str) -> None:
        self._execute("DELETE FROM replies WHERE key = ?", key)

    def is_empty(self) -> bool:
        return not self._execute("SELECT 1 FROM replies LIMIT 1")

    def location(self, key: str) -> str:
        return f"{key[:12]} in {self._path}"

    def close(self) -> None:
        """Close the connection. The next use opens a new one."""
        if self._db:
            self._close_db()
            self._db = None

    def _execute(self, statement: str, *values: str) -> list[Any]:
        with background.fork_lock:
            self._db = self._db or self._connect()
            return self._db.execute(statement, values).fetchall()

    def _connect(self) -> sqlite3.Connection:
        path = self._path
        path.parent.mkdir(parents=True, exist_ok=True)
        # Switching to WAL fails, rather than waits, if two processes do it at once.
        with FileLock(path.with_name(f".{path.name}.lock")), ExitStack() as on_error:
            db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            on_error.callback(db.close)
            if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise InputError(f"{path} was written by a newer DualJudge. Upgrade to use it.")
            db.executescript(f"""
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL);
                PRAGMA user_version = {FORMAT};
            """)
            on_error.pop_all()
        self._close_db = weakref.finalize(self, db.close)
        return db


_sqlite_stores = weakref.WeakSet[SqliteStore]()


def _close_sqlite_stores() -> None:
    """No SQLite connection may be open during a fork: the child would count on locks that it lacks.

    That holds even for the child's new connections, since SQLite tracks locks by process and file.
    """
    for store in _sqlite_stores:
        store.close()


background.before_fork.append(_close_sqlite_stores)


class FileStore:
    """A file for each reply. It takes no lock, so machines can share it over a network."""

    def __init__(self, path: Path) -> None:
        self._root = path / f"format-{FORMAT}"

    def get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._file(key).read_bytes()
        return None

    def add(self, key: str, reply: str) -> None:
        file = self._file(key)
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{uuid.uuid4().hex}")
        try:
            with draft.open("w", encoding="utf-8") as written:
                written.write(reply)
                written.flush()
                os.fsync(written.fileno())
            with suppress(FileExistsError):  # A link is atomic on NFS, and replaces nothing.
                file.hardlink_to(draft)
        finally:
            draft.unlink(missing_ok=True)

    def remove(self, key: str) -> None:
        self._file(key).unlink(missing_ok=True)

    def is_empty(self) -> bool:
        return not any(self._root.glob("*/*.json"))

    def location(self, key: str) -> str:
        return str(self._file(key))

    def close(self) -> None:
        """No file stays open."""

    def _file(self, key: str) -> Path:
        return self._root / key[:2] / f"{key[2:]}.json"
