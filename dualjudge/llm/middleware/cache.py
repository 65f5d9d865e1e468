"""The reply cache. It keeps every reply that arrived, so that none is paid for twice."""

import asyncio
import json
import logging
import math
import re
import sqlite3
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from dualjudge.errors import InputError, RunStopped
from dualjudge.llm.middleware.cache_stores import FileStore, SqliteStore
from dualjudge.llm.middleware.metering import Meter, Usage, standard
from dualjudge.llm.provider import Price, Provider, Reply, Request, Wrapper
from dualjudge.text import digest

# SQLite's message about a damaged file may quote bytes that aren't UTF-8.
_STORE_ERRORS = (OSError, sqlite3.Error, UnicodeDecodeError)
_MAX_WARNINGS = 5

_log = logging.getLogger("dualjudge.llm")


def cache_key(identity: Mapping[str, object], request: Request) -> str:
    """The key of one provider's reply to `request`. Users' caches depend on it never changing."""
    parts = (identity, request.prompt, request.schema, request.draw, request.attempt)
    return digest(*parts, request.system) if request.system else digest(*parts)


class Cached(Wrapper):
    """Answers from `path` where it can. Identical requests in flight make one call."""

    def __init__(
        self, inner: Provider, path: Path, meter: Meter | None = None, read_only: bool = False
    ) -> None:
        super().__init__(inner)
        self._meter = meter or Meter()
        self._read_only = read_only
        self._replies = ReplyStore(path, read_only)
        self._key_locks = weakref.WeakValueDictionary[str, asyncio.Lock]()

    async def complete(self, request: Request) -> Reply:
        key = cache_key(self.identity(), request)
        async with self._key_locks.setdefault(key, asyncio.Lock()):
            if stored := self._replies.get(key):
                self._meter.usage += Usage(cached=1)
                return replace(stored, cached=True, cost=cost_at(self.price(), stored))
            reply = await self.inner.complete(request)
            if self._read_only:
                return reply
            self._replies.add(key, reply)
            # Another process may have stored its reply first. Use the one that a rerun would read.
            return self._replies.get(key) or reply


class ReplyStore:
    """Replies by key. `path` is a SQLite file, or with no suffix a folder of files."""

    def __init__(self, path: Path, read_only: bool = False) -> None:
        self._path = path
        self._read_only = read_only
        self._damaged_entries = 0
        try:
            self._store = SqliteStore(path) if path.suffix or path.is_file() else FileStore(path)
        except _STORE_ERRORS as error:
            raise InputError(f"Can't open the reply cache {_explain(path, error)}") from None

    def add(self, key: str, reply: Reply) -> None:
        with self._store_errors():
            self._store.add(key, json.dumps(asdict(reply)))

    def get(self, key: str) -> Reply | None:
        """The cached reply. A damaged entry counts as a miss, and is removed to make room."""
        with self._store_errors():
            entry = self._store.get(key)
            if entry is None:
                return None
            if reply := _parse_entry(entry):
                return reply
            self._warn_of_damage(key)
            if not self._read_only:
                self._store.remove(key)
        return None

    def remove(self, key: str) -> None:
        with self._store_errors():
            self._store.remove(key)

    def is_empty(self) -> bool:
        with self._store_errors():
            return self._store.is_empty()

    def close(self) -> None:
        self._store.close()

    def _warn_of_damage(self, key: str) -> None:
        self._damaged_entries += 1
        if self._damaged_entries <= _MAX_WARNINGS:
            _log.warning(
                "The reply cache's entry %s is damaged, so the judge must be asked again.",
                self._store.location(key),
            )
        elif self._damaged_entries == _MAX_WARNINGS + 1:
            _log.warning("More entries of %s are damaged. They are not listed.", self._path)

    @contextmanager
    def _store_errors(self) -> Iterator[None]:
        try:
            yield
        except _STORE_ERRORS as error:
            raise RunStopped(f"Can't use the reply cache {_explain(self._path, error)}") from error


def cost_at(price: Price | None, stored: Reply) -> float | None:
    """What a stored reply costs at `price`, which may have been given or corrected since."""
    if not price:
        return stored.cost
    tokens = stored.billed_tokens
    if not tokens:  # An older entry. If the list priced it, only its cost shows its discounts.
        if not stored.input_tokens or (price.listed and stored.cost is not None):
            return stored.cost
        tokens = (stored.input_tokens, stored.output_tokens or 0)
    cost = standard(price).of(*tokens)
    return stored.cost if math.isclose(cost, stored.cost or -1) else cost


def _parse_entry(entry: bytes) -> Reply | None:
    """None if the entry is truncated, or is not a stored reply."""
    try:
        reply = Reply(**json.loads(entry))
        if reply.billed_tokens is not None:
            tokens_in, tokens_out = map(float, reply.billed_tokens)
            reply = replace(reply, billed_tokens=(tokens_in, tokens_out))
    except (ValueError, TypeError, RecursionError):
        return None
    # The checks are loose, since a user's provider may have given a float or None for a count.
    numbers = (reply.input_tokens, reply.output_tokens, reply.cost, reply.cut_off, reply.seconds)
    if not all(isinstance(number, int | float | None) for number in numbers):
        return None
    return reply if isinstance(reply.text, str) and isinstance(reply.refusal, str | None) else None


def _explain(path: Path, error: Exception) -> str:
    """The file, what is wrong with it, and what to do."""
    # SQLite raises OperationalError for a full disk or a lock, and for only a few kinds of damage.
    environmental = isinstance(error, OSError | sqlite3.OperationalError)
    if environmental and not re.search("no such (table|column)|no column|file format", str(error)):
        return f"{path}: {error}. Check that the disk has room, and that you may write there."
    return (
        f"{path}: the file is damaged, or is not a reply cache ({error}). Move it away, with any "
        f"{path.name}-wal and {path.name}-shm, and run the same command again. Finished records "
        "are kept, and the judge is asked again for the other replies."
    )
