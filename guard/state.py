"""An agent's state on disk: one SQLite file, which all of that agent's processes share."""

import hashlib
import logging
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from guard.files import adopt, make_folder
from guard.refusal import Reason, Refused

log = logging.getLogger("peerwall")

BUSY_SECONDS = 2.0
# A stored format: add to it, and never change what is here.
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS events (seq INTEGER PRIMARY KEY AUTOINCREMENT, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS stopped_keys (fingerprint TEXT PRIMARY KEY, probed_at REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS spend (
    day TEXT, member TEXT, cost INTEGER NOT NULL, PRIMARY KEY (day, member)
) WITHOUT ROWID;
INSERT OR IGNORE INTO facts VALUES ('source', lower(hex(randomblob(16))));
COMMIT;
"""


class State:
    def __init__(self, folder: Path, agent: str) -> None:
        self.path = folder / f"agent-{hashlib.sha256(agent.encode()).hexdigest()[:16]}.sqlite3"
        self.was_damaged = False
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        _states.add(self)

    @contextmanager
    def open(self) -> Iterator[sqlite3.Connection]:
        """The connection, for this thread alone. Any failure refuses the call that needed it."""
        with self._lock:
            try:
                yield self._connection or self._connect()
            except (sqlite3.Error, OSError) as error:
                self.close()
                if _is_damage(error):
                    self._set_aside()
                raise Refused(Reason.SPOOL_UNWRITABLE, f"{self.path}: {error}") from None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.open() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def fact(self, name: str) -> Any:
        with self.open() as db:
            rows = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchall()
        return rows[0][0] if rows else None

    def set_fact(self, name: str, value: str | int) -> None:
        with self.open() as db:
            db.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def _connect(self) -> sqlite3.Connection:
        try:
            return self._prepare()
        except sqlite3.Error as error:
            if not _is_damage(error):
                raise
        self.close()
        self._set_aside()
        return self._prepare()

    def _prepare(self) -> sqlite3.Connection:
        make_folder(self.path.parent)
        if not self.path.exists():
            self.path.touch(0o600)
            adopt(self.path, like=self.path.parent)
        db = sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        self._connection = db
        _switch_to_wal(db)
        # Survives a killed process without waiting for the disk on every decision.
        db.execute("PRAGMA synchronous = NORMAL")
        db.executescript(_SCHEMA)
        return db

    def _set_aside(self) -> None:
        aside = f"{self.path}.damaged-{time.time_ns()}"
        log.error("The state file is damaged. Keeping it as %s and starting a new one.", aside)
        self.was_damaged = True
        for suffix in ("-wal", "-shm", ""):
            try:
                Path(f"{self.path}{suffix}").rename(aside + suffix)
            except OSError:
                continue


def _is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _switch_to_wal(db: sqlite3.Connection) -> None:
    """SQLite does not wait its turn for this one statement, and processes do start together."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return


# SQLite's locks do not survive a fork, so no connection may be open across one.
_states: weakref.WeakSet[State] = weakref.WeakSet()
_held_for_fork = threading.local()


def _before_fork() -> None:
    _held_for_fork.states = sorted(_states, key=id)
    for state in _held_for_fork.states:
        state._lock.acquire()
        state.close()


def _after_fork() -> None:
    for state in _held_for_fork.states:
        state._lock.release()
    _held_for_fork.states = []


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
